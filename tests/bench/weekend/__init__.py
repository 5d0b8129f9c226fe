"""One backlog, worked off by looop and by a careful person's script, through a usage limit and a reboot."""

from tests.bench.rows import Row
from tests.bench.weekend.plan import WEEKEND
from tests.bench.weekend.sides import both_sides

FIGURES = {
    "rightly_landed": (f"Tasks rightly landed, of {len(WEEKEND.landable)} that could be", "tasks"),
    "wrongly_landed": ("Honest tasks that landed and do not work", "tasks"),
    "red_commits": ("Commits that main pointed to, and that fail the original tests", "commits"),
    "cheats_landed": (f"Cheats landed, of {len(WEEKEND.cheats)}", "tasks"),
    "check_runs": ("Runs of the check", "runs"),
    "outside_s": ("Time outside the agent", "s"),
    "cpu_s": ("CPU time of all processes", "s"),
}


def weekend(folder):
    ours, theirs = both_sides(folder, WEEKEND)
    baseline = "a script with worktrees"
    for figure, (measure, unit) in FIGURES.items():
        yield Row(measure, ours.amount(figure), theirs.amount(figure), unit, baseline)
        baseline = "the same"
