"""The way from a task's page in Airflow's own UI to its report, in Chromium."""

from urllib.parse import quote, urljoin

from tests.airflow.deployment import deployment
from tests.monitors import day, write_config, write_day, write_days
from tests.outputs.browser import chromium
from tests.servers import ROOT


def test_a_reader_signs_in_and_follows_the_tasks_button_to_a_working_report(tmp_path):
    write_days(tmp_path / "data", range(3))
    write_day(tmp_path / "data", day(3), shift=2)
    settings = {"data": tmp_path / "data", "history": tmp_path / "history", "schedule": {"assets": ["unused"]}}
    write_config(tmp_path / "monitors/shop.yml", **settings)

    with deployment(tmp_path, [ROOT / "dags"]) as airflow, chromium() as browser:
        airflow.unpause("driftmon_shop")
        run = airflow.trigger("driftmon_shop", at=f"{day(4):%F}").finish()
        context, problems = browser.new_context(), []
        context.set_default_timeout(90_000)
        context.route(lambda url: not url.startswith(f"{airflow.url}/"), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{airflow.url}/auth/login")
        page.locator("[name=username]").fill("reader")
        page.locator("[name=password]").fill("reader")
        page.locator("[type=submit]").click()
        page.wait_for_url(lambda url: "/auth/" not in url)
        page.goto(f"{airflow.url}/dags/driftmon_shop/runs/{quote(run.id, safe='')}/tasks/check/details")
        link = page.get_by_role("link", name="Drift report").get_attribute("href")

        report = context.new_page()  # before it loads, which a tab that a click opens would not wait for
        report.on("console", problems.append)  # where the browser says what the page's security policy blocked
        report.goto(urljoin(page.url, link))
        assert problems == []  # now, since the policy also blocks the listeners that Playwright adds for a click
        assert "Monday 2024-03-04" in report.inner_text("header")
        assert "price" in report.locator(".incidents .lead").first.inner_text()
        report.get_by_role("link", name="distribution").first.click()
        card = report.locator(".card:target")
        assert card.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True, True]
        card.get_by_role("link", name="Back to the incident").click()
        assert "price" in report.inner_text(".incidents > :target")
