"""An order is confirmed by its own plan."""

import re

import pytest
from controls import marked, order, press
from estate import LIVE, until
from playwright.sync_api import expect

ROOMY = LIVE + "max = 11\n"


def orders_given(web):
    return web.run("events", "--type", "order_given").splitlines()


def test_the_server_that_is_named_is_the_one_that_goes(estate, visit):
    web = estate(group=ROOMY, speed=240)
    for size in (4, 6):
        web.run("scale", "web", str(size), "--hold", "9h", "--wait")
    page = visit(web)
    plan = order(page, "scale", "Scale", size="5", length="9h")
    while True:
        named = re.search(r"This deletes 1 server \((\S+)\)", plan.inner_text())[1]
        press(page, "Confirm")
        if plan.count() == 0:
            break
    web.await_serving(5)
    assert [it["name"] for it in web.record()["servers"].values() if it["deleted"]] == [named]


@pytest.mark.parametrize(
    ("flags", "setting", "cap"), [("--max-targets 4", "", "target limit"), ("", "monthly_ceiling = 0.005\n", "ceiling")]
)
def test_a_cap_is_named_before_confirming(estate, visit, flags, setting, cap):
    web = estate(flags, ROOMY + "min = 3\n" + setting)
    web.await_serving(3)
    expect(order(visit(web), "scale", "Scale", size="7")).to_contain_text(cap)


def test_a_freeze_says_what_it_cuts_short_and_a_refusal_names_the_control(estate, visit):
    web = estate(group=ROOMY)
    web.run("scale", "web", "3", "--hold", "9h", "--wait")
    web.run("freeze", "web", "--for", "3h")
    page = visit(web)
    expect(order(page, "freeze", "Freeze", length="2m")).to_contain_text(re.compile(r"cuts short.*\d\d:\d\d UTC"))
    order(page, "scale", "Scale", size="2")
    expect(page.locator("#scale .problem").get_by_role("link")).to_have_text("end the freeze")
    assert "tidemark " not in page.locator("main").inner_text()


def test_wrong_values_are_marked_together_and_cancel_keeps_what_was_typed(estate, visit):
    page = visit(estate(group=ROOMY))
    order(page, "scale", "Scale", size="many", length="soon")
    assert marked(page) == {"size": "many", "length": "soon"}
    order(page, "scale", "Scale", size="4", length="45m").get_by_role("link", name="Cancel").click()
    expect(page.locator("#scale-size")).to_have_value("4")
    expect(page.locator("#scale-length")).to_have_value("45m")


def test_a_second_click_gives_no_second_order(estate, visit):
    web = estate(speed=1)
    page = visit(web)
    plan = order(page, "freeze", "Freeze", length="1h")
    sent = {it.get_attribute("name"): it.input_value() for it in plan.locator("input").all()}
    press(page, "Confirm")
    expect(page.locator("#state")).to_contain_text("frozen until")
    assert page.request.post("/groups/web/orders", form=sent, headers={"origin": web.url}).ok
    assert len(orders_given(web)) == 1


def test_a_stale_confirmation_asks_again(estate, visit):
    web = estate(group=ROOMY)
    page = visit(web)
    plan = order(page, "scale", "Scale", size="3")
    expect(plan).to_contain_text("from 2 to 3")
    web.run("scale", "web", "4", "--hold", "9h", "--wait")
    press(page, "Confirm")
    expect(plan).to_contain_text(re.compile("the order was not given.*This deletes 1 server"))
    assert len(orders_given(web)) == 1


def test_a_new_image_is_checked_named_and_rolled_out(estate, visit):
    web = estate(group=ROOMY + "min = 3\n", speed=120)
    web.await_serving(3)
    page = visit(web)
    order(page, "replace", "Replace outdated servers", image="debain-13")
    assert marked(page) == {"image": "debain-13"}
    page.get_by_label("Another image").fill("ubuntu-24.04")
    press(page, "Replace outdated servers")
    expect(page.locator("#confirmation")).to_contain_text("New servers get the image ubuntu-24.04")
    press(page, "Confirm")
    until(lambda: any(it["image"] == "ubuntu-24.04" for it in web.record()["servers"].values()))


def test_a_release_is_deployed_and_its_turning_back_is_told(estate, visit):
    web = estate(group=ROOMY + "min = 3\n", speed=240)
    web.await_serving(3)
    image = web.publish_failing_snapshot()
    page = visit(web)
    order(page, "deploy", "Deploy", release="v2 <b>", image=str(image))
    expect(page.locator("#confirmation")).to_contain_text("new servers of v2 <b> replace 1 server")
    press(page, "Confirm")
    expect(page.locator("main")).to_contain_text("the deploy of v2 <b> has stopped: it turned back")
