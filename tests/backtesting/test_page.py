"""A backtest's report in headless Chromium."""

import pytest

import drift_monitor as dm
from tests.backtesting.histories import START, history
from tests.report.chromium import PHONE, PROGRAM, chromium, open_page

pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="Chromium is not on PATH.")

MARKUP = "</script><img src=x>"


def test_the_page_shows_both_replays_and_keeps_names_as_text(tmp_path):
    table = history(12, shift=lambda day: 4 * (day >= 4))
    table = table.rename(columns={"y": f"y{MARKUP}", "x": f"x{MARKUP}"})
    result = dm.backtest(table, f"y{MARKUP}", time="at", train_until=START)
    path, found = tmp_path / "backtest.html", result.to_dict()
    path.write_text(result.report(), encoding="utf-8")
    with chromium() as browser:
        page, requests, errors = open_page(browser, path.as_uri(), **PHONE)
        assert page.inner_text("h1") == f"Backtest of y{MARKUP}"
        assert f"x{MARKUP}" in page.locator(".message").first.text_content()
        sent = len(found["messages"]) + len(found["without_labels"]["messages"])
        assert page.locator(".message").count() == sent
        assert page.locator(".plot .mark.realised").count() == 2 * 12
        page.locator(".chart").last.press("End")
        assert "12 Mar 2026" in page.locator(".tip").last.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (requests, errors) == ([path.as_uri()], [])
