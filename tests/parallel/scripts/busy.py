"""Keeps two workers busy for ever, in a call that holds the GIL."""

import itertools
import os
import sys
from pathlib import Path


def work(_):
    Path(f"busy-{os.getpid()}").touch()
    sum(itertools.repeat(0))


if __name__ == "__main__":
    if sys.argv[1] == "pool":
        from deap_tsforecast.parallel import Pool

        with Pool(2) as pool:
            pool.map(work, range(2))
    else:
        import time

        from scoop import futures

        futures.submit(work, 0).done()  # Asking sends the future to the other worker.
        Path(f"busy-{os.getpid()}").touch()
        time.sleep(600)
