import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from jaxanim.app import live
from jaxanim.app.studio import Studio
from jaxanim.app.subject import Subject
from jaxanim.runtime.sharding import Sharding

from support.browser import PATIENCE, served


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        faults = []
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1", "blob:", "data:")) or faults.append(request),
        )
        yield context.new_page()
        assert faults == []


@pytest.fixture(scope="module")
def studio(person, models):
    return Studio(Subject(person), models, 256, Sharding.of(1))


@pytest.fixture(scope="module")
def address(studio):
    with served(live.live_application(studio, "127.0.0.1")) as address:
        yield address
