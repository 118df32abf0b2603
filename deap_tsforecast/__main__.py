"""`python -m deap_tsforecast` is the `deap-tsforecast` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
