"""Is anything wrong, why, and what is to be done?"""

import re
from datetime import datetime, timedelta

import pytest
from controls import field, press
from estate import LIVE, READ_TOKEN, until
from playwright.sync_api import expect


def test_a_scale_out_appears_and_a_click_on_its_minute_explains_it(estate, visit):
    web = estate()
    page = visit(web, "/groups/web")
    page.evaluate("window.wasNotReloaded = true")
    expect(page.locator("#servers tbody tr")).to_have_count(2)
    web.set_load(1.9)
    expect(page.locator("#servers tbody tr")).to_have_count(3)
    link = page.locator("#timeline li", has_text="add 1 server").get_by_role("link").first.get_attribute("href")
    assert page.evaluate("window.wasNotReloaded")

    page.goto(link)
    page.get_by_role("link", name="Later").click()
    expect(page.locator("#outcome")).to_contain_text("No change")
    chart = page.get_by_role("img", name="cpu per server")
    # The chart has 61 minutes, with the one that is shown in the middle.
    chart.click(position={"x": until(chart.bounding_box)["width"] * 29.5 / 61, "y": 40})
    expect(page).to_have_url(web.url + link)
    expect(page.locator("main")).to_contain_text("cpu above 75% for 3 minutes: holds (lowest 95%")


@pytest.mark.parametrize(
    ("fault", "cause", "remedy"),
    [("no-stock", "lack of stock", "add a fallback type or location"), ("primary-ip-quota", "quota", "Hetzner")],
)
def test_a_refused_create_is_named_with_its_remedy_and_a_start_that_stays(estate, visit, fault, cause, remedy):
    web = estate(f"--load 3.5 --fault {fault}", speed=240)
    page = visit(web)
    trouble = page.locator(".trouble").first
    expect(trouble).to_contain_text(re.compile(f"Why:.*{cause}.*What to do:.*{remedy}"))
    since, minute = trouble.locator(".detail").inner_text(), web.group()["as_of"]
    until(lambda: datetime.fromisoformat(web.group()["as_of"]) > datetime.fromisoformat(minute) + timedelta(minutes=12))
    page.reload()
    expect(trouble.locator(".detail")).to_have_text(since)
    assert "rate cap" not in page.locator("main").inner_text()
    if fault == "no-stock":
        page.get_by_role("link", name="Open template.fallback").click()
        expect(page.get_by_role("button", name="Add a fallback")).to_be_in_viewport()


def test_a_group_below_its_floor_has_the_strongest_badge_and_comes_first(estate, visit):
    calm = '[groups.api]\nload_balancer = "web2-lb"\n'
    page = visit(estate("--sites 2 --fault no-stock", LIVE + "min = 4\n" + calm))
    first = page.locator(".group").first
    expect(first.locator(".badge.bad.solid")).to_have_text("Below its floor")
    expect(first).to_contain_text("It has 2 servers, and its floor is 4.")
    expect(page.locator("h1")).to_have_text("1 of 2 groups needs attention")


@pytest.mark.parametrize("fault", ["rival-spends-budget", "general-pool-empty"])
def test_a_spent_budget_is_told_once_with_what_is_left_and_who_spends_it(estate, visit, fault):
    page = visit(estate(f"--fault {fault}@5m+300m", speed=240))
    expect(page.locator(".group")).to_contain_text("cannot read this group")
    expect(page.locator(".trouble")).to_have_count(1)
    expect(page.locator(".trouble")).to_contain_text(re.compile("another tool.*calls are left.*What to do: slow down"))
    expect(page.locator("#budget")).not_to_contain_text("every")
    assert "inventory" not in page.locator("main").inner_text()


def test_late_metrics_are_told_with_their_delay(estate, visit):
    page = visit(estate("--fault very-late-metrics"))
    expect(page.locator(".group")).to_contain_text("Late metrics")
    expect(page.locator(".trouble").first).to_contain_text(re.compile("arrive 4 minutes late.*What to do.*Since"))


def test_a_pause_reads_the_same_in_every_period(estate, visit):
    web = estate("--fault api-outage@5m+103m", speed=600)
    page = visit(web, "/groups/web?range=6h&find=stale")
    expect(page.locator("#entries li").first).to_contain_text(re.compile(r"503.*for 1\d\d minutes, until"))
    whole = page.locator("#entries li").all_inner_texts()
    page.goto("/groups/web?range=1h&find=stale")
    assert page.locator("#entries li").all_inner_texts() == whole


