"""The examples of the pages on existing models and on gates."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import drift_monitor as dm
from tests.manual import examples, run_python
from tests.plugins.common import BATCH, assert_same

pytestmark = pytest.mark.usefixtures("project")


def shell(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | variables | {"PATH": path}
    return subprocess.run(
        ["sh", "-ec", script], env=environment, capture_output=True, text=True, check=False
    )


def test_models():
    made = run_python("docs/models.md")
    assert_same(made["loaded"].check(BATCH), made["assessment"])
    assert made["by_formula"].sigma2 == pytest.approx(made["result"].scale)
    assert made["by_predictions"].check(BATCH).status == "ok"


def test_gates():
    plain, telling, recording = examples("docs/gate.md", "sh")
    (operator,) = examples("docs/gate.md", "python")
    keywords = (node for node in ast.walk(ast.parse(operator)) if isinstance(node, ast.keyword))
    task = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
    variables = dict(zip(task["env"], ["batch.parquet", "prices.npz"], strict=True))
    assert shell(plain).returncode == 0

    BATCH.assign(city="Bodø").to_parquet("batch.parquet")
    assert shell(task["bash_command"], **variables).returncode == 3
    done = shell(telling)
    assert (done.returncode, "would do harm" in done.stdout) == (3, True)
    assert json.loads(Path("verdict.json").read_text(encoding="utf-8"))["status"] == "alert"
    dm.Monitor("prices").set_baseline("prices.npz")
    assert [shell(recording).returncode for _ in range(2)] == [3, 3]
    assert dm.Monitor("prices").status().batches == 1
