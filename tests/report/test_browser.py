"""The report in headless Chromium: alone, and inside the MLflow UI."""

import shutil
from urllib.parse import urlsplit

import pytest

import drift_monitor as dm
from tests.samples import houses
from tests.servers import mlflow_server  # noqa: F401

playwright = pytest.importorskip("playwright.sync_api")

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "</script><img src=x>'\"&"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not on PATH (apt-get install chromium).")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def monitor(browser, mlflow_server, house_baseline):  # noqa: F811
    made = dm.Monitor("in a browser", mlflow_server, segments="city")
    made.set_baseline(dm.fit(houses(500), "price"))
    with made.deferred():
        made.ingest(houses(300, 1), "first", timestamp="2024-01-01")
        made.set_baseline(house_baseline)
        made.ingest(houses(300, 2), "second", timestamp="2024-01-02")
        made.add_labels(houses(300, 2), "second")
        made.ingest(houses(300, 3).assign(city=MARKUP), MARKUP, timestamp="2024-01-03")
    return made


@pytest.fixture(scope="module")
def report(monitor, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(monitor.report(), encoding="utf-8")
    return path.as_uri()


@pytest.fixture
def visit(browser):
    """Open a page, and record its requests and its errors with the address that they came from."""
    pages = []

    def open_page(url, **options):
        page, requests, errors = browser.new_page(**options), [], []
        pages.append(page)

        def is_outside(address):
            parts = urlsplit(address)
            return parts.scheme not in ("file", "blob", "data") and parts.hostname != "127.0.0.1"

        def on_console(message):
            if message.type in ("error", "warning"):
                errors.append((message.location["url"], message.text))

        page.route(is_outside, lambda route: route.abort())
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(("", error.stack or error.message)))
        page.goto(url)
        return page, requests, errors

    yield open_page
    for page in pages:
        page.close()


def tip_at(scope, share):
    chart = scope.locator("#history .chart").first
    chart.hover(position={"x": chart.bounding_box()["width"] * share, "y": 100})
    return chart.locator(".tip").inner_text()


def test_it_opens_alone_and_hover_shows_values(visit, report, monitor):
    page, requests, errors = visit(report)
    state = monitor.status()
    assert page.locator(".sentence").inner_text() == state.batch.verdict
    assert "unreliable" in page.locator("#verdict .dm-unreliable").inner_text()
    for part in ("parts", "causes", "missing", "spectrum", "segments", "quality"):
        assert page.locator(f"#{part}").is_visible()

    middle = tip_at(page, 0.5)
    assert "2 Jan 2024" in middle
    assert f"{state.labels.realised_mse / state.labels.training_mse:.2f}×" in middle
    assert "new baseline" in middle
    assert f"{state.batch.error_ratio:.2f}×" in tip_at(page, 0.97)
    assert (requests, errors) == ([report], [])


def test_names_stay_text(visit, report):
    page, _, _ = visit(report)
    assert MARKUP in tip_at(page, 0.97)
    for part in ("segments", "quality", "batches"):
        assert MARKUP in page.locator(f"#{part}").inner_text()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_the_keyboard_steps_through_the_values(visit, report):
    page, _, _ = visit(report)
    chart = page.locator("#history .chart")
    chart.press("ArrowLeft")
    assert "second" in chart.locator(".tip").inner_text()


def test_it_fits_a_phone_in_the_dark_and_answers_a_tap(visit, report):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    page, _, errors = visit(report, color_scheme="dark", **phone)
    page.locator("#history .chart").tap()
    tip = page.locator("#history .tip").bounding_box()
    assert 0 <= tip["x"] < tip["x"] + tip["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    red = "name => +getComputedStyle(document.body)[name].match(/\\d+/)[0]"
    assert page.evaluate(red, "backgroundColor") < 50 < 200 < page.evaluate(red, "color")
    assert errors == []


def test_it_works_inside_mlflows_artifact_viewer(visit, monitor):
    page, _, errors = visit(monitor.report_url, viewport={"width": 1400, "height": 1200})
    page.set_default_timeout(120_000)
    frame = page.frame_locator("iframe[sandbox]")
    assert frame.locator(".sentence").inner_text() == monitor.status().batch.verdict
    assert "second" in tip_at(frame, 0.5)
    # The viewer serves the report from a blob. MLflow's own page has complaints of its own.
    assert [error for error in errors if "blob:" in " ".join(error)] == []
