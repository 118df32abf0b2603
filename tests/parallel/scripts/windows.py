"""A pool of two on a system that says it is Windows, and has nothing else of `os`."""

import json
import os
import time
import types
from pathlib import Path

from deap_tsforecast.parallel import Pool, processes

processes.os = types.SimpleNamespace(name="nt")


def meet(position):
    """Returns only if both tasks run at once."""
    Path(f"arrived-{position}").touch()
    while len(list(Path().glob("arrived-*"))) < 2:
        time.sleep(0.01)
    return os.getpid()


if __name__ == "__main__":
    with Pool(2) as pool:
        others = set(pool.map(meet, range(2))) - {os.getpid()}
    Path("report.json").write_text(json.dumps({"size": pool.size, "processes": len(others)}))
