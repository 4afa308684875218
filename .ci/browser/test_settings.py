"""A change of settings is typed, previewed and saved, and nothing typed is lost."""

import re

from controls import field, marked, press
from estate import ADMIN_TOKEN, LIVE
from playwright.sync_api import expect

SETTINGS = "/groups/web/settings"
ROOMY = LIVE + "max = 11\n"
SCHEDULED = ROOMY + 'schedules = [{ cron = "0 9 1 1 *", duration = "1h", servers = 4 }]\n'


def preview(page, typed):
    page.goto(SETTINGS)
    for name, value in typed.items():
        field(page, name).fill(value)
    press(page, "Preview")
    return page.locator("#preview")


def test_a_lower_max_names_the_servers_that_go_and_the_hold_that_it_overrides(estate, visit):
    web = estate(group=ROOMY)
    web.run("scale", "web", "6", "--hold", "9h", "--wait")
    page = visit(web)
    shown = preview(page, {"max": "3"})
    expect(shown).to_be_focused()
    expect(shown).to_contain_text("overrides the order that holds the size at 6")
    assert len(re.findall(r"web-\w+-\d+", page.locator("#today").inner_text())) == 3
    assert web.group()["max"] == 11


def test_every_wrong_value_is_marked_where_it_was_typed(estate, visit):
    page = visit(estate(group=SCHEDULED))
    for typed in [
        {"more": "auto.limit=80"},
        {"max": "1"},
        {"max": "3"},
        {"max": "many", "cooldown": "soon"},
        {"template.image": "debain-13"},
        {"more": "seed=nope"},
        {"schedules[0].cron": "daily at 9", "warm_up": "-"},
    ]:
        preview(page, typed)
        assert marked(page).items() >= typed.items()
        assert "min" not in marked(page)
        expect(page.get_by_role("button", name="Save")).to_have_count(0)


def test_a_cleared_field_shows_the_default_that_it_returns_to(estate, visit):
    web = estate(group=ROOMY)
    page = visit(web, SETTINGS)
    expect(field(page, "max")).to_have_attribute("placeholder", "5")
    expect(preview(page, {"rate_cap": '{ servers = 3, within = "5m" }'}).locator("#changes li")).to_have_count(1)
    expect(preview(page, {"max": ""})).to_contain_text("max from 11 to 5")
    press(page, "Save")
    expect(page.locator("#state")).to_contain_text("Keeps 2 to 5 servers")


def test_schedules_and_fallbacks_are_added_and_removed_by_their_own_fields(estate, visit):
    web = estate(group=SCHEDULED)
    page = visit(web, SETTINGS)
    press(page, "Add a schedule")
    for column, value in {"cron": "0 18 2 1 *", "duration": "2h", "servers": "5"}.items():
        field(page, f"schedules[1].{column}").fill(value)
    press(page, "Add a fallback")
    field(page, "template.fallback[0].server_type").fill("cx33")
    press(page, "Preview")
    expect(page.locator("#changes")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Save")).to_be_in_viewport()
    press(page, "Save")
    settings = web.group()["settings"]
    assert [it["servers"] for it in settings["schedules"]] == [4, 5]
    assert settings["template"]["fallback"][0]["server_type"] == "cx33"

    page.goto(SETTINGS)
    page.get_by_role("group", name="schedule 1").get_by_role("button").click()
    press(page, "Preview")
    press(page, "Save")
    assert [it["servers"] for it in web.group()["settings"]["schedules"]] == [5]


def test_back_after_save_sends_nothing_again(estate, visit):
    web = estate()
    page = visit(web)
    preview(page, {"max": "9"})
    press(page, "Save")
    saved = web.group()["settings_seq"]
    page.go_back()
    expect(page.locator("#notice")).to_contain_text("This was saved")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
    expect(field(page, "max")).to_have_value("9")
    assert web.group()["settings_seq"] == saved


def test_an_expired_sign_in_says_so_and_returns_to_what_was_typed(estate, visit):
    web = estate()
    page = visit(web)
    preview(page, {"max": "9"})
    page.context.clear_cookies()
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("nothing was saved")
    page.get_by_label("Token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    expect(field(page, "max")).to_have_value("9")
    assert web.group()["max"] == 5


def test_two_people_editing_at_once_lose_nothing(estate, visit):
    web = estate()
    one, other = visit(web), visit(web)
    preview(one, {"max": "9"})
    preview(other, {"cooldown": "12m"})
    press(one, "Save")
    press(other, "Save")
    expect(other.locator("#notice")).to_be_visible()
    press(other, "Save")
    assert (web.group()["max"], web.group()["settings"]["cooldown"]) == (9, "12m")


def test_a_malformed_or_oversized_form_gets_a_page(estate, visit):
    web = estate()
    page = visit(web)
    for path in [SETTINGS, "/groups/web/orders", "/sign-in"]:
        for kind, body in [("text/plain", "?"), ("application/x-www-form-urlencoded", "more=" + "x" * 300_000)]:
            answer = page.request.post(path, data=body, headers={"origin": web.url, "content-type": kind})
            assert 400 <= answer.status < 500 and answer.headers["content-type"].startswith("text/html"), path


def test_under_file_only_a_change_can_be_previewed_and_not_saved(estate, visit):
    page = visit(estate(top="file_only = true"))
    expect(page.locator("main")).to_contain_text("File only")
    expect(preview(page, {"max": "9"})).to_contain_text("max from 5 to 9")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
