"""Reads the sign-off of the test that has a new, a fixed and an inherited failure, as a packager would."""

import sys

from selenium.webdriver.common.by import By
from session import JENKINS_POLICY, chromium, serving, shown


def text(browser, selector):
    return " ".join(" ".join(shown(browser, selector)).split())


def check_sections(browser):
    header = text(browser, "header")
    assert "No-go" in header and header.count("mpich 4.") == 2, header
    assert header.index("(candidate)") < header.index("(released)"), header
    sections = [section.get_attribute("id") for section in browser.find_elements(By.TAG_NAME, "section")]
    assert sections == ["new", "fixed", "inherited", "abi", "coverage", "speed", "builds"], sections
    bugs = [("new", "'<b>new'", "passed"), ("fixed", "old", "failed"), ("inherited", "shared", "failed too")]
    for section, mode, before in bugs:
        [case] = shown(browser, f"#{section} li")
        assert f"mode={mode} " in case and f"the last release {before}" in case, case
    assert "none was lost" in text(browser, "#abi")
    assert "no slower" in text(browser, "#speed") and "times the latency" in text(browser, "#speed")
    assert shown(browser, "#cells thead th") == ["Combination", "amd64", "s390x"]
    states = [mark.split()[-1] for mark in shown(browser, "#cells .mark")]
    assert states == ["covered", "excepted", "covered", "missing"], states


def check_links(browser, address):
    links = [("#cells a", "measure latency"), ("#speed a[href$=curves]", "times the baseline's latency")]
    for selector, words in links:
        browser.get(address)
        browser.find_element(By.CSS_SELECTOR, selector).click()
        assert words in text(browser, "body"), selector
    # The benchmark's injected clock puts its ratio far beyond the panel.
    assert browser.find_elements(By.CSS_SELECTOR, "#curves .clipped") and "clipped" in text(browser, "#curves")


def main(folder):
    with chromium() as browser:
        for policy in [JENKINS_POLICY, None]:
            with serving(folder, policy) as top:
                address = top + "signoffs/latest/signoff.html"
                browser.get(address)
                check_sections(browser)
                if not policy:
                    browser.set_window_size(380, 800)
                    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
                    check_links(browser, address)


main(sys.argv[1])
