"""The page in Chromium: how soon a change shows, that many tasks do not slow it, and a long diff."""

import time
from dataclasses import replace
from functools import partial

from looop.host import files
from looop.model.actions import AskHuman
from looop.model.asks import Question
from looop.store import asks, commits, tasks
from tests.bench.rows import Row, by_turns
from tests.support.browser import Server, chromium
from tests.support.landing import Landings
from tests.support.loop import Loop

SHOWS = """selector => new Promise(done => {
    const oncePainted = () => requestAnimationFrame(() => setTimeout(() => done([performance.now(), Date.now()])));
    const look = () => document.querySelector(selector) && oncePainted();
    new MutationObserver(look).observe(document, {childList: true, subtree: true, attributes: true});
    look();
})"""


def _profile(folder, *, ended, queued, ready, asking):
    """All are copies of one real task."""
    folder.mkdir()
    main = Landings(loop := Loop(folder))
    loop.now = time.time()
    main.ready("real")
    real, writer, profile = main["real"], loop.session.writer, loop.profile
    for number in range(ended):
        writer.stage(*tasks.saving(profile, replace(real, id=f"ended-{number}", state="landed", ended=loop.now)))
    copies = [replace(real, id=f"ready-{number}") for number in range(1, ready)]
    copies += [replace(real, id=f"queued-{n}", state="queued", turns=0, after=["gone"]) for n in range(queued)]
    writer.stage(*(tasks.adding(profile, task) for task in copies))
    for number in range(asking):
        ask = Question(ts=loop.now, action=AskHuman(question=f"Is it {number}?")).named()
        writer.stage(asks.opening(profile, ask)[0])
    writer.commit()
    loop.cli("pause")
    loop.cli("up")
    return loop, Server(loop)


def _opening_ms(browser, url, selector):
    """From the start of the navigation, in a new tab, until `selector` is painted."""
    page = browser.new_page()
    page.goto(url, wait_until="commit")
    painted_ms, _ = page.evaluate(SHOWS, selector)
    page.close()
    return painted_ms


def _showing_ms(loop, page):
    """From the moment that an ask is on disk until it is painted."""
    time.sleep(0.3)
    ask = Question(ts=time.time() - 1e6, action=AskHuman(question="Now?")).named()
    page.evaluate(f"selector => {{ window.shown = ({SHOWS})(selector) }}", f"#ask-{ask.id}")
    began = time.time()
    [opening, _] = asks.opening(loop.profile, ask)
    commits.begin(loop.profile, [opening])
    commits.finish(loop.profile)
    _, painted = page.evaluate("window.shown")
    files.remove(opening.path)
    return painted - 1e3 * began


def first_screen(folder):
    large = _profile(folder / "a", ended=8_700, queued=1_000, ready=300, asking=100)
    small = _profile(folder / "b", ended=4, queued=3, ready=3, asking=1)
    with chromium() as browser:
        samplers = (partial(_opening_ms, browser, server.url(), "footer") for _, server in (large, small))
        ours, baseline = by_turns(30, *samplers)
        yield Row("The page's first screen: 10,000 tasks and 100 asks", ours, baseline, "ms", "with ten tasks")
        samplers = []
        for loop, server in (large, small):
            loop.cli("down")
            (page := browser.new_page()).goto(server.url())
            samplers.append(partial(_showing_ms, loop, page))
        ours, baseline = by_turns(30, *samplers)
        yield Row("A new ask, until it shows there", ours, baseline, "ms", "with ten tasks")
    for loop, server in (large, small):
        server.close()
        loop.close()


def long_diff(folder):
    """Each round has a commit of its own, so that nothing is remembered from the last."""
    main = Landings(loop := Loop(folder))
    line = '    total = compute(%g, name="value", flag=True)  # A remark'
    main.ready(
        long=f"for n in $(seq 20); do seq -f '{line}' 1000 > file$n.py; done", short=f"seq -f '{line}' 20 > a.py"
    )
    server = Server(loop)

    def opening_ms(browser, name):
        branch = f"looop/{name}"
        main.repo.git(
            "branch", "-f", branch, main.repo.git("commit-tree", "-m", "Again", "-p", branch, f"{branch}^{{tree}}")
        )
        return _opening_ms(browser, server.url(f"/tasks/{name}"), "[data-shows]")

    with chromium() as browser:
        ours, baseline = by_turns(10, lambda: opening_ms(browser, "long"), lambda: opening_ms(browser, "short"))
    server.close()
    loop.close()
    yield Row("A task's page with a diff of 20,000 lines", ours, baseline, "ms", "of 20 lines")
