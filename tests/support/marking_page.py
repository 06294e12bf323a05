"""A page object that operates the marking pages as a marker does."""

MARKER_NAME = "Grace"
IDLE_SELECTOR = 'body:not([aria-busy="true"], :has([data-deferred-key]))'


class MarkingPage:
    """Logs the Playwright `page` in to the server at `login_url`, as `marker_name` if given."""

    def __init__(self, page, login_url, marker_name=MARKER_NAME):
        self.page = page
        self.origin = login_url.partition("/?")[0]
        page.goto(f"{self.origin}/lipkit/none/start?token=t")  # even a 404 sets the login cookie
        if marker_name:
            cookie = {"name": "lipkit_marker", "value": marker_name, "url": self.origin}
            page.context.add_cookies([cookie])

    def visit_path(self, path):
        self.page.goto(self.origin + path)
        self.wait_until_idle()

    def wait_until_idle(self):
        """Wait until no request is in progress, and no shortcut is deferred."""
        self.page.wait_for_selector(IDLE_SELECTOR, state="attached")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait_until_idle()

    def press_navigation_key(self, key):
        """Press `key`, and wait for the page that it loads."""
        with self.page.expect_event("load"):
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def fill_field(self, shortcut_key, text):
        """Focus a field by pressing `shortcut_key`, and type `text` into it."""
        self.press_keys(shortcut_key)
        self.page.keyboard.type(text)

    def open_rubric_editor(self):
        """Open the editor, and return a locator of its rows: the items, and then the comments."""
        self.page.locator("[data-action=editRubric]:visible").click()
        self.page.wait_for_selector("#rubric-editor[open]")
        return self.page.locator("#rubric-editor li")

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.wait_until_idle()

    def get_text(self, selector):
        return self.page.locator(selector).inner_text()
