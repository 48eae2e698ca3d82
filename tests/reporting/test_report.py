"""The pages, in a real browser."""

import io
import shutil
import subprocess

import pandas as pd
import pytest

from deq_rul.fleet.simulator import simulate
from deq_rul.reporting.plan_report import write_plan_report

NAMES = {"sim-1": "<b>x</b>", "sim-2": "=1+1", "sim-3": "</script><img src=x onerror=alert(1)>", "sim-4": "A&B"}
TERMS = {"lead_time": 20, "failure_cost": 10, "capacity": 3, "period": 10}
PHONE = {"width": 390, "height": 800}
LAST_RUL = "document.querySelector('.life').data[2].y.at(-1)"


@pytest.fixture
def visit(browser):
    page = browser.new_page()
    trouble = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)

    def open_page(path, viewport=None):
        if viewport:
            page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        page.wait_for_selector(".life .main-svg")
        return page

    yield open_page
    page.close()
    assert trouble == []


@pytest.fixture
def report(demo_project):
    return demo_project / "data/08_reporting/report.html"


def write_plan(path, predictor, units, **terms):
    lives = predictor.present_lives(units)
    plan = predictor.plan(lives, **terms)
    write_plan_report(path, predictor, lives, plan, source="week 19.csv", **terms)
    return plan


@pytest.fixture(scope="module")
def plan_page(predictor, tmp_path_factory):
    """Sixty units, of which two cannot be assessed and one has a very long name."""
    units = simulate(60, seed=5, in_service=True).replace({"unit": {"sim-9": "pump_" * 20}})
    units.loc[units["unit"].isin(["sim-1", "sim-2"]), "load"] = 500
    path = tmp_path_factory.mktemp("plan") / "plan.html"
    write_plan(path, predictor, units, **TERMS)
    return path


def printed_pages(page, path):
    if shutil.which("pdftotext") is None:
        pytest.skip("needs pdftotext on PATH")
    page.pdf(path=path, format="A4")
    return subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, text=True).stdout.split("\f")[:-1]


def test_the_report_shows_the_estimators_the_worst_units_and_a_verdict_on_coverage(visit, report):
    page = visit(report)
    assert "DEMO (simulated)" in page.inner_text("#fleets") and "target 95%" in page.inner_text("#fleets")
    assert page.locator(".estimators tbody th").all_inner_texts()[:2] == ["network", "law"]
    assert "best fixed age" in page.inner_text("body") and "The sensors add to" in page.inner_text("body")
    errors = [abs(float(text)) for text in page.locator(".units td[data-heading=Error]").all_inner_texts()]
    assert errors == sorted(errors, reverse=True) and errors[0] > errors[-1]
    assert page.locator(".js-plotly-plot").count() == 3 and page.locator(".barlayer .point").count() == 5


def test_the_plan_says_what_it_could_not_assess_and_what_it_rests_on(visit, plan_page):
    page = visit(plan_page)
    assert "of the 58 units assessed" in page.inner_text("#headline")
    assert "2 of 60 could not be assessed" in page.inner_text("#headline")
    for words in ("week 19.csv", "Horizon: 120", "What does not fit", "Failures to expect", "Drift."):
        assert words in page.inner_text("body")


def test_no_page_scrolls_sideways_on_a_phone(visit, plan_page, report):
    for path in (plan_page, report):
        page = visit(path, PHONE)
        page.locator(".dt-search input").first.fill("pump_" if path == plan_page else "sim")
        page.locator(".units tbody tr[data-unit]").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_every_printed_page_has_headings_and_every_unit_is_printed(visit, plan_page, report, tmp_path):
    pages = printed_pages(visit(plan_page), tmp_path / "plan.pdf")
    assert all("Maintenance plan: DEMO" in text and "page" in text for text in pages)
    with_rows = [text for text in pages if text.count("RUL taken off by") > 2]
    assert len(with_rows) > 1 and all("Action" in text and "Missing" in text for text in with_rows)
    assert all(f"sim-{number} " in "".join(with_rows) for number in range(10, 61)) and "▲" in with_rows[0]
    assert all("how well the models do" in text for text in printed_pages(visit(report), tmp_path / "report.pdf"))


def test_any_of_2000_units_can_be_found_by_name_and_shown(visit, predictor, tmp_path):
    units = simulate(2000, seed=6, in_service=True).groupby("unit").head(25)
    plan = write_plan(tmp_path / "plan.html", predictor, units, lead_time=20, failure_cost=10).set_index("unit")
    page = visit(tmp_path / "plan.html")
    for unit in plan.index[[0, 999, 1999]]:
        page.fill(".dt-search input", unit)
        page.locator("#plan tbody tr", has=page.get_by_text(unit, exact=True)).press("Enter")
        assert page.inner_text(".unit h3") == f"Unit {unit}"
        assert page.evaluate(LAST_RUL) == pytest.approx(plan["rul"][unit], abs=0.2)


def test_a_heading_sorts_and_a_new_unit_starts_unzoomed(visit, plan_page):
    page = visit(plan_page)
    page.evaluate("Plotly.relayout(document.querySelector('.life'), {'xaxis.range': [1, 2]})")
    page.click("#plan thead >> text=RUL")
    page.wait_for_selector("#plan .dt-ordering-asc")
    cells = page.locator("#plan td[data-heading^=RUL]").all_inner_texts()
    ruls = [float(text.split()[0]) for text in cells if text != "unknown"]
    assert len(ruls) == 10 and ruls == sorted(ruls)
    page.locator("#plan tbody tr").last.click()
    assert page.evaluate("document.querySelector('.life').layout.xaxis.range[1]") > 50


def test_unit_names_stay_text_in_the_plan_and_its_page(visit, shell, model_folder, in_service, tmp_path):
    units = in_service[in_service["unit"].isin(NAMES)].replace({"unit": NAMES})
    units.drop(columns="rul").to_csv(tmp_path / "units.csv", index=False)
    terms = ("--lead-time", 20, "--failure-cost", 10, "--report")
    printed = pd.read_csv(io.StringIO(shell("deq-rul", "plan", model_folder, "units.csv", *terms, cwd=tmp_path).stdout))
    assert "'=1+1" in printed["unit"].tolist()
    page = visit(tmp_path / "plan.html")
    order = printed["unit"].str.removeprefix("'").tolist()
    assert page.locator("#plan tbody th").all_inner_texts() == order
    for name, rul in zip(order, printed["rul"], strict=True):
        page.fill(".dt-search input", name)
        page.locator("#plan tbody tr", has=page.get_by_text(name, exact=True)).click()
        assert page.inner_text(".unit h3") == f"Unit {name}"
        assert page.evaluate(LAST_RUL) == pytest.approx(rul, abs=0.2)
