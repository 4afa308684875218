import shutil

import pytest
from estate import ADMIN_TOKEN, LIVE, Estate, until
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def blank_estate(tmp_path_factory):
    made = []

    def make(speed=60):
        made.append(Estate(tmp_path_factory.mktemp("estate"), speed))
        return made[-1]

    yield make
    for it in made:
        it.stop()


@pytest.fixture
def estate(blank_estate):
    """Starts a cloud with these flags, and a daemon with the group web."""

    def start(flags="", group=LIVE, top="", speed=60):
        it = blank_estate(speed)
        it.start_cloud(f"--boot-time 20s {flags}")
        it.write_file(group, top)
        it.start_daemon()
        if speed > 1:
            until(lambda: it.group()["last_decision"])
        return it

    return start


@pytest.fixture
def visit(browser):
    """Signs in at a page. A script's error, or a request to another host, fails the test."""
    contexts, faults = [], []

    def open_page(estate, path="/", token=ADMIN_TOKEN, **options):
        contexts.append(browser.new_context(base_url=estate.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
        page.on("request", lambda it: it.url.startswith(estate.url) or faults.append(it.url))
        page.goto(path)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#connection")).to_have_text("Connected")
        return page

    yield open_page
    for it in contexts:
        it.close()
    assert not faults
