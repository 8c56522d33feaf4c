"""Real Chromium, for the tests of pages."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import program


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome", package="chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)
