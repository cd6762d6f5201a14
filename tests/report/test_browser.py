"""report.html in headless Chromium."""

import json
import shutil

import pandas as pd
import pytest
from sklearn.metrics import recall_score

from tests.report.runs import create_gate_run, create_study_run, create_table_run, write_text_files

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.end_to_end, pytest.mark.skipif(CHROMIUM_PATH is None, reason="chromium is not on PATH")]

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
MARKUP = "</script></svg>\"'><img src=x onerror=alert(1)>{{7*7}}&amp;" + "w" * 60
RUN_FACTORIES = {
    "table": create_table_run,
    "study": create_study_run,
    "gate": create_gate_run,
    "markup": lambda: create_table_run(lambda name: name + MARKUP),
}
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    paths = {kind: tmp_path_factory.mktemp(kind) for kind in RUN_FACTORIES}
    for kind, create_run in RUN_FACTORIES.items():
        write_text_files(paths[kind], create_run())
    return paths


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    """One page for all tests, because opening one costs more than a test."""
    return browser.new_page()


@pytest.fixture
def open_report(shared_page, directories):
    """Return a function that loads a report. The test fails on any console message, error or other request."""
    page, problems = shared_page, []
    urls = {kind: (directory / "report.html").as_uri() for kind, directory in directories.items()}

    def record_problem(event):
        problems.append(event)

    def record_request(request):
        if request.url not in urls.values():
            problems.append(request)

    def load(kind):
        page.set_viewport_size(WIDE)
        page.emulate_media(media="screen", color_scheme="light")
        page.goto(urls[kind])
        return page

    listeners = {"console": record_problem, "pageerror": record_problem, "request": record_request}
    for name, listener in listeners.items():
        page.on(name, listener)
    yield load
    for name, listener in listeners.items():
        page.remove_listener(name, listener)
    assert problems == []


def read_statistics(page):
    step = page.locator(".slider-step:visible")
    return dict(zip(*(step.locator(tag).all_inner_texts() for tag in ("dt", ".statistic-value")), strict=True))


def read_first_column(section):
    return [text.split()[0] for text in section.locator("tbody tr:visible td:first-child").all_inner_texts()]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("table", "Use forest, and alert at a score of"),
        ("study", "Of the study's 2 headline claims"),
        ("gate", "Gate on quality FAILED against main"),
        ("markup", f"Use forest{MARKUP}, and alert"),
    ],
)
def test_page_starts_with_conclusion_and_fits_phone(kind, expected, open_report):
    page = open_report(kind)
    first_section = page.locator("main > section").first
    assert first_section.locator(".headline").inner_text().startswith(expected)
    if kind != "markup":
        box = first_section.bounding_box()
        assert box["y"] + box["height"] <= WIDE["height"]
    assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
    page.set_viewport_size(NARROW)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]


def test_key_figures_equal_recommendation_file(open_report, directories):
    [expected] = json.loads((directories["table"] / "recommendation.json").read_bytes())
    statistics = read_statistics(open_report("table"))
    assert statistics["Fraud caught"] == f"{expected['test_recall']:.1%}"
    assert statistics["Fraud value caught"] == f"{expected['test_value_recall']:.1%}"
    assert statistics["Net savings"] == f"{expected['test_net_savings']:,.0f}"
    assert statistics["Alerts that are fraud"] == f"{expected['test_precision']:.1%}"
    assert statistics["False positive rate"] == f"{expected['test_fpr']:.2%}"


def test_slider_updates_figures_and_chart_markers(open_report, directories):
    rows = pd.read_parquet(directories["table"] / "scores" / "t-5k.parquet").query("method == 'forest' and seed == 42")
    page = open_report("table")
    initial_statistics = read_statistics(page)
    for key in ("Home", "ArrowRight", "End"):
        page.get_by_role("slider").press(key)
        alerts = rows.score >= float(page.locator(".slider output").inner_text().split()[2])
        statistics = read_statistics(page)
        assert statistics != initial_statistics
        assert statistics["Alerts"] == str(alerts.sum())
        assert statistics["Fraud caught"] == f"{recall_score(rows.label, alerts):.1%}"
        tooltips = page.locator(".dot.current").evaluate_all("dots => dots.map(dot => dot.dataset.tooltip)")
        assert [f"Alerts: {alerts.sum()}\n" in tooltip for tooltip in tooltips] == [True, True]
    page.get_by_role("button", name="Reset").press("Enter")
    assert read_statistics(page) == initial_statistics


def test_table_sorts_by_value_not_by_text(open_report):
    ranking = open_report("study").locator("#ranking")
    by_fit_time = ["MLP_raw", "CB_default", "XGB_fast"]  # 10 s, 9 s, 200 ms
    for header, expected in (("Fit", by_fit_time), ("Fit", by_fit_time[::-1]), ("Method", sorted(by_fit_time))):
        ranking.get_by_role("button", name=header).press("Enter")
        assert read_first_column(ranking) == expected


def test_findings_filter_by_verdict_and_by_text(open_report):
    findings = open_report("study").locator("#findings")
    findings.get_by_role("searchbox").fill("STACKING")
    assert read_first_column(findings) == ["Stacking"]
    findings.get_by_role("searchbox").fill("")
    findings.get_by_role("combobox").select_option("not run")
    assert len(read_first_column(findings)) == 9
    assert findings.locator("output").inner_text() == "9 of 12 rows"


def test_chart_shows_tooltips_by_pointer_and_keyboard(open_report):
    page = open_report("study")
    chart, tooltip = page.locator("#learning-curves .chart"), page.locator("#tooltip")
    auc = create_study_run().cases[1].mean("roc_auc")
    chart.locator(".dot").first.hover()
    assert tooltip.inner_text().startswith(f"CB_default\n1,000 training rows\nROC AUC: {auc:.4f} ± ")
    chart.get_by_role("button", name="CB_default").click()
    assert tooltip.is_hidden()
    chart.get_by_role("img").first.press("ArrowRight")
    assert tooltip.inner_text().startswith("XGB_fast\n1,000 training rows")


def test_user_names_stay_text(open_report):
    def list_tags(page):
        return page.evaluate("[...document.querySelectorAll('*')].map(element => element.tagName)")

    expected_tags = list_tags(open_report("table"))
    page = open_report("markup")
    assert list_tags(page) == expected_tags
    assert f"FR{MARKUP}" in page.locator("td").all_text_contents()
    page.locator("#speed-and-accuracy .plot-area").first.press("ArrowRight")
    assert page.locator("#tooltip").inner_text().startswith(f"forest{MARKUP}\n")


def test_page_follows_dark_mode_except_in_print(open_report):
    page = open_report("table")
    colors = []
    for media, color_scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=color_scheme)
        colors.append(page.evaluate("getComputedStyle(document.body).color"))
    assert colors[0] == colors[2] != colors[1]
    assert page.get_by_role("slider").is_hidden()
