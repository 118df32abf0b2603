"""Tables as notebooks show them. Text stays text, and is never cut short."""

import html
from collections.abc import Iterable

import pandas as pd

MOST_ROWS = 60
# These classes keep MathJax from reading `$...$` in a user's names as mathematics.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore">'


def text_block(text: str, code: bool = False) -> str:
    """Text that keeps its lines and its indentation."""
    style = "text-align: left; white-space: pre-wrap" + "; font-family: monospace" * code
    escaped = html.escape(text).replace("\n", "&#10;")  # pandas would spell a newline out
    return f'<div style="{style}">{escaped}</div>'


def section(table: str, title: str = "", notes: Iterable[str] = ()) -> str:
    """A table's HTML, with a title above it and notes below."""
    heading = f"<p><strong>{html.escape(title)}</strong></p>" * bool(title)
    return f"{_OPENING}{heading}{table}{''.join(map(text_block, notes))}</div>"


def frame_html(frame: pd.DataFrame, title: str = "", notes: Iterable[str] = ()) -> str:
    """A frame with four significant figures, and its text in full."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.4g}"
        return text_block(value) if isinstance(value, str) else html.escape(str(value))

    def label(value: object) -> str:
        return html.escape(str(value))

    if len(frame) > MOST_ROWS:
        notes = [f"The first {MOST_ROWS} of {len(frame):,} rows.", *notes]
    shown = frame.head(MOST_ROWS).astype(object).map(cell, na_action="ignore")
    shown = shown.rename(index=label, columns=label)
    shown.index.names = [name and label(name) for name in frame.index.names]
    return section(shown.rename_axis(columns=None).to_html(escape=False, na_rep=""), title, notes)


class FormulaFrame(pd.DataFrame):
    """A DataFrame whose formulas a notebook shows in full, where pandas would cut them short."""

    def _repr_html_(self) -> str:
        return frame_html(self)
