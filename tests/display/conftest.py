import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.display.viewer import Viewer


# Not for the whole session: other tests would meet the event loop that Playwright keeps running.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip
        stop("the viewer's tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    tab.set_default_timeout(60_000)
    return tab


@pytest.fixture
def show(tab, tmp_path):
    """Draws something and opens its page, which must ask for nothing else and report nothing."""
    pages, requests, complaints = [], [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
    }

    def show(drawable, name="graph"):
        drawable.draw(path := tmp_path / f"{name}.html")
        pages.append(path.as_uri())
        tab.goto(pages[-1])
        return Viewer(tab)

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert len(requests) == len(pages), requests
