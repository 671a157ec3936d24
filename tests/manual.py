"""The examples in the README and the docs, so that tests can run them."""

import contextlib
import io
import re
import textwrap
from pathlib import Path

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs/tutorial.md"
#: A Python block, and the text block right after it that quotes what it prints.
STEP = re.compile(r"^(```python\n(.*?)^```\n)(?:\n```text\n.*?^```\n)?", re.DOTALL | re.M)


def examples(page, language):
    """Return the code blocks in one language of a page such as "docs/api.md"."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.M)


def run_python(page, **names):
    """Run a page's Python blocks in order with ``names`` defined, and return all their names."""
    blocks = examples(page, "python")
    assert blocks, f"{page} has no Python example"
    for block in blocks:
        exec(compile(block, page, "exec"), names)
    return names


def run_tutorial():
    """Run the tutorial in the working directory, which must hold the demo's data.

    Return its text with each block's real output quoted under it, and the names that it defined.
    """
    import sklearn.ensemble  # noqa: F401 (The limit below reaches only libraries that are loaded.)

    names = {}

    def run(step):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(step[2], TUTORIAL, "exec"), names)
        lines = printed.getvalue().splitlines()
        quoted = "".join(textwrap.fill(line, 100, subsequent_indent="  ") + "\n" for line in lines)
        return f"{step[1]}\n```text\n{quoted}```\n" if lines else step[1]

    # Boosting's threads wait for each other, which is very slow when other tests use the cores.
    with threadpool_limits(1, "openmp"):
        return STEP.sub(run, TUTORIAL.read_text(encoding="utf-8")), names