def test_a_stale_band_is_on_the_chart_of_its_own_metric(estate, visit):
    query = 'metrics.queue = { prometheus = "main", query = \'sum(waiting_jobs{site="web"})\' }\n'
    rules = 'preset = "custom"\nscale_in = []\n'
    rules += 'scale_out = [{ metric = "cpu", above = 75, window = "3m" }, { metric = "queue", above = 900, window = "3m" }]\n'
    web = estate("--fault partial-query@5m+300m", LIVE + query + rules, "[prometheus.main]\nurl = '{cloud}/prometheus'", 240)
    page = visit(web, "/groups/web?range=1h")
    expect(page.locator("figure", has_text="queue per server").locator("rect.band.bad")).to_have_count(1)
    expect(page.locator("rect.band.bad")).to_have_count(1)


def test_why_waits_for_a_minute_and_tells_the_floor_from_the_need(estate, visit):
    web = estate("--load 0.2")
    page = visit(web, "/groups/web")
    to_come = datetime.fromisoformat(web.group()["as_of"]) + timedelta(minutes=6)
    page.goto(f"/groups/web/explain?at={to_come:%FT%R}:00Z")
    expect(page.locator("#outcome")).to_contain_text("not been decided yet")
    expect(page.locator("#outcome")).to_contain_text("No change")
    expect(page.locator(".tiles")).to_contain_text(re.compile("The group needs2.*the load alone would take 1.*The floor keeps2"))


def test_old_decisions_are_found_by_page_filter_name_and_time(blank_estate, visit):
    web = blank_estate(speed=1)
    web.run("demo", "--days", "2", "--folder", str(web.folder), "--set", "max=60", "--peak-servers", "30")
    web.write_file(LIVE + "max = 60\n")
    web.start_daemon()
    page = visit(web, "/groups/web?range=14d")
    newest = page.locator("#entries li").first.inner_text()
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#timeline")).to_contain_text("101 to 200 of")
    assert newest not in page.locator("#entries").inner_text()

    field(page, "find").fill("was deleted")
    press(page, "Filter")
    deletion = page.locator("#entries li").first
    server = re.search(r"web-\w+-\d+", deletion.inner_text())[0]
    deletion.get_by_role("link").first.click()
    expect(page.locator("#outcome")).to_contain_text(re.compile(f"Remove.*{server}"))
    expect(page.locator("section", has_text="what became of its servers").get_by_role("link").first).to_be_visible()

    page.goto(f"/groups/web?range=14d&show=decisions&find={server}")
    shown = page.locator("#entries li > a").first
    time, link = shown.inner_text(), shown.get_attribute("href")
    page.goto("/groups/web/explain")
    field(page, "at").fill(time)
    press(page, "Explain")
    expect(page).to_have_url(web.url + link)


def test_one_spike_does_not_flatten_the_other_days(blank_estate, visit, tmp_path):
    web = blank_estate(speed=1)
    rows = (f"{1800000000 + 60 * minute},{4000 if minute == 2000 else 100}\n" for minute in range(2880))
    trace = tmp_path / "spike.csv"
    trace.write_text("".join(rows))
    web.run("demo", "--days", "2", "--folder", str(web.folder), "--trace", str(trace), "--peak-servers", "40")
    web.write_file(LIVE)
    web.start_daemon()
    chart = visit(web, "/groups/web?range=14d").locator("figure", has_text="requests per server")
    ticks = [int(it) for it in chart.locator("text").all_text_contents() if it.isdigit()]
    assert 375 <= max(ticks) <= 1000


def test_the_bill_is_shown_by_cause(estate, visit):
    page = visit(estate(group=LIVE + "min = 3\n"), "/groups/web")
    expect(page.locator("#servers")).to_contain_text("3 in fsn1")
    page.get_by_role("link", name="Cost").click()
    expect(page.get_by_role("row", name="floor")).to_contain_text("0.01 EUR")
    page.get_by_role("link", name="By type").click()
    expect(page.get_by_role("row", name="cx23")).to_contain_text("0.01 EUR")


def test_an_open_bill_follows(estate, visit):
    web = estate()
    page = visit(web, "/groups/web/cost")
    expect(page.locator("#bill")).to_contain_text("No managed server ran")
    web.run("scale", "web", "3")
    expect(page.get_by_role("row", name="order")).to_contain_text("EUR")


