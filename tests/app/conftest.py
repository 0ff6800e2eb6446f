import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.browser import PATIENCE


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(PATIENCE)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1", "blob:", "data:")) or faults.append(request),
        )
        yield page
        assert faults == []
