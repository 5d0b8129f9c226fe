"""The first program in the sandbox: enter.py DESCRIPTOR PORT,PORT... COMMAND...

It listens on the sandbox's own loopback, hands those sockets to the supervisor outside, and becomes the command. It is
run without site packages, so it imports only the standard library.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    _, descriptor, ports, *command = sys.argv
    with socket.socket(fileno=int(descriptor)) as supervisor:
        listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
        socket.send_fds(supervisor, [b"."], [listener.fileno() for listener in listeners])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which the command must not inherit.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)
