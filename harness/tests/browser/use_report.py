"""use_report.py FOLDER: uses report.html in Chromium as a reader would, by mouse, keyboard and touch.

The run has cases at 32 and 64 bits, two new bugs and an old one, skips, an unproven pass, timings and an earlier run.
"""

import collections
import json
import pathlib
import re
import sys

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from session import JENKINS_POLICY, chromium, serving, shown


def main(folder):
    cases = json.loads(pathlib.Path(folder, "run.json").read_text())["cases"]
    with chromium() as browser, serving(folder) as plain, serving(folder, JENKINS_POLICY) as strict:
        for check in [
            a_cell_leads_to_its_own_stack_and_commands,
            counts_and_sections_follow_the_filter,
            a_faded_cell_leads_nowhere,
            clear_keeps_the_keyboard_in_the_form,
            changes_are_grouped_by_bug_and_new_findings_come_first,
            every_skip_has_a_remedy,
            a_chart_is_read_by_keyboard_and_by_touch,
            a_charts_values_are_a_table,
            no_backtick_shows,
            the_header_and_the_trends_count_alike,
            nothing_is_clipped_on_a_narrow_screen,
        ]:
            browser.get(plain + "report.html")
            check(browser, cases)
        assert browser.get_log("browser") == []

        for check in [a_cell_leads_to_its_own_stack_and_commands, a_charts_values_are_a_table]:
            browser.get(strict + "report.html")
            check(browser, cases)


def find(browser, selector):
    return browser.find_element("css selector", selector)


def cell(browser, number):
    return find(browser, f".grid a[data-cases='{number}']")


def choose(browser, menu, text):
    Select(find(browser, f"[aria-label={menu}]")).select_by_visible_text(text)


def open_everything(browser):
    browser.execute_script(
        "document.querySelectorAll('details').forEach(it => { it.removeAttribute('name'); it.open = true })"
    )


def segfaults(cases, bits):
    return [
        (number, case)
        for number, case in enumerate(cases)
        if "SIGSEGV" in case["reason"] and case["params"]["bits"] == bits
    ]


def a_cell_leads_to_its_own_stack_and_commands(browser, cases):
    narrow, wide = segfaults(cases, "32")[0], segfaults(cases, "64")[0]
    assert narrow[1]["signature"] == wide[1]["signature"]
    for (number, case), (_, other) in [(narrow, wide), (wide, narrow)]:
        link = cell(browser, number)
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
        link.click()
        [text] = WebDriverWait(browser, 60, 0.05).until(lambda it: shown(it, "article:has(:target):has([open] :target)"))
        assert f"--case {case['id']}" in text and f"id={case['id']}" in text, text
        assert other["id"] not in text and f"pid {other['failures'][0]['pid']}," not in text, text
        [stack] = shown(browser, ":target .stack")
        assert case["name"] in stack and f"pid {case['failures'][0]['pid']}," in stack, stack
        top = browser.execute_script("return document.querySelector(':target').getBoundingClientRect().top / innerHeight")
        assert 0 <= top < 1, top


def counts_and_sections_follow_the_filter(browser, cases):
    narrow, wide = segfaults(cases, "32"), segfaults(cases, "64")
    count = len(narrow) + len(wide)
    headings = shown(browser, "h2")
    choose(browser, "bits", "bits: 32")
    find(browser, "#words").send_keys("sigsegv")
    assert shown(browser, "output") == [f"{len(narrow)} of {len(cases)} cases"]
    assert shown(browser, "[data-count]") == [f"{len(narrow)} of {count} cases"] * 2
    assert not shown(browser, ".whole-run")
    [stack] = shown(browser, ".stack")
    assert narrow[0][1]["name"] in stack, stack
    left = ["Changes", "Matrix", "Findings", "Trends", "Hosts"]
    assert [heading.split()[0] for heading in shown(browser, "h2")] == left == shown(browser, "nav a")

    find(browser, "button").click()
    assert shown(browser, "h2") == headings and f"{count} cases" in shown(browser, "[data-count]")
    choose(browser, "verdict", "skipped")
    choose(browser, "bits", "bits: 32")
    skips = [case for case in cases if case["verdict"] == "skipped" and case["params"]["bits"] == "32"]
    open_everything(browser)
    assert sorted(shown(browser, "#not-proved div[data-cases]")) == sorted(
        f"{case['scenario']}: {case['name']}" for case in skips
    )
    assert shown(browser, "nav a") == ["Matrix", "Not proved", "Hosts"]


def a_faded_cell_leads_nowhere(browser, cases):
    choose(browser, "bits", "bits: 32")
    faded = cell(browser, segfaults(cases, "64")[0][0])
    ActionChains(browser, duration=0).click(faded).perform()
    browser.execute_script("arguments[0].focus()", faded)
    assert "#" not in browser.current_url and browser.switch_to.active_element != faded
    find(browser, "button").click()
    ActionChains(browser, duration=0).click(faded).perform()
    assert "#case-" in browser.current_url


