from drift_monitor.display.wording import count, percent, printable, times


def test_wording():
    ratios = [times(x) for x in (None, 0.004, 1.5, 42.31, 1e300)]
    assert ratios == ["–", "0.004×", "1.50×", "42.3×", "1e+300×"]
    assert [percent(x) for x in (0, 0.001, -0.001, 0.256)] == ["0%", "<1%", "0%", "26%"]
    assert printable("Tromsø\n\udc80") == r"Tromsø\n\udc80"
    assert len(printable("x" * 5000, 60)) == 60


def test_counts_agree_with_their_noun():
    assert [count(1), count(1200), count(2, "batch")] == ["1 row", "1,200 rows", "2 batches"]
