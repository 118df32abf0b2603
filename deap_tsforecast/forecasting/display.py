"""A forecaster's summary as a notebook shows it."""

import html
import re
from textwrap import dedent
from typing import Any

from ..models.html_tables import section, text_block

# An entry is a line with the indented lines below it. It may open with a label and a colon.
_ENTRY_START = re.compile(r"\n(?! )")
_LABELLED = re.compile(r"([^\n]{1,60}?):(?: |$)(.*)")


class SummaryText(str):
    """Text that prints as it is, and that a notebook shows as a table of its entries."""

    def to_html(self, title: str = "") -> str:
        """The table, under a title."""
        rows = "".join(f"<tr>{_cells(entry)}</tr>" for entry in _ENTRY_START.split(self))
        return section(f"<table><tbody>{rows}</tbody></table>", title)

    def _repr_html_(self) -> str:
        return self.to_html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _cells(entry: str) -> str:
    line, _, below = entry.partition("\n")
    details = text_block(dedent(below), code=True) * bool(below)
    if not (labelled := _LABELLED.fullmatch(line)):
        return f'<td colspan="2">{text_block(line)}{details}</td>'
    label = f'<th style="text-align: left; vertical-align: top">{html.escape(labelled[1])}</th>'
    return f"{label}<td>{text_block(labelled[2])}{details}</td>"
