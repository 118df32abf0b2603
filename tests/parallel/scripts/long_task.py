"""Runs a task for longer than SCOOP waits before resending it, and logs each start."""

import sys
import time
from pathlib import Path


def work(seconds):
    with Path("starts").open("a") as log:
        log.write(f"{seconds}\n")
    time.sleep(seconds)


if __name__ == "__main__":
    if sys.argv[1] == "pool":
        from deap_tsforecast.parallel import Pool

        with Pool(2) as pool:
            pool.map(work, [6, 0])
    else:
        from scoop import futures

        list(futures.map(work, [6, 0]))
