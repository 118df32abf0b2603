"""Running the scripts in parallel/scripts under SCOOP's own launcher."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "parallel" / "scripts"
# SCOOP's launcher listens on every interface, so it gets a network of its own.
UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
ISOLATED = [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "sh"]
STOCK = [*ISOLATED, sys.executable, "-m", "scoop", "--hosts", "127.0.0.1", "-n", "3"]

CAN_ISOLATE = (
    bool(shutil.which("unshare"))
    and subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
)
needs_namespaces = pytest.mark.skipif(not CAN_ISOLATE, reason="can't make a network namespace")
