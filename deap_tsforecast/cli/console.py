"""What the command says on standard error."""

import os
import re
import sys

import click

# The library's messages speak of its Python arguments.
_REWORDINGS = {
    r"the time and dayfirst options": "--time and --dayfirst or --monthfirst",
    r"set dayfirst \(or monthfirst\)": "set --dayfirst or --monthfirst",
    r"the (column|time|series|driver|decimal|encoding|separator|sheet) option": r"--\1",
    r'--time to ""': '--time ""',
    r"by calling reset_index.*": 'with --time ""',
    r"give it in exog": "give it in a row of the file",
    r"exog column": "driver",
    r"^season_length must": "--season-length must",
    r"^each season_length must": "each --season-length must",
    r"^holidays needs": "--holidays needs",
    r"^max_time must": "--max-time must",
}


def show(text: str, err: bool = True) -> None:
    """Print lines, with any control character spelled out."""
    from ..plots.text import printable

    click.echo("\n".join(map(printable, text.split("\n"))), err=err)


def report(kind: str, message: str) -> None:
    """Print one line."""
    for pattern, wording in _REWORDINGS.items():
        message = re.sub(pattern, wording, message)
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False)  # over any progress bar
    show(f"{kind}: " + re.sub(r"\s*\n\s*", " ", message.strip()))


def drop_unwritten() -> None:
    """Keep Python from complaining again, at exit, of output that cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
