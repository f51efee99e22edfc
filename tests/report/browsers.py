"""Headless Chromium and Firefox, as Selenium drivers that also have the few controls which differ between them.

Selenium is given the path of each browser and driver, so it downloads nothing.
"""

import os
import shutil

from selenium import webdriver

from tests.support import need

DESKTOP, PHONE = (1280, 800), (390, 760)

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# The driver itself turns off updates and telemetry. These turn off the rest of Firefox's own traffic.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


class Chromium(webdriver.Chrome):
    def __init__(self):
        need("chromium", "chromedriver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.arguments.extend(CHROMIUM_FLAGS)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options, webdriver.ChromeService(shutil.which("chromedriver")))

    def visit(self, url, size=DESKTOP):
        """Loads the page afresh on a screen of this size. One step back from it is about:blank."""
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": size == PHONE}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.get("about:blank")
        self.get(url)

    def prefer_colours(self, scheme):
        """Makes the browser prefer "light" or "dark" pages."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def take_errors(self):
        """Returns the errors that pages have had since the last call."""
        return [entry["message"] for entry in self.get_log("browser")]


class Firefox(webdriver.Firefox):
    def __init__(self):
        program = "firefox-esr" if shutil.which("firefox-esr") else "firefox"
        need(program, "geckodriver")
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which(program)
        options.add_argument("-headless")
        options.preferences.update(FIREFOX_PREFERENCES)
        options.enable_bidi = True  # Only this protocol sets the screen's size and reports a script's errors.
        # A running Firefox changes its colour scheme only through a preference, which takes this flag.
        service = webdriver.FirefoxService(shutil.which("geckodriver"), service_args=["--allow-system-access"])
        super().__init__(options, service)
        self._errors = []
        self.script.add_javascript_error_handler(lambda entry: self._errors.append(entry.text))

    def visit(self, url, size=DESKTOP):
        screen = {"width": size[0], "height": size[1]}
        self.browsing_context.set_viewport(context=self.current_window_handle, viewport=screen)
        self.get("about:blank")
        self.get(url)

    def prefer_colours(self, scheme):
        script = "Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])"
        with self.context(self.CONTEXT_CHROME):
            self.execute_script(script, {"dark": 0, "light": 1}[scheme])

    def take_errors(self):
        errors, self._errors = self._errors, []
        return errors


BROWSERS = {"chromium": Chromium, "firefox": Firefox}
