"""time_report.py FOLDER CASES: milliseconds until report.html is drawn, and until a filter is."""

import sys
import time

from session import JENKINS_POLICY, chromium, serving

FILTER = """
    const [done, start, words] = [arguments[0], performance.now(), document.getElementById("words")];
    words.value = "crashed";
    words.dispatchEvent(new Event("input", {bubbles: true}));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""


def time_opening(browser, base, cases):
    browser.get("about:blank")
    start = time.monotonic()
    browser.get(base + "report.html")
    # A screenshot waits for the page to be drawn, also where no script may run.
    browser.get_screenshot_as_png()
    elapsed = time.monotonic() - start
    drawn = browser.execute_script("return document.querySelectorAll('.grid a').length")
    assert drawn >= min(cases, 10_000), f"the grid has only {drawn} cases"
    return 1000 * elapsed


def main(folder, cases):
    with chromium() as browser, serving(folder) as plain, serving(folder, JENKINS_POLICY) as strict:
        print("open_under_policy", time_opening(browser, strict, int(cases)))
        print("open", time_opening(browser, plain, int(cases)))
        print("filter", browser.execute_async_script(FILTER))
        assert browser.find_element("css selector", "output").text.endswith(f" of {cases} cases")


main(*sys.argv[1:])
