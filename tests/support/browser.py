"""Real browsers: Chromium through Playwright, and Firefox, for Back and reload, through Marionette."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from snellen.app.locks import locked
from tests.support.servers import Daemon, environment, free_ports, wait_until


def _installed(package, *other_names):
    """The machine's. Failing that, Debian's if this is root's machine."""
    names = (package, *other_names)
    with locked(Path(tempfile.gettempdir()) / "snellen-browser.lock"):  # another worker may be installing one
        if not any(map(shutil.which, names)):
            subprocess.run(
                f"apt-get update -qq; apt-get install -y -qq {package}", shell=True, capture_output=True
            )
    return next(filter(None, map(shutil.which, names)), None)


def _chromium():
    """The headless shell is the same engine without the windows, which would take most of the CPU."""
    if found := _installed("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"):
        return found
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return None


def launch(playwright):
    """With the back/forward cache, which people's browsers have and Playwright would turn off."""
    return playwright.chromium.launch(
        executable_path=_chromium(),
        args=["--disable-background-networking", "--enable-bfcache"],
        ignore_default_args=["--disable-back-forward-cache"],
    )


class Firefox:
    """One tab. Playwright drives only its own build of Firefox, so this speaks to the stock one."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self._ask("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def _ask(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result if isinstance(result, list) else result.get("value")

    def _find(self, selector):
        found = wait_until(
            lambda: self._ask("FindElements", using="css selector", value=selector), selector, 15
        )
        (element,) = found[0].values()
        return element

    def goto(self, url):
        self._ask("Navigate", url=url)

    def reload(self):
        self._ask("Refresh")

    def evaluate(self, expression):
        return self._ask("ExecuteScript", script=f"return {expression}", args=[])

    def wait_for_selector(self, selector, state="attached"):
        self._find(selector)

    def click(self, selector):
        self._ask("ElementClick", id=self._find(selector))

    def fill(self, selector, text):
        self._ask("ElementClear", id=self._find(selector))
        self._ask("ElementSendKeys", id=self._find(selector), text=text)


@contextmanager
def firefox(folder):
    program = _installed("firefox-esr", "firefox")
    assert program, "These tests need Firefox."
    (port,) = free_ports(1)
    settings = {"marionette.port": port, "network.dns.disabled": True, "network.proxy.type": 0}
    (folder / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in settings.items())
    )
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", str(folder)]
    process = Daemon(command, environment() | {"HOME": str(folder)}, folder / "log")
    try:
        process.wait_for_port(port)
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            yield Firefox(connection.makefile("rwb"))
    finally:
        process.kill()