def clear_keeps_the_keyboard_in_the_form(browser, _):
    choose(browser, "verdict", "passed")
    find(browser, "button").send_keys(Keys.ENTER)
    assert not shown(browser, "button") and browser.switch_to.active_element == find(browser, "#words")


def changes_are_grouped_by_bug_and_new_findings_come_first(browser, cases):
    bugs = collections.Counter(case["signature"] for case in cases if case["scenario"] == "ring" and case["signature"])
    rows = [row for row in shown(browser, "#changes tbody tr") if "new failure" in row]
    assert len(bugs) == 2 and [row.split()[-2] for row in rows] == [str(count) for count in bugs.values()], rows
    assert shown(browser, "#changes tbody tr")[:2] == rows

    # The old bug is the first in the plan, and a crash, which would otherwise come before a plain failure.
    findings = shown(browser, "article")
    assert [text.split()[0] == "new" for text in findings] == [True, True, False], findings
    assert "SIGABRT" in findings[2] and "in the base too" in findings[2]


def every_skip_has_a_remedy(browser, _):
    [reasons] = shown(browser, "#not-proved")
    assert "(load its kernel module)" in reasons and "(install UCX's knem module)" in reasons, reasons
    skips = shown(browser, "#not-proved tr:has(.skipped) td:nth-child(2)")
    needs = [need for text in skips for need in text.split("; ")]
    assert len(needs) > 3 and all(need.endswith(")") for need in needs), needs


def latencies(browser, cases):
    """The sizes and values of the first chart's first curve."""
    case = cases[int(find(browser, "figure g[data-cases]").get_attribute("data-cases"))]
    points = [point for point in case["measurements"] if point["metric"] == "latency" and point["size"]]
    return [(point["size"], point["value"]) for point in points]


def assert_reads(text, size, value):
    found = re.search(r"(\d+)\sB\s.*?([\d.]+)\sµs", text, re.DOTALL)
    assert found and int(found[1]) == size and abs(float(found[2]) / value - 1) < 0.01, (text, size, value)


def a_chart_is_read_by_keyboard_and_by_touch(browser, cases):
    points, chart = latencies(browser, cases), find(browser, "figure > svg")
    browser.execute_script("arguments[0].focus()", find(browser, "figure summary"))
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
    for key, index in [(Keys.ARROW_RIGHT, 1), (Keys.END, -1), (Keys.ARROW_LEFT, -2)]:
        ActionChains(browser).send_keys(key).perform()
        assert_reads(find(browser, ".readout").text, *points[index])

    box = browser.execute_script(
        "arguments[0].scrollIntoView({block: 'center'}); return arguments[0].getBoundingClientRect()", chart
    )
    for kind, touches in [("touchStart", [{"x": box["left"] + 5, "y": box["top"] + 50}]), ("touchEnd", [])]:
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    assert_reads(find(browser, ".readout").text, *points[0])


def a_charts_values_are_a_table(browser, cases):
    find(browser, ".values summary").send_keys(Keys.ENTER)
    for row, point in zip(shown(browser, ".values tbody tr"), latencies(browser, cases), strict=True):
        assert_reads(row, *point)
    find(browser, "#timings summary").send_keys(Keys.ENTER)
    assert re.search(r"run 2: [\d.]+\sµs", shown(browser, "#timings details")[0])


def no_backtick_shows(browser, cases):
    assert any("`ring ok`" in case["reason"] for case in cases)
    open_everything(browser)
    assert "ring ok" in shown(browser, "h3 code") and "ring ok" in shown(browser, "#changes code")
    text = browser.execute_script(
        """document.querySelectorAll("pre, code").forEach(it => it.remove());
        return document.body.innerText + [...document.querySelectorAll("[title]")].map(it => it.title)"""
    )
    assert "`" not in text, [line for line in text.splitlines() if "`" in line]


def the_header_and_the_trends_count_alike(browser, _):
    def counts(selector):
        return re.findall(r"(\d+)\s(?:\W\s)?([a-z]+)", shown(browser, selector)[0])

    in_header = counts(".tally")
    assert "unproven" in [word for _, word in in_header], in_header
    assert counts("#runs tbody tr:last-child td:last-child") == in_header


def nothing_is_clipped_on_a_narrow_screen(browser, _):
    toggle = find(browser, ".install summary")
    assert toggle.text.startswith("Configure line")
    open_everything(browser)
    for width in [1280, 500, 380]:
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        clipped = browser.execute_script(
            """return [...document.querySelectorAll("html, section, article, .wide, .files, .facts")]
                .filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.outerHTML.slice(0, 200))"""
        )
        assert clipped == [], (width, clipped)
        configure = find(browser, ".install td")
        assert "--prefix" in configure.text and configure.rect["width"] > 0.7 * width, (width, configure.rect)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


main(*sys.argv[1:])
