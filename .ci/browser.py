"""Uses the dashboard as an operator would. Arguments: its address, the simulated cloud's, and the daemon's process."""

import os
import re
import shutil
import signal
import sys

from playwright.sync_api import Browser, Page, expect, sync_playwright

DASHBOARD, CLOUD, DAEMON = sys.argv[1:]
console_errors: list[str] = []


def signed_in(browser: Browser, token: str) -> Page:
    page = browser.new_context(base_url=DASHBOARD).new_page()
    page.on("console", lambda message: console_errors.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: console_errors.append(str(error)))
    page.on("request", lambda it: None if it.url.startswith(DASHBOARD) else console_errors.append(it.url))
    page.goto("/")
    page.get_by_label("Token").fill(os.environ[token])
    page.keyboard.press("Enter")
    page.get_by_role("link", name="web", exact=True).click()
    expect(page.locator("#connection")).to_have_text("Connected")
    return page


def watch_a_scale_out(page: Page) -> str:
    """Returns the address of the minute that added a server."""
    page.evaluate("window.wasNotReloaded = true")
    expect(page.locator("#servers tbody tr")).to_have_count(2)
    assert page.request.post(f"{CLOUD}/sim/load", data={"site": "web", "demand": 1.9}).ok
    expect(page.locator("#servers tbody tr")).to_have_count(3)
    link = page.locator("#timeline li", has_text="add 1 server").get_by_role("link").get_attribute("href")
    assert link and page.evaluate("window.wasNotReloaded")
    return link


def click_a_minute(page: Page, link: str) -> None:
    page.goto(link)
    page.get_by_role("link", name="Later").click()
    expect(page.locator("#outcome")).to_contain_text("No change")
    chart = page.get_by_role("img", name="cpu per server")
    box = chart.bounding_box()
    assert box
    # The chart has 61 minutes, with the one that is shown in the middle.
    chart.click(position={"x": box["width"] * 29.5 / 61, "y": 40})
    expect(page).to_have_url(DASHBOARD + link)
    expect(page.locator("#outcome")).to_contain_text("Add 1 server")
    expect(page.locator("main")).to_contain_text(re.compile(r"cpu above 75% for 3 minutes: holds \(lowest 95%"))


def change_a_setting(page: Page) -> None:
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("max", exact=True).fill("many")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("[aria-invalid]")).to_have_value("many")
    page.get_by_label("max", exact=True).fill("9")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("columnheader", name="Proposed")).to_be_visible()
    expect(page.locator("#preview")).to_be_focused()
    assert page.request.get("/v1/groups/web").json()["settings"]["max"] == 5
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#state")).to_contain_text("Keeps 2 to 9 servers")


def give_an_order(page: Page) -> None:
    page.get_by_role("link", name="Orders").click()
    page.get_by_role("button", name="Freeze", exact=True).click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#state")).to_contain_text("frozen until")


def copy_some_text(page: Page) -> None:
    """Only the part that holds the selection waits, and the badge says so."""
    page.locator("#heading").select_text()
    assert page.request.patch("/v1/groups/web", data={"mode": "paused", "max": 8}, headers={"origin": DASHBOARD}).ok
    expect(page.locator("#state")).to_contain_text("Keeps 2 to 8 servers")
    expect(page.locator("#connection")).to_have_text("Paused while text is selected")
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#heading")).to_contain_text("paused")
    expect(page.locator("#connection")).to_have_text("Connected")


def be_refused(page: Page) -> None:
    page.get_by_role("link", name="Settings").click()
    expect(page.locator("#in-force")).to_be_visible()
    expect(page.locator("main form, main button, a[href$=orders]")).to_have_count(0)
    headers = {"origin": DASHBOARD}
    assert page.request.post("/groups/web/settings", form={"max": "3", "save": ""}, headers=headers).status == 403
    assert page.request.patch("/v1/groups/web", data={"max": 3}, headers=headers).status == 403


def main() -> None:
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = signed_in(browser, "TIDEMARK_ADMIN_TOKEN")
        link = watch_a_scale_out(page)
        expect(page.locator("#servers .badge", has_text="serving")).to_have_count(3)
        click_a_minute(page, link)
        change_a_setting(page)
        give_an_order(page)
        copy_some_text(page)
        be_refused(signed_in(browser, "TIDEMARK_READ_TOKEN"))
        assert not console_errors, console_errors

        os.kill(int(DAEMON), signal.SIGTERM)
        expect(page.locator("#lost")).to_be_visible()
    print("The dashboard works in Chromium.")


main()
