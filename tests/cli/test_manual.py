import shlex
from pathlib import Path

from tests.manual import examples
from tests.servers import fresh_store


def test_the_manuals_commands_run_in_order(cli, tmp_path, monkeypatch):
    fresh_store(tmp_path / "store")
    _, *blocks = examples("docs/cli.md", "sh")  # The first is the demo, which has its own test.
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
            continue
        done = cli("", *(a for w in words for a in (sorted(Path().glob(w)) if "*" in w else [w])))
        assert (line, done.err) == (line, "")
        assert done.status == (3 if words[0] == "check" else 0)
    assert Path("bikes.html").exists()
