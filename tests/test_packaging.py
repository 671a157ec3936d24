"""What an installation holds, and what it says when an extra is missing."""

import sys
import tomllib

import pytest

import drift_monitor as dm
from drift_monitor.service.sql_rows import make_engine
from tests.manual import ROOT
from tests.servers import free_port


def test_every_folder_and_kind_of_file_is_packaged():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for package, folder in setup["package-dir"].items():
        for file in (ROOT / folder).rglob("*.*"):
            if "__pycache__" not in file.parts:
                inner = file.relative_to(ROOT / folder).parent.parts
                assert ".".join([package, *inner]) in setup["packages"]
                assert any(map(file.match, ["*.py", *setup["package-data"]["*"]]))


def test_a_missing_database_driver_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    url, command = f"postgresql+psycopg://127.0.0.1:{free_port()}/db", r'install "\.\[postgres\]"'
    with pytest.raises(dm.InputError, match=command):
        make_engine(url)
    with pytest.raises(dm.StoreError, match=command):
        dm.Monitor("m", url).status()
