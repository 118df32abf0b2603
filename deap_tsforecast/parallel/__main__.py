"""`python -m deap_tsforecast.parallel -n 2 script.py args...`"""

import argparse
import os
import sys

from .launcher import launch


def main() -> int:
    """Launch the script that the command line names, and return its exit code."""
    parser = argparse.ArgumentParser(
        prog="python -m deap_tsforecast.parallel",
        description="Run a script under SCOOP on this machine, listening on loopback only.",
    )
    parser.add_argument(
        "-n",
        "--workers",
        type=int,
        default=os.cpu_count() or 1,
        help="number of workers, counting the script itself (default: one a core)",
    )
    parser.add_argument("script")
    parser.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the script")
    options = parser.parse_args()
    try:
        return launch(options.script, options.args, options.workers)
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
