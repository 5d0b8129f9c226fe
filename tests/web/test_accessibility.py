"""Every view, with all that it can hold, passes axe and fits a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from looop.model.requests import AddTasks, NewTask
from tests.support.browser import HOSTILE
from tests.support.loop import shell
from tests.support.specs import Runs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandboxed")]

CODE = """# A remark\n@cache\ndef name():\n    return "text" if 1 else None\n"""
WORK = f"""case $LOOOP_WORKER in
failed) "$LOOOP_BIN" give-up "No way";;
working) echo At it; sleep 200;;
*) printf '{CODE}' > new.py; rm old.py; echo Done > "$out/report.md"; echo It is done.;;
esac"""


def fill(loop):
    runs = Runs(loop)
    runs.repo.commit({"old.py": CODE.replace("name", "earlier") * 3})
    run = runs.run()
    loop.configure(runner="scripted", max_daily_usd=100)
    loop.signal("mail", HOSTILE)
    loop.goal("docs")
    steps = [
        {"action": "write_playbook", "body": HOSTILE, "journal": HOSTILE},
        shell(f"echo {'long' * 60}"),
        {"action": "ask_human", "question": HOSTILE, "options": [f'"{HOSTILE}', "No"]},
    ]
    loop.then(*steps)
    loop.always({"action": "noop"})
    for _ in steps:
        loop.tick(force=True)
    loop.works(WORK)
    loop.request(AddTasks([NewTask(f"{HOSTILE} {name}", name) for name in ("doubted", "failed", "working")]))
    loop.tick()
    loop.finish("doubted")
    loop.finish("failed")
    tasks = [f"/tasks/{name}" for name in ("doubted", "failed", "working", run.id, "gone")]
    return ["/", "/tasks", *tasks, "/history", "/goals?goal=docs", "/loops", "/spend"]


def test_every_view_in_light_and_dark_and_at_phone_width(loop, tabs):
    faults = []
    for path in fill(loop):
        page = tabs.open(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        expect(page.locator("[data-source]:empty")).to_have_count(0)
        if path == "/tasks/doubted":
            page.locator(".block .added button").first.click()
            expect(page.locator(".block .removed .keyword").first).to_be_visible()
        for scheme, width in (("light", 1200), ("dark", 1200), ("light", 360), ("dark", 360)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            found = Axe().run(page).response["violations"]
            faults += [(path, scheme, width, each["id"], each["nodes"][0]["html"]) for each in found]
            assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, width], path
        page.close()
    assert faults == []
