"""Uses futures, shared constants and pools in one launch, and reports what happened."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import scoop
from scoop import futures, shared

from deap_tsforecast.parallel import Pool


@dataclass
class Box:
    value: int


def scale(box):
    return Box(box.value * shared.getConst("factor", timeout=30))


def nested_size(_):
    return Pool(2).size


def meet(position):
    """Returns only if all tasks run at once."""
    Path(f"arrived-{position}").touch()
    while len(list(Path().glob("arrived-*"))) < scoop.SIZE:
        time.sleep(0.01)


def network(position):
    meet(position)
    return str(Path("/proc/self/ns/net").readlink()) if sys.platform == "linux" else ""


if __name__ == "__main__":
    shared.setConst(factor=3)
    boxes = [Box(value) for value in range(6)]
    report = {"argv": sys.argv[1:], "before": [box.value for box in futures.map(scale, boxes)]}
    with Pool(1) as pool:
        report["size"] = pool.size
        report["networks"] = len(set(pool.map(network, range(pool.size))))
        report["same_class"] = pool.map(scale, boxes) == [Box(3 * value) for value in range(6)]
    with Pool(7) as pool:
        report["nested"] = pool.map(nested_size, [0]) + list(futures.map(nested_size, range(3)))
        report["inner_map"] = pool.map(lambda n: list(futures.map(abs, [-n, n])), [2])
    report["after"] = [box.value for box in futures.map(scale, boxes)]
    Path("report.json").write_text(json.dumps(report))
