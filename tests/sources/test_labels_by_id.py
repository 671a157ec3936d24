"""A source of labels that have only an id and the target."""

import pytest

from tests.samples import houses

ALL = houses(600, 1).assign(request=range(600))


def test_a_log_of_labels_is_joined_whenever_the_rows_come(site, house_baseline):
    site.configure({"files": "incoming/rows*"}, labels={"files": "incoming/sold*"}, key="request")
    sold = ALL[["request", "price"]]
    site.write("rows-1.csv", ALL[:300].drop(columns="price"))
    site.write("sold-1.csv", sold[::2].assign(price=sold.price + 100))
    assert site.clean_tick() == [300, 150]
    assert site.results[-1].unmatched == 150
    site.write("rows-2.csv", ALL[300:].drop(columns="price"))
    site.write("sold-2.parquet", sold)
    assert site.clean_tick() == [300, 600]
    assert site.results[-1].corrected == 300
    status = site.monitor.status()
    expected = house_baseline.review_labels(ALL[300:]).realised_mse
    assert (status.status, status.labels.realised_mse) == ("ok", pytest.approx(expected))
