"""The examples in the README and the docs, so that tests can run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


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
