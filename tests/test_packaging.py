"""What an installation holds, and what it says when an extra is missing."""

import shutil
import subprocess
import sys
import zipfile

import pytest

import drift_monitor as dm
from drift_monitor.sources.sql.reader import make_engine
from tests.manual import ROOT
from tests.servers import free_port


def test_the_wheel_holds_every_file_of_the_source(tmp_path):
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in ("drift_monitor", "plugins"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=litter)
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    source = {path.relative_to(tmp_path).as_posix().removeprefix("plugins/") for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(*tmp_path.glob("dist/*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == source


def test_a_missing_database_driver_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    url, command = f"postgresql+psycopg://127.0.0.1:{free_port()}/db", r'install "\.\[postgres\]"'
    with pytest.raises(dm.InputError, match=command):
        make_engine(url)
    with pytest.raises(dm.StoreError, match=command):
        dm.Monitor("m", url).status()
