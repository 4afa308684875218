"""The first screen of each report is enough to decide on."""

import json
import math
import re
import shlex

import pytest
from estate import until
from playwright.sync_api import expect


def write_wave(path):
    rows = (f"{1800000000 + 60 * minute},1,{100 + 80 * math.sin(minute / 229.18):.1f}\n" for minute in range(4 * 1440))
    path.write_text("time,errors,requests\n" + "".join(rows))


@pytest.fixture
def short_at_the_peak(estate, tmp_path):
    """Six servers under a daily wave that needs seven, with its history fetched."""

    def start(flags=""):
        write_wave(tmp_path / "wave.csv")
        trace = f"--trace {tmp_path / 'wave.csv'} --column requests --peak-servers 7 --history 4d"
        web = estate(f"--servers 6 {trace} {flags}", 'load_balancer = "web-lb"\nmax = 11\n', speed=1)
        until(lambda: web.group()["size"] == 6)
        web.run("report", "web", "--html", "report.html")
        return web

    return start


@pytest.fixture
def read(browser):
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:

        def open_report(path):
            page = context.new_page()
            page.goto(path.as_uri())
            return page

        yield open_report


def on_the_first_screen(page, *patterns):
    for pattern in patterns:
        expect(page.get_by_text(re.compile(pattern)).first).to_be_in_viewport(ratio=1)


def test_a_preview_names_each_change_its_price_and_more_overload(short_at_the_peak, read):
    web = short_at_the_peak()
    change = ["preview", "web", "--set", "preset=auto", "--set", "max=6"]
    web.run(*change, "--html", "preview.html")
    page = read(web.folder / "preview.html")
    on_the_first_screen(page, "max from 11 to 6 and preset from balanced to auto", r"\d\.\d\d EUR less")
    expect(page.locator(".callout", has_text="overload").first).to_be_in_viewport()
    assert {"key": "max", "old": 11, "new": 6} in json.loads(web.run(*change, "--output", "json"))["changes"]


def test_a_report_puts_the_shortage_under_as_it_was(short_at_the_peak, read):
    page = read(short_at_the_peak().folder / "report.html")
    on_the_first_screen(page, "as it was, with at most 6 servers", r"EUR more, with 0 overloaded minutes in place of \d{3}")
    for row in ["Overloaded minutes", "Servers short in the worst minute"]:
        was, with_tidemark = page.get_by_role("row", name=row).locator("td").all_inner_texts()[:2]
        assert int(was) > 0 and with_tidemark == "0"


def test_a_saturated_cpu_is_warned_of_beside_the_headline(short_at_the_peak, read):
    web = short_at_the_peak("--tcp")
    web.run("tune", "web", "--html", "tune.html")
    on_the_first_screen(read(web.folder / "report.html"), "The CPU was saturated")
    on_the_first_screen(read(web.folder / "tune.html"), "Do not use them", "The CPU was saturated")


def test_tune_recommends_in_money_and_its_charts_have_units_and_print(short_at_the_peak, read):
    web = short_at_the_peak()
    web.run("tune", "web", "--html", "tune.html")
    page = read(web.folder / "tune.html")
    on_the_first_screen(page, "The settings in force against", r"EUR in place of \d+\.\d\d EUR", "[Uu]se the|Keep the")
    best = json.loads(web.run("tune", "web", "--output", "json"))["best"]
    peak = max(best[days]["peak_size"] for days in ["searched", "held_out"])
    expect(page.get_by_role("row", name="Peak size").locator("td").last).to_have_text(str(peak))
    page.emulate_media(media="print", color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") in ["rgb(255, 255, 255)", "rgba(0, 0, 0, 0)"]
    expect(page.locator("figure", has_text="Cost so far, in EUR").locator(".key")).to_have_text(["Current", "Tuned"])


def test_the_command_that_tune_prints_runs(blank_estate):
    web = blank_estate()
    write_wave(web.folder / "two columns.csv")
    command = shlex.split(web.run("tune", "two columns.csv", "--column", "requests").splitlines()[-1])
    assert "overloaded" in web.run(*command[1:]).lower()
