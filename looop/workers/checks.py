"""Running checks, each in the sandbox and on a clean copy of its own."""

import re
from dataclasses import replace
from pathlib import Path

from looop.host import files, process
from looop.model.text import one_line
from looop.model.workers import Check, CheckResult
from looop.workers.checkout import Checkout
from looop.workers.sandbox import Place, run_in
from looop.workers.turn import Turn

KEPT_BYTES = 6 * 1024

# Before each command that bash reaches, also in a pipe or a substitution, this looks for its program or script. It
# reports on a descriptor of its own, as `2>/dev/null` must not hide a missing program. $1 is the check.
_WATCHFUL_BASH = r"""
exec 19>&2
looop_look() {
    local text="${1%%[;&|<>]*}" program script IFS=$' \t\n'
    while read -r program text <<<"$text"; [[ $program == *=* ]]; do [[ $program == *[\"\'\$\`\(]* ]] && return; done
    script="${text%% *}"
    [[ -z $program || $program == *[!A-Za-z0-9_./+-]* || $program == [0-9]* ]] && return
    type -- "$program" >/dev/null 2>&1 || echo "looop: could not find $program" >&19
    case "${program##*/}" in sh | bash | dash | zsh | python | python3* | node | ruby | perl | source | .)
        [[ $script != [A-Za-z0-9_./]* || $script == *[!A-Za-z0-9_./+-]* || -e $script ]] ||
            type -P -- "$script" >/dev/null || echo "looop: could not find $script" >&19
    esac
    return 0
}
looop_check="$1"; shift; set -T; trap 'looop_look "$BASH_COMMAND" || :' DEBUG
eval "$looop_check"
"""
_NOT_FOUND = re.compile(
    r"looop: could not find (.+)"
    r"|\S+: (?:eval: )?(?:line )?\d+: (.+): (?:command |required file )?not found"
    r"|(?:\S*env|xargs): \W?(.+?)\W?: No such file or directory"
)


def clean_copy(turn: Turn, checkout: Checkout | None, commit: str | None) -> Path:
    """So that a check sees only what the commit holds."""
    files.remove_tree(turn.folder.check)
    if checkout and commit:
        checkout.copy(commit, turn.folder.check)
    files.make_folder(turn.folder.check)
    return turn.folder.check


def run_check(turn: Turn, check: Check, cwd: Path) -> CheckResult:
    missing: list[str] = []

    def look(line: bytes) -> None:
        if check.of_a_loop and not missing and (found := _NOT_FOUND.search(line[-500:].decode(errors="replace"))):
            missing.append(one_line(found[found.lastindex or 0], 100))

    argv = ["bash", "-c", _WATCHFUL_BASH, "bash", check.cmd] if check.of_a_loop else ["/bin/sh", "-c", check.cmd]
    job = replace(process.Job(argv, cwd, {}, turn.job.timeout_s), keep_bytes=KEPT_BYTES, merge_stderr=True)
    turn.log(f"$ {check.cmd}")
    ended = run_in(turn, Place(), job, lambda: "stopped" if turn.stop_reason else None, look)
    output = turn.profile.secrets.mask((ended.stdout + ended.stderr).decode(errors="replace"))
    ending = f"could not find {missing[0]}" if missing else ended.in_words
    turn.log(f"{output[-2_000:]}\n[looop] {ending}".lstrip())
    ran = not (ended.stopped or missing or (check.of_a_loop and ended.code in (126, process.CANNOT_START)))
    return CheckResult(check.cmd, ran and ended.code == check.expect_exit, ending, output, ran)


def check_commit(turn: Turn, checkout: Checkout, commit: str) -> list[CheckResult]:
    results = [run_check(turn, check, clean_copy(turn, checkout, commit)) for check in turn.job.checks]
    files.remove_tree(turn.folder.check)
    return results
