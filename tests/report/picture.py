"""Remake the picture of the demo's report: ``python -m tests.report.picture``."""

import tempfile
from pathlib import Path

from drift_monitor.cli.app import invoke
from tests.manual import ROOT
from tests.report.chromium import chromium, open_page

WIDTH = 1100


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        assert invoke(["demo", "--dir", folder]) == 0
        address = Path(folder, "demo-bikes.html").as_uri()
        screen = {"viewport": {"width": WIDTH, "height": 1400}, "device_scale_factor": 1.25}
        page, _, _ = open_page(browser, address, **screen)
        chart = page.locator("#history").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": chart["y"] + chart["height"] + 20}
        page.screenshot(path=ROOT / "docs/images/report.png", clip=top)


if __name__ == "__main__":
    main()
