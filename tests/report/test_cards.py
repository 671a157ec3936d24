from html.parser import HTMLParser

import pytest

import drift_monitor as dm
from drift_monitor.display.wording import UNRELIABLE, figure
from tests.samples import houses
from tests.servers import fresh_store

NAME = "<b>[red]:smile:\x1b[2J\u202e"
SPELLED = r"<b>[red]:smile:\x1b[2J\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def awkward(rows, seed):
    return houses(rows, seed).rename(columns={"city": NAME})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    baseline = dm.fit(awkward(500, 0), "price")
    batch = awkward(200, 1).assign(**{NAME: NAME})
    monitor = dm.Monitor("houses", fresh_store(tmp_path_factory.mktemp("store")), segments=NAME)
    monitor.set_baseline(baseline)
    return {
        "baseline": baseline,
        "assessment": baseline.check(batch),
        "plan": baseline.suggest_labels(batch, 3, keep=[NAME]),
        "ingested": monitor.ingest(batch, NAME),
        "labels": monitor.add_labels(batch, NAME),
        "status": monitor.status(),
    }


@pytest.mark.parametrize("kind", ["baseline", "assessment", "plan", "ingested", "labels", "status"])
def test_names_stay_text(results, kind):
    text, page = repr(results[kind]), Page(results[kind]._repr_html_())
    for shown in (text, page.text):
        assert SPELLED in shown
        assert not {"\x1b", "\u202e"} & set(shown)
    assert "script" not in page.tags


@pytest.mark.parametrize("kind", ["assessment", "ingested", "status"])
def test_every_display_says_when_the_estimate_is_unreliable(results, kind):
    assert UNRELIABLE in repr(results[kind])
    assert UNRELIABLE in results[kind]._repr_html_()


def test_a_calm_batch_shows_its_figures_and_no_diagnosis(house_baseline):
    assessment = house_baseline.check(houses(300, 1))
    for shown in (repr(assessment), Page(assessment._repr_html_()).text):
        assert all(figure(x) in shown for x in (assessment.projected_mse, *assessment.interval))
        assert UNRELIABLE not in shown
        assert "Causes" not in shown


def test_a_missing_direction_shows_as_unbounded_or_with_its_bound(house_baseline):
    batch = houses(100, 1).assign(city="Bodø")
    assert "MSE unbounded" in repr(house_baseline.check(batch))
    bounded = dm.fit(houses(300), "price", coefficient_bound=100).check(batch)
    assert f"at most {figure(bounded.ols.bounded_mse)}" in repr(bounded)


def test_no_rows_show_no_estimate(house_baseline):
    shown = repr(house_baseline.check(houses(0)))
    assert shown.startswith("NO DATA")
    assert "MSE" not in shown


def test_a_review_shows_both_errors(house_baseline):
    review = house_baseline.review_labels(houses(300, 1))
    assert figure(review.realised_mse) in repr(review)
    assert figure(review.projected_mse) in review._repr_html_()
