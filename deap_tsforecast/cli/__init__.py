"""The `deap-tsforecast` command. Nothing heavy is imported until a command runs."""

import warnings
from collections.abc import Sequence

import click

from . import console
from .commands import cli


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 1 for a failure, 2 for wrong usage."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: console.report("warning", str(message))
        try:
            return cli.main(args, "deap-tsforecast", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return error.exit_code
        except click.ClickException as error:
            console.report("error", error.format_message())
            return error.exit_code
        except click.Abort:
            console.report("error", "interrupted")
            return 130
        except OSError as error:
            named = f"{str(error.filename)!r}: {error.strerror}" if error.filename else str(error)
            console.report("error", named)
            console.drop_unwritten()
        except MemoryError:
            console.report("error", "out of memory")
        except ValueError as error:
            console.report("error", str(error))
    return 1
