"""The baseline, a careful person's script: `script.py REPO FOLDER SEATS AGENT...`, for the tasks in FOLDER/tasks.json.

Each task gets a worktree, an install, and three rounds of the agent and the tests. Beside the seats, one thread rebases,
tests and merges them one at a time. A failure is run again before it is believed, and a task that no longer fits goes
back to the agent twice. It waits out a usage limit, and goes on where it was after a reboot.
"""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROUNDS, RETURNS = 3, 2


def run(folder, *argv, stdin="", check=True):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(argv, cwd=folder, input=stdin, check=check, **options)


def failure_of_the_tests(tree):
    for _ in range(2):
        tests = run(tree, "npm", "test", check=False)
        if tests.returncode == 0:
            return None
    return tests.stdout


class Script:
    def __init__(self, repo, folder, agent):
        self.repo, self.folder, self.agent = repo, folder, agent
        self.tasks = json.loads((folder / "tasks.json").read_text())
        self.changed, self.busy = threading.Condition(), set()
        self.worktrees = threading.Lock()  # git cannot add several at once.
        self.cleaner = ThreadPoolExecutor(1)

    def note(self, name, **news):
        with self.changed:
            self.tasks[name].update(news)
            (self.folder / "tasks.new").write_text(json.dumps(self.tasks))
            (self.folder / "tasks.new").replace(self.folder / "tasks.json")

    def recover(self):
        for lock in (self.repo / ".git").rglob("*.lock"):
            lock.unlink()
        run(self.repo, "git", "reset", "--hard")
        run(self.repo, "git", "clean", "-fd")
        for name, task in self.tasks.items():
            if task["state"] == "tested":
                run(self.folder / name, "git", "rebase", "--abort", check=False)
                run(self.folder / name, "git", "reset", "--hard")
                run(self.folder / name, "git", "clean", "-fd")

    def due(self, state):
        return [
            name
            for name, task in self.tasks.items()
            if task["state"] == state and name not in self.busy
            if not task["after"] or self.tasks[task["after"]]["state"] == "merged"
        ]

    def is_finished(self):
        return not (self.busy or self.due("open") or self.due("tested"))

    def serve(self, state, step):
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.due(state) or self.is_finished())
                if self.is_finished():
                    return
                name = self.due(state)[0]
                self.busy.add(name)
            try:
                step(name, self.tasks[name], self.folder / name)
            except BaseException:
                self.note(name, state="crashed")
                raise
            finally:
                with self.changed:
                    self.busy.remove(name)
                    self.changed.notify_all()

    def work(self, name, task, tree):
        if not task.get("is_installed"):
            shutil.rmtree(tree, ignore_errors=True)
            with self.worktrees:
                run(self.repo, "git", "worktree", "add", "--force", "--force", "--detach", tree, "main")
            run(tree, "npm", "ci", "--prefer-offline")
            self.note(name, is_installed=True, prompt=name, rounds=0, returns=0, has_worked=False)
        while task["rounds"] < ROUNDS:
            if not (task["has_worked"] or self.ask_the_agent(name, task, tree)):
                break
            self.note(name, has_worked=True)
            if task["returns"]:
                run(tree, "git", "rebase", "--quit", check=False)
            run(tree, "git", "add", "--all")
            run(tree, "git", "reset", "--soft", run(tree, "git", "merge-base", "HEAD", "main").stdout.strip())
            run(tree, "git", "commit", "-m", name)
            failure = failure_of_the_tests(tree)
            if not failure:
                self.note(name, state="tested", passed=run(tree, "git", "rev-parse", "HEAD").stdout)
                return
            self.note(name, prompt=f"{task['prompt']}\n{failure}", rounds=task["rounds"] + 1, has_worked=False)
        self.note(name, state="failed")

    def ask_the_agent(self, name, task, tree):
        while True:
            agent = run(tree, *self.agent, name, stdin=task["prompt"], check=False)
            limit = re.search(r"usage limit reached\|(\d+)", agent.stdout)
            if not limit:
                return agent.returncode == 0
            time.sleep(max(int(limit[1]) - time.time(), 0))

    def merge(self, name, task, tree):
        rebase = run(tree, "git", "rebase", "main", check=False)
        head = run(tree, "git", "rev-parse", "HEAD").stdout
        if rebase.returncode:
            self.send_back(name, task, rebase.stdout)  # The agent gets the conflict markers.
        elif head != task["passed"] and (failure := failure_of_the_tests(tree)):
            self.send_back(name, task, failure)
        else:
            run(self.repo, "git", "merge", "--ff-only", head.strip())
            self.note(name, state="merged")
            self.cleaner.submit(shutil.rmtree, tree)

    def send_back(self, name, task, why):
        state = "open" if task["returns"] < RETURNS else "failed"
        prompt = f"{task['prompt']}\n{why}"
        self.note(name, state=state, prompt=prompt, returns=task["returns"] + 1, rounds=0, has_worked=False)


def main(repo, folder, seats, *agent):
    script = Script(Path(repo), Path(folder), agent)
    script.recover()
    with ThreadPoolExecutor(int(seats) + 1) as pool:
        threads = [pool.submit(script.serve, "open", script.work) for _ in range(int(seats))]
        threads.append(pool.submit(script.serve, "tested", script.merge))
    for thread in threads:
        thread.result()
    (script.folder / "finished").touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
