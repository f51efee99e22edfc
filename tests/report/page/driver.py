"""Reads and operates index.html as a person would."""

from urllib.parse import urlencode

from selenium.webdriver import ActionChains

from tests.report.browsers import DESKTOP
from tests.support import wait_until


class Page:
    """A report, open in the browser."""

    def __init__(self, browser, url, size=DESKTOP):
        self.browser = browser
        browser.visit(url, size)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        """The first line of each."""
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText.split('\\n')[0])"
        return self.browser.execute_script(script, selector)

    def link(self, text):
        return self.browser.find_element("partial link text", text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def search(self, text):
        self.one("[name=text]").send_keys(text)

    @property
    def names(self):
        return self.texts("tbody th")

    @property
    def focused(self):
        return self.browser.switch_to.active_element

    @property
    def blocks(self):
        """For each table, the whole text of its headings."""
        script = """
            const tables = [...document.querySelectorAll("table")];
            return tables.map((table) => [...table.rows[0].cells].map((heading) => heading.textContent));
        """
        return self.browser.execute_script(script)

    @property
    def place(self):
        """The name of the row that has the focus, and the heading of its column."""
        script = """
            const entry = document.activeElement.closest("td, th");
            const heading = entry.closest("table").rows[0].cells[entry.cellIndex];
            return [entry.parentElement.cells[0].innerText.split("\\n")[0], heading.textContent];
        """
        return tuple(self.browser.execute_script(script))

    @property
    def address(self):
        return self.browser.current_url.partition("#")[2]

    def cell(self, scenario, column):
        return self.one(f'td a[href="#{urlencode({"scenario": scenario, "column": column})}"]')

    def fold(self, text):
        """The first fold whose name starts with this text."""
        return self.browser.find_element("xpath", f"//th/button[starts-with(., '{text}')]")

    def focus(self, element):
        self.browser.execute_script("arguments[0].focus()", element)

    def opened(self):
        return wait_until(lambda: self.one("dialog").text)

    def wait_until_closed(self):
        wait_until(lambda: not self.one("dialog").text and "scenario=" not in self.browser.current_url)

    def is_in_sight(self, element):
        """Whether two opposite corners of it are on the screen, with nothing over them."""
        script = """
            const box = arguments[0].getBoundingClientRect();
            const corners = [[box.left + 3, box.top + 3], [box.right - 3, box.bottom - 3]];
            return corners.every(([x, y]) => arguments[0].contains(document.elementFromPoint(x, y)));
        """
        return self.browser.execute_script(script, element)

    def overflows(self, selector):
        element = self.one(selector)
        return element.get_property("scrollWidth") > element.get_property("clientWidth")
