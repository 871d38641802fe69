"""A user in headless Chromium, whose requests are recorded."""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import Error, Page, Response, sync_playwright
from server import HOST
from traffic import Traffic

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
    "--no-proxy-server",
    # Playwright's routes do not see preconnects and redirects.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]
OTHER_HOSTS = re.compile(rf"^(?!http://{re.escape(HOST)}:\d+/)")
SCRIPTS_AND_STYLES = re.compile(r"\.(js|css|woff2?)(\?|$)|/load-(scripts|styles)\.php")


def link_kind(url: str) -> str:
    """What links to the same sort of page have in common."""
    parts = urlsplit(url)
    path = re.sub(r"[0-9a-f]{40}|\d+", "0", parts.path)
    return f"{path}?{sorted(name for name, _ in parse_qsl(parts.query))}"


class User:
    def __init__(self, page: Page, origin: str) -> None:
        self.page = page
        self.origin = origin

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Skips a step that fails, since pages change from one release to the next."""
        try:
            yield
        except Error as error:
            print(f"skipped {what}: {error.message[:200]!r}", file=sys.stderr)

    def visit(self, path: str, linger_ms: int = 0) -> None:
        self.page.goto(self.origin + path, timeout=60_000)
        self.page.wait_for_timeout(linger_ms)

    def submit(self, path: str, fields: dict[str, str], button: str | None = None) -> None:
        """Fills in fields by name, then clicks the button, or presses Enter in the last field."""
        with self.attempt(f"the form at {path}"):
            self.visit(path)
            for name, value in fields.items():
                self.page.locator(f'[name="{name}"]:visible').first.fill(value)
            with self.page.expect_navigation(timeout=20_000):
                if button:
                    self.page.locator(f"{button} >> visible=true").first.click()
                else:
                    self.page.keyboard.press("Enter")

    @contextmanager
    def without_scripts(self) -> Iterator[None]:
        """Loads pages several times faster: with a route set, Chromium caches nothing."""
        self.page.route(SCRIPTS_AND_STYLES, lambda route: route.abort())
        try:
            yield
        finally:
            self.page.unroute(SCRIPTS_AND_STYLES)

    def crawl(self, starts: list[str], pages: int, avoid: str) -> None:
        """Follows links within the origin, taking first the kinds of link followed least."""
        waiting = {self.origin + path: link_kind(path) for path in starts}
        seen = set(waiting)
        followed: Counter[str] = Counter()
        while waiting and followed.total() < pages:
            url = min(waiting, key=lambda link: followed[waiting[link]])
            followed[waiting.pop(url)] += 1
            with self.attempt(url):
                self.page.goto(url, referer=self.page.url, timeout=20_000)
                links = self.page.evaluate("[...document.links].map(a => a.href.split('#')[0])")
                for link in links:
                    is_new = link.startswith(f"{self.origin}/") and link not in seen
                    if is_new and not re.search(avoid, link):
                        seen.add(link)
                        waiting[link] = link_kind(link)


@contextmanager
def browse(origin: str, traffic: Traffic) -> Iterator[User]:
    def keep(response: Response) -> None:
        request = response.request
        body = request.post_data_buffer or b""
        if request.url.startswith(origin) and not traffic.has(request.method, request.url, body):
            # The page may close before Chromium reports the headers that it sent.
            with suppress(Error):
                traffic.add(request.method, request.url, body, request.all_headers())

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        context = chromium.new_context(
            service_workers="block", accept_downloads=False, reduced_motion="reduce", locale="en-US"
        )
        context.set_default_timeout(8_000)
        context.route(OTHER_HOSTS, lambda route: route.abort())
        context.on("response", keep)
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        yield User(page, origin)
        chromium.close()