def test_an_empty_group_says_what_wakes_it_and_workers_are_busy_or_idle(estate, visit):
    workers = """members = "role=web"
mode = "live"
min = 0
preset = "target"
target = { metric = "queue", value = 40 }
metrics.queue = { prometheus = "main", query = 'sum(waiting_jobs{site="web"})' }
busy = { prometheus = "main", query = "running_jobs", label = "instance" }
template = { image = "debian-13", server_type = "cx23", location = "fsn1" }
"""
    flags = "--no-load-balancer --servers 0 --load 0 --jobs 30m"
    web = estate(flags, workers, "[prometheus.main]\nurl = '{cloud}/prometheus'", 120)
    page = visit(web, "/groups/web")
    expect(page.locator("#servers")).to_contain_text("The group has no server.")
    expect(page.locator("#state")).to_contain_text(re.compile("wakes", re.IGNORECASE))
    web.set_load(1)
    expect(page.locator("#servers")).to_contain_text(re.compile(r"\d busy and \d idle"))


def test_an_awaited_hook_and_the_last_drill_are_shown(estate, visit):
    web = estate(group=LIVE + 'hooks.before_serve = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done"]\n')
    page = visit(web, "/groups/web")
    web.run("scale", "web", "3")
    expect(page.locator("#servers")).to_contain_text(re.compile("Waiting:.*before_serve"))
    (web.folder / "go").touch()
    web.run("drill", "web", "--yes")
    expect(page.locator("#drill")).to_contain_text(re.compile("Last drill.*passed"))


def test_the_leader_and_the_follower_say_what_they_are(estate, blank_estate, visit):
    store = '[store]\npostgres_url_env = "DATABASE_URL"'
    leader, follower = estate(top=store), blank_estate()
    follower.clock, follower.environment["HCLOUD_ENDPOINT"] = leader.clock, leader.environment["HCLOUD_ENDPOINT"]
    follower.write_file(LIVE, store)
    follower.start_daemon()
    expect(visit(leader).locator("#role")).to_have_text("Leader")
    page = visit(follower)
    expect(page.locator("#role")).to_have_text("Follower")
    leader.stop_daemon()
    expect(page.locator("#role")).to_have_text("Leader")


def test_selected_text_waits_and_a_lost_daemon_is_told(estate, visit):
    web = estate()
    page = visit(web, "/groups/web")
    page.locator("#heading").select_text()
    web.run("set", "web", "mode=paused", "max=8")
    expect(page.locator("#state")).to_contain_text("Keeps 2 to 8 servers")
    expect(page.locator("#connection")).to_have_text("Paused while text is selected")
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#heading")).to_contain_text("paused")
    web.stop_daemon()
    expect(page.locator("#lost")).to_contain_text(re.compile(r"These figures are old: they are from \d\d:\d\d UTC"))


def test_the_read_token_changes_nothing(estate, visit):
    web = estate()
    page = visit(web, "/groups/web/settings", READ_TOKEN)
    expect(page.locator("#in-force")).to_be_visible()
    expect(page.locator("main form, main button, a[href$=orders]")).to_have_count(0)
    headers = {"origin": web.url}
    assert page.request.post("/groups/web/settings", form={"max": "3", "save": ""}, headers=headers).status == 403
    assert page.request.patch("/v1/groups/web", data={"max": 3}, headers=headers).status == 403


LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => it / 255)
      .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (it) => (it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : ["white"]);
  const ratios = [...document.querySelectorAll(".badge, a, p, button, th, td")].filter((it) => it.innerText).map((it) => {
    const [back, text] = [luminance(behind(it)), luminance([...behind(it), getComputedStyle(it).color])];
    return [Math.max(back / text, text / back), it.innerText];
  });
  return ratios.sort((one, other) => one[0] - other[0])[0];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_has_contrast(estate, visit, scheme):
    web = estate("--fault no-stock", LIVE + "min = 4\n")
    page = visit(web, color_scheme=scheme, viewport={"width": 360, "height": 740})
    expect(page.locator(".trouble").first).to_be_visible()
    for tab in ["", "/explain", "/cost", "/settings", "/orders", "/orders?order=freeze&length=1h"]:
        for path in ["/", f"/groups/web{tab}"]:
            page.goto(path)
            ratio, text = page.evaluate(LEAST_CONTRAST)
            assert ratio >= 4.5, (path, text)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            page.evaluate("document.documentElement.style.fontSize = '26px'")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, f"{path} with large text"
            for table in page.locator(".scroll:has(> .figures)").all():
                assert table.evaluate("it => it.scrollWidth <= it.clientWidth"), f"{path} cuts a figure off"
