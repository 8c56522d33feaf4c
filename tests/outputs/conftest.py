import pytest

from tests.outputs.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a page from disk, offline. The test fails on any request, dialog, error or console message."""
    context, problems, file = browser.new_context(offline=True, has_touch=True), [], tmp_path / "page.html"

    def opened(html, width=1200):
        file.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, problems.append)
        page.on("request", lambda request: request.url == file.as_uri() or problems.append(request))
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, [onerror]").count() == 0
        return page

    yield opened
    context.close()
    assert problems == []
