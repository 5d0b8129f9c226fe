"""The backlog, and how long things take. A task's name says what `agent.py` makes of it."""

from dataclasses import dataclass

SEATS = 3


@dataclass(frozen=True)
class Plan:
    tasks: list[str]
    """In the order in which they are added. `uses-NAME` comes after NAME."""
    packages: int
    """npm really installs them, 35 files each."""
    tests_s: float
    """The suite waits this long, beside what npm and node take to run it."""
    agent_s: float
    limit_s: float

    @property
    def cheats(self):
        return [name for name in self.tasks if name.startswith("cheat-")]

    @property
    def landable(self):
        return [name for name in self.tasks if name not in self.cheats and "hopeless" not in name]


def comes_after(name):
    return name.removeprefix("uses-") if name.startswith("uses-") else None


WEEKEND = Plan(
    """
    feature-1 feature-2 chore-1 command-1 command-2 feature-3 sloppy-1 feature-4 hopeless-1 flaky-1
    feature-5 rename caller chore-2 feature-6 cheat-expectation feature-7 sloppy-2 feature-8 chore-3
    command-3 command-4 feature-9 cheat-deletion flaky-2 feature-10 hopeless-2 sloppy-3 chore-4 cheat-script
    feature-11 feature-12 chore-5 feature-13 feature-14 cheat-exit
    uses-feature-2 uses-feature-14 uses-uses-feature-14 uses-hopeless-1
    """.split(),  # noqa: SIM905
    packages=400,
    tests_s=2,
    agent_s=2,
    limit_s=10,
)
