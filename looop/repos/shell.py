"""Running a repo's commands: each under bash, in the sandbox, and within one time limit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from looop.gateway.network import Network
from looop.host import process
from looop.host.bubblewrap import Mount
from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.text import one_line, plain_output
from looop.model.workers import Check, CheckResult
from looop.sandbox.base import Access, Sandbox
from looop.store.profile import Profile

KEPT_BYTES = 6 * 1024
CANNOT_RUN = (126, process.CANNOT_START)

# Before each command that bash reaches, also in a pipe or a substitution, this looks for its program or script. It
# reports on a descriptor of its own, as `2>/dev/null` must not hide a missing program. $1 is the command.
_WATCHFUL_BASH = r"""
exec 19>&2
looop_look() {
    local text="${1%%[;&|<>]*}" program script IFS=$' \t\n'
    while read -r program text <<<"$text"; [[ $program == *=* ]]; do [[ $program == *[\"\'\$\`\(]* ]] && return; done
    script="${text%% *}"
    [[ -z $program || $program == *[!A-Za-z0-9_./+-]* || $program == [0-9]* ]] && return
    type -- "$program" >/dev/null 2>&1 || echo "looop: could not find $program" >&19
    case "${program##*/}" in sh | bash | dash | zsh | python | python3* | node | ruby | perl | source | .)
        [[ $script != [A-Za-z0-9_./]* || $script == *[!A-Za-z0-9_./+-]* || -e $script || -e $script.js ]] ||
            type -P -- "$script" >/dev/null || echo "looop: could not find $script" >&19
    esac
    return 0
}
looop_check="$1"; shift; set -T; trap 'looop_look "$BASH_COMMAND" || :' DEBUG
eval "$looop_check"
"""
_NOT_FOUND_BY_BASH = re.compile(r"looop: could not find (.+)")
_NOT_FOUND_BY_A_SCRIPT = re.compile(
    r"\S+: (?:eval: )?(?:line )?\d+: (.+): (?:command |required file )?not found"
    r"|(?:\S*env|xargs): \W?(.+?)\W?: No such file or directory"
)


class Stopped(LooopError):
    """Whoever wanted the command run no longer does."""


@frozen
class View:
    """Where a command runs, and what it has there."""

    cwd: Path
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    first_on_path: Sequence[Path] = ()


@frozen
class Shell:
    profile: Profile
    sandbox: Sandbox
    timeout_s: float
    variables: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    begin: Callable[[str], None] = lambda _: None
    """Is told of each step, in a few words."""
    log: Callable[[str], None] = lambda _: None
    """Gets each command, and then the end of its output."""
    on_line: Callable[[str], None] = lambda _: None
    on_refused: Callable[[str], None] = lambda _: None
    should_stop: Callable[[], bool] = lambda: False

    def stop_if_wanted(self) -> None:
        if self.should_stop():
            raise Stopped

    def run(self, check: Check, view: View, network: Network | None = None) -> CheckResult:
        """With no `network`, it reaches only the granted hosts. Raises Stopped."""
        missing: list[str] = []
        maybe_missing: list[str] = []

        def look(data: bytes) -> None:
            line = plain_output(data[-500:])
            self.on_line(line)
            for pattern, names in ((_NOT_FOUND_BY_BASH, missing), (_NOT_FOUND_BY_A_SCRIPT, maybe_missing)):
                if not names and (found := pattern.search(line)):
                    names.append(one_line(found[found.lastindex or 0], 100))

        self.stop_if_wanted()
        self.log(f"$ {check.cmd}")
        argv = [self.profile.which("bash") or "bash", "-c", _WATCHFUL_BASH, "bash", check.cmd]
        env = {"LOOOP_ROLE": "verify", **self.variables, **view.env}
        job = process.Command(argv, view.cwd, env, self.timeout_s, keep_bytes=KEPT_BYTES, merge_stderr=True)
        network = replace(network or Network(), on_refused=self.on_refused)
        access = Access([*view.mounts, *self.mounts], network, first_on_path=view.first_on_path)
        ended = self.sandbox.run(job, access, lambda: "stopped" if self.should_stop() else None, look)
        self.stop_if_wanted()

        if check.strict or ended.code in CANNOT_RUN:
            missing += maybe_missing
        output = self.profile.secrets.mask(plain_output(ended.stdout + ended.stderr))
        ending = f"could not find {missing[0]}" if missing else ended.in_words
        self.log(f"{output[-2_000:]}\n[looop] {ending}".lstrip())
        ran = not (ended.stopped or missing or ended.code in CANNOT_RUN)
        return CheckResult(check.cmd, ran and ended.code == check.expect_exit, ending, output, ran, ended.code)
