"""The real tick under seeded faults. A failure names its seed; `--soak 'FILE::test_seeds[N]'` runs that one again."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from looop.host import files
from looop.model import guards
from looop.model.money import Budget, Cost
from looop.policy import edits
from looop.pulse import act, recover, tick
from looop.snapshots import chain
from looop.store import policy
from tests.simulation import checkers
from tests.simulation.world import World

TICKS, CALM_EVERY = 250, 50
SOAK_SEEDS = 400


def simulate(folder, seed, ticks=TICKS, only=checkers.CHECKERS, crash_at=None):
    (folder := folder / f"{seed}-{crash_at}").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        world = World(folder, seed, patch)
        if checkers.no_edit_lost in only:
            world.check_edit = lambda name: checkers.no_edit_lost(world, [name])
        if crash_at is not None:
            world.machine.plan("crash", crash_at)
            patch.setattr(world.machine, "plan", lambda *_: None)
        try:
            for done in range(1, ticks + 1):
                world.step()
                if done % CALM_EVERY == 0 or done == ticks:
                    world.came_to_rest = world.calm_down()
                    for checker in only:
                        if done == ticks or checker is not checkers.chain_is_whole:  # It reads all from the start.
                            checker(world)
                    world.is_calm = False
        except BaseException as error:
            error.add_note(f"seed {seed}, after {world.counts['ticks']} ticks; the profile is in {folder}")
            raise
        finally:
            world.machine.mend()
            world.loop.restart()
    shutil.rmtree(folder)
    return world


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(SOAK_SEEDS) if metafunc.config.option.soak else [0, 7])


@pytest.mark.slow
def test_seeds(tmp_path, seed, times, record_counts):
    world = simulate(tmp_path, seed, times(TICKS // 2, TICKS))
    assert all(world.counts[kind] for kind in ("crash", "clock jumps", "edits"))
    record_counts(world.counts | {"calls": len(world.calls), "effects": len(world.effects)})


def test_a_crash_at_every_point_of_one_story(tmp_path, request, record_counts):
    points = simulate(tmp_path, 3, 25, crash_at=10**9).machine.points
    sites = set()
    for point in range(0, points, 1 if request.config.option.soak else 47):
        sites |= simulate(tmp_path, 3, 25, crash_at=point).machine.sites
        record_counts({"crash points, one by one": 1})
    assert len(sites) > 3


def two_moves(patch):
    once = tick._move_or_wait
    patch.setattr(tick, "_move_or_wait", lambda *args: once(*args) and once(*args))


def no_intent(patch):
    patch.setattr(act, "files", SimpleNamespace(write=lambda *_: None))


def intent_dropped_silently(patch):
    patch.setattr(recover, "record", lambda writer, *_: files.remove(writer.profile.intent))


def world_read_again_afterwards(patch):
    """The decision is taken to have seen the world as it is afterwards."""
    carry_out = tick.carry_out

    def late(session, proposal, _world):
        outcome = carry_out(session, proposal, world := session.sense(everything=True))
        session.writer.stage(state=replace(session.state, notes=(), seen=world.items, hash=world.hash))
        return outcome

    patch.setattr(tick, "carry_out", late)


def no_check_for_a_newer_edit(patch):
    patch.setattr(edits, "check", lambda profile, action, _base: policy.read(profile, action.target))


def lost_calls_not_booked(patch):
    patch.setattr(recover, "Cost", lambda *_, **__: Cost(0, estimated=True))


def no_allowance(patch):
    patch.setattr(Budget, "allowance_usd", lambda _, limit: limit)


def no_parent(patch):
    newest = chain.Chain.newest
    patch.setattr(chain.Chain, "newest", lambda self: (head := newest(self)) and replace(head, digest="none"))


def backoff_for_ever(patch):
    patch.setattr("looop.model.waiting.FRESH_ATTEMPTS", 1)
    backoff = guards._backoff
    patch.setattr(
        guards, "_backoff", lambda state, wake, now: backoff(state, wake, state.backoff.ts if state.backoff else now)
    )


@pytest.mark.parametrize(
    ("checker", "sabotage", "first_seed"),
    [
        (checkers.at_most_one_action_a_tick, two_moves, 0),
        (checkers.no_action_twice, no_intent, 48),
        (checkers.no_action_unjournaled, intent_dropped_silently, 8),
        (checkers.no_change_lost, world_read_again_afterwards, 16),
        (checkers.no_edit_lost, no_check_for_a_newer_edit, 8),
        (checkers.ledger_is_what_was_spent, lost_calls_not_booked, 56),
        (checkers.cap_holds, no_allowance, 16),
        (checkers.chain_is_whole, no_parent, 0),
        (checkers.progress_once_faults_stop, backoff_for_ever, 0),
    ],
)
@pytest.mark.slow
def test_each_checker_fails_when_the_code_that_it_guards_is_broken(
    tmp_path, monkeypatch, checker, sabotage, first_seed
):
    """The search begins at a seed that is known to show it, and goes on in case the stories have changed."""
    sabotage(monkeypatch)
    with pytest.raises(AssertionError) as caught:  # noqa: PT012
        for seed in range(first_seed, 400, 8):
            simulate(tmp_path, seed, CALM_EVERY, [checker])
    assert checker.__name__ in [entry.name for entry in caught.traceback]
    assert "seed" in caught.value.__notes__[0]
