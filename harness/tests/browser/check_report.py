"""check_report.py content|hostile FOLDER: checks report.html in Chromium against run.json."""

import json
import pathlib
import sys

from selenium.webdriver.support.select import Select
from session import JENKINS_POLICY, chromium, serving, shown

FAILURES = ["crashed", "hung", "failed", "regressed"]


def main(mode, folder):
    run = json.loads(pathlib.Path(folder, "run.json").read_text())
    with chromium() as browser, serving(folder) as plain, serving(folder, JENKINS_POLICY) as strict:
        open_alone(browser, plain)
        if mode == "hostile":
            check_text_is_inert(browser, plain)
        else:
            check_content(browser, run)
            check_links_lead_to_files(browser, plain, folder)
            check_filters(browser, run["cases"])
            check_dark_and_narrow(browser)
        assert browser.get_log("browser") == []

        if mode == "content":
            open_alone(browser, strict)
            assert style(browser, "nav", "position") == "static", "the policy did not block the styles"
            assert not shown(browser, "input, select, button"), "dead controls"
            check_content(browser, run)


def open_alone(browser, base):
    browser.get_log("performance")
    browser.get(base + "report.html")
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = [request["request"]["url"] for request in sent if request["documentURL"].startswith(base)]
    assert [url for url in urls if url != "data:,"] == [base + "report.html"], urls


def style(browser, selector, name):
    return browser.find_element("css selector", selector).value_of_css_property(name)


def check_content(browser, run):
    cases = run["cases"]
    assert "Failed" in shown(browser, "h1")[0]
    cells = [cell.split()[-1] for cell in shown(browser, ".grid a")]
    assert sorted(cells) == sorted(case["verdict"] for case in cases), cells

    findings = "\n".join(shown(browser, "article"))
    for case in cases:
        if case["verdict"] in FAILURES:
            assert case["name"] in findings, case["name"]
        if case["verdict"] == "skipped":
            assert case["reason"] in shown(browser, "#not-proved")[0]
        for failure in case["failures"]:
            for fact in ["signature", "source_line", "culprit_function"]:
                assert failure[fact] in findings, fact
    assert run["patterns"][0]["text"] in findings
    assert run["comparison"]["changes"][0]["text"] in shown(browser, "#changes")[0]

    measured = [case for case in cases if case["measurements"]]
    assert len(shown(browser, "figure g[data-cases]")) == len(measured) > 0
    assert style(browser, "figure polyline", "stroke") != "none"
    assert len(shown(browser, "#runs tbody tr")) == 2
    assert "broke in this run" in shown(browser, "#histories")[0]
    assert len(shown(browser, "#timings svg")) == len(measured)
    assert run["hosts"][0]["kernel"] in shown(browser, "#hosts")[0]


def links(browser):
    return browser.execute_script("return [...document.links].map(link => link.href)")


def check_links_lead_to_files(browser, base, folder):
    targets = [link.removeprefix(base).partition("#") for link in links(browser)]
    assert any(path.endswith("/stacks.txt") for path, _, _ in targets)
    for path, _, anchor in set(targets):
        assert pathlib.Path(folder, path).is_file(), path
        assert not anchor or browser.find_elements("id", anchor), anchor


def check_filters(browser, cases):
    def expect(wanted):
        left = [case for case in cases if wanted(case)]
        assert len(left) < len(cases)
        assert shown(browser, "output") == [f"{len(left)} of {len(cases)} cases"]
        assert len(shown(browser, ".grid a")) == len(left)
        assert bool(shown(browser, "article")) == any(case["verdict"] in FAILURES for case in left)
        assert bool(shown(browser, "figure")) == any(case["measurements"] for case in left)
        browser.find_element("css selector", "button").click()
        assert len(shown(browser, ".grid a")) == len(cases)

    def choose(menu, text):
        Select(browser.find_element("css selector", f"[aria-label={menu}]")).select_by_visible_text(text)

    choose("verdict", "any failure")
    expect(lambda case: case["verdict"] in FAILURES)
    choose("transport", "transport: sm")
    choose("verdict", "passed")
    expect(lambda case: case["params"].get("transport") == "sm" and case["verdict"] == "passed")
    for words, wanted in [
        ("sigsegv RING", lambda case: "SIGSEGV" in case["reason"]),
        ("transport=knem", lambda case: case["params"].get("transport") == "knem"),
        ("nowhere-to-be-found", lambda case: False),
    ]:
        browser.find_element("id", "words").send_keys(words)
        expect(wanted)


def check_dark_and_narrow(browser):
    light = style(browser, "body", "background-color")
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    assert style(browser, "body", "background-color") != light

    phone = {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 400
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def check_text_is_inert(browser, base):
    """Every string in the journal tries to make an x-injected element and an x-injected attribute."""
    assert not browser.find_elements("css selector", "x-injected, [x-injected], img")
    assert len(browser.find_elements("css selector", "script, style")) == 2
    sections = shown(browser, "header, section")
    assert len(sections) == 8 and all("<x-injected>" in text for text in sections), sections
    assert shown(browser, "figure g[data-cases] polyline[stroke-dasharray]"), "no baseline is drawn"
    for link in links(browser):
        assert link.startswith(base) and "outside" not in link, link
    browser.find_element("id", "words").send_keys("<x-injected>")
    assert shown(browser, ".grid a") and shown(browser, "output")


main(*sys.argv[1:])
