"""The pages, in a real browser."""

import io

import pandas as pd
import pytest

NAMES = {"sim-1": "<b>x</b>", "sim-2": "=1+1", "sim-3": "</script><img src=x onerror=alert(1)>"}


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)

    def open_page(path):
        page.goto(path.as_uri())
        page.wait_for_selector(".updatemenu-header")
        return page

    yield open_page
    page.close()
    assert trouble == []


def test_the_fleet_report_draws_offline_and_says_simulated(visit, demo_project):
    page = visit(demo_project / "data/08_reporting/report.html")
    assert "DEMO (simulated)" in page.inner_text("#fleets") and "best fixed age" in page.inner_text("body")
    assert page.locator(".js-plotly-plot").count() == 2 and page.locator(".barlayer .point").count() == 5


def test_unit_names_stay_text_in_the_plan_and_its_page(visit, shell, model_folder, in_service, tmp_path):
    units = in_service[in_service["unit"].isin(NAMES)].replace({"unit": NAMES})
    units.drop(columns="rul").to_csv(tmp_path / "units.csv", index=False)
    terms = ("--lead-time", 20, "--failure-cost", 10, "--report")
    printed = pd.read_csv(io.StringIO(shell("deq-rul", "plan", model_folder, "units.csv", *terms, cwd=tmp_path).stdout))
    assert "'=1+1" in printed["unit"].tolist()
    page, order = visit(tmp_path / "plan.html"), printed["unit"].str.removeprefix("'").tolist()
    assert page.locator("#plan td:first-child").all_inner_texts() == order
    page.click(".updatemenu-header")
    menu = page.locator(".updatemenu-dropdown-button")
    assert menu.all_text_contents() == [f"unit {name}" for name in order]
    menu.last.click()
    shown = page.evaluate("document.querySelector('.js-plotly-plot').data[2].y.at(-1)")
    assert shown == pytest.approx(printed["rul"].iloc[-1], abs=0.01)
