"""Headless Chromium, and a server on loopback that gives it a run's folder."""

import contextlib
import functools
import http.server
import os
import shutil
import threading

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

JENKINS_POLICY = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"


class Handler(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder, policy=None):
    """Gives the address of the folder, with its last slash."""
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.policy = policy
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def chromium():
    """It can resolve no name, and logs its console and its requests."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in [
        "--headless",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1000",
    ]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.ignore_local_proxy_environment_variables()
    return webdriver.Chrome(service=Service(program("chromedriver")), options=options)


def shown(browser, selector):
    """The text of each such element that takes up room and is neither faded nor behind a closed toggle."""
    return browser.execute_script(
        """return [...document.querySelectorAll(arguments[0])]
            .filter(it => it.checkVisibility() && it.getBoundingClientRect().width > 0)
            .filter(it => getComputedStyle(it).opacity == 1)
            .map(it => it.innerText ?? "")""",
        selector,
    )


def program(name):
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"there is no {name}; run lab/install")
    return path
