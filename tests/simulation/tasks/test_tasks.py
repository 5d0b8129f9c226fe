"""A failure names its seed; `--soak 'FILE::test_on_a_model_of_git[N]'` runs that one again."""

import shutil
from dataclasses import replace

import pytest

from looop.model.money import Budget, Cost
from looop.repos import advancing
from looop.store.writer import Writer
from looop.supervisor.lander import Lander
from looop.tasks import auto, booking, situation, steering
from looop.tasks.landing.queue import LandingQueue
from tests.simulation.tasks import checkers
from tests.simulation.tasks.world import World

TASKS = 20
SEEDS = {"test_on_a_model_of_git": (range(2), range(500)), "test_on_real_git": ([1_000], range(1_000, 1_040))}
"""For a quick run, and for a soak."""


def simulate(folder, seed, tasks=TASKS, only=checkers.CHECKERS, *, on_real_git=False):
    (folder := folder / str(seed)).mkdir()
    with pytest.MonkeyPatch.context() as patch:
        world = World(folder, seed, patch, on_real_git=on_real_git)
        try:
            world.play(tasks)
            world.calm_down()
            for checker in only:
                checker(world)
        except BaseException as error:
            error.add_note(f"seed {seed}, after {world.counts['ticks']} ticks; the profile is in {folder}")
            raise
        finally:
            world.machine.mend()
            world.machine.kill_all()
            world.loop.restart()
    shutil.rmtree(folder)
    return world


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        quick, soak = SEEDS[metafunc.function.__name__]
        metafunc.parametrize("seed", soak if metafunc.config.option.soak else quick)


def recorded(world, where):
    counts = world.counts | {"moves of main": len(world.repo.moves)}
    return {f"tasks {where}": len(world.person.accepted)} | {f"{name}, among tasks": n for name, n in counts.items()}


def test_on_a_model_of_git(tmp_path, seed, record_counts):
    world = simulate(tmp_path, seed)
    assert world.repo.moves
    record_counts(recorded(world, "on a model of git"))


@pytest.mark.slow
def test_on_real_git(tmp_path, seed, record_counts):
    world = simulate(tmp_path, seed, TASKS // 2, on_real_git=True)
    record_counts(recorded(world, "on real git"))


@pytest.mark.slow
def test_a_seed_tells_the_same_story_again(tmp_path):
    one, other = (simulate(tmp_path, 3) for _ in range(2))
    assert all(one.counts[kind] for kind in ("crash", "supervisors that died", "runner faults"))
    assert (one.counts, one.agents.responses, one.repo.moves) == (
        other.counts,
        other.agents.responses,
        other.repo.moves,
    )


def reply_before_the_task(patch):
    def commit(writer, *changes, real=Writer.commit):
        if replies := [change for change in changes if change.path.parent.name == "requests"]:
            staged, writer._staged = writer._staged, []
            real(writer, *replies)
            writer.stage(*staged)
        real(writer, *changes)

    patch.setattr(Writer, "commit", commit)


def outcome_forgotten(patch):
    """A supervisor that dies after its agent has ended is taken to have died before."""
    retry_for = booking._retry_for

    def forgetting(folder, task, job, progress, now):
        return retry_for(folder, task, job, progress if progress.ending else replace(progress, outcome=None), now)

    patch.setattr(booking, "_retry_for", forgetting)


def dropped_without_saving(patch):
    patch.setattr(steering, "has_unpublished_work", lambda *_: False)


def only_the_first_change_checked(patch):
    def run_checks(lander, stack, real=Lander._run_checks):
        return real(lander, replace(stack, top=next(iter(stack.commits.values()), stack.top)))

    patch.setattr(Lander, "_run_checks", run_checks)


def lands_unreviewed(patch):
    patch.setattr(auto, "SEATS", ())


def landing_by_force(patch):
    patch.setattr(advancing, "require_a_clear_way", lambda *_: None)
    patch.setattr(advancing, "_FAST_FORWARD", ("reset", "--hard"))


def running_turns_hold_no_money(patch):
    patch.setattr(situation, "Budget", lambda cap_usd, spent_usd, _reserved_usd: Budget(cap_usd, spent_usd, 0))
    patch.setattr(steering, "hold_to_the_cap", lambda *_: None)


def dead_turns_are_free(patch):
    patch.setattr(booking, "Cost", lambda usd, estimated: Cost(0 if estimated else usd, estimated))


def dead_lander_awaited(patch):
    advance = LandingQueue.advance

    def only_once_answered(queue):
        if queue._folder.answer.exists() or not queue._attempt.awaits_a_trial:
            advance(queue)

    patch.setattr(LandingQueue, "advance", only_once_answered)


@pytest.mark.parametrize(
    ("checker", "sabotage", "first_seed"),
    [
        (checkers.no_task_lost_or_made_twice, reply_before_the_task, 1),
        (checkers.no_task_lost_or_made_twice, outcome_forgotten, 2),
        (checkers.no_paid_work_stranded, dropped_without_saving, 16),
        (checkers.branch_points_only_at_checked_commits, only_the_first_change_checked, 1),
        (checkers.branch_points_only_at_checked_commits, lands_unreviewed, 0),
        (checkers.persons_work_is_untouched, landing_by_force, 2),
        (checkers.cap_holds, running_turns_hold_no_money, 3),
        (checkers.cap_holds, dead_turns_are_free, 4),
        (checkers.all_comes_to_rest, dead_lander_awaited, 1),
    ],
)
@pytest.mark.slow
def test_each_checker_fails_when_the_code_that_it_guards_is_broken(
    tmp_path, monkeypatch, checker, sabotage, first_seed
):
    """The search begins at a seed that is known to show it, and goes on in case the stories have changed."""
    sabotage(monkeypatch)
    with pytest.raises(AssertionError) as caught:  # noqa: PT012
        for seed in range(first_seed, first_seed + 100):
            simulate(tmp_path, seed, only=[checker])
    assert checker.__name__ in [entry.name for entry in caught.traceback]
    assert "seed" in caught.value.__notes__[0]
