"""Other tools, each in an environment of its own because their pins conflict with ours."""

import os
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).parent.parent / ".peers"
REQUIREMENTS = {
    "nannyml": "nannyml==0.13.1 statsmodels numpy<2 pandas<3 pyarrow<18 scikit-learn==1.6.1",
    "evidently": "evidently==0.7.23 pandas<3 pyarrow",
    "whylogs": "whylogs==1.6.4 numpy<2 pandas<3 pyarrow<18",
}
NO_TELEMETRY = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1", "WHYLOGS_NO_ANALYTICS": "1"}


def python(peer):
    """Return the interpreter that has the peer, installing it the first time."""
    os.environ.update(NO_TELEMETRY)
    interpreter, ready = HOME / peer / "bin" / "python", HOME / peer / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME / peer], check=True)
        install = [interpreter, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer].split()]
        subprocess.run(install, check=True)
        ready.touch()
    return interpreter
