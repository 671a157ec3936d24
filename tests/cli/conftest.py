import json
from dataclasses import dataclass

import pytest

from drift_monitor.cli.app import invoke
from tests.samples import houses
from tests.servers import fresh_store


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line, parse_constant=_refuse) for line in self.out.splitlines()]

    @property
    def text(self):
        """Standard output without its wrapping and padding."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, house_baseline):
    """Run a command in this process, in a folder with a baseline and some batches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store/mlflow.db")
    house_baseline.save("b.npz")
    houses(300, 1).drop(columns="price").to_csv("calm.csv", index=False)
    houses(300, 2).drop(columns="price").assign(city="Bodø").to_csv("new.csv", index=False)
    houses(300, 3).drop(columns=["price", "area"]).to_csv("broken.csv", index=False)

    def run(command, *more):
        capsys.readouterr()
        status = invoke([*command.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def monitor(cli, tmp_path, house_baseline):
    """The monitor `houses`, in the store that commands use."""
    import drift_monitor as dm

    made = dm.Monitor("houses", fresh_store(tmp_path / "store"))
    made.set_baseline(house_baseline)
    return made
