"""A model's members as LaTeX equations, laid out for a notebook."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .symbolic import latex_text

if TYPE_CHECKING:
    from .model import Member

MOST_MEMBERS = 10
MOST_CHARACTERS = 20_000  # of LaTeX; a browser takes seconds over more
_LINE = 80  # about the symbols that fit across a notebook
_TOKENS = re.compile(r"\\(?:left|right|begin|end)\b|\\.|[{}]| [+-] ")
_DEPTH = {r"\left": 1, r"\begin": 1, "{": 1, r"\right": -1, r"\end": -1, "}": -1}
_ESCAPE = r"\\text[a-z]+\{\}|\\[^a-z]"
_TEXT = re.compile(rf"\\text\{{(?:{_ESCAPE}|[^{{}}\\])*\}}")
_AS_MATHEMATICS = {
    r"\textbackslash{}": r"\backslash",
    r"\textasciitilde{}": r"{\sim}",
    r"\textasciicircum{}": r"\hat{\ }",
}


def equations(members: Iterable["Member"]) -> str | None:
    """The heaviest members with their weights; None if none is a formula, or they are too long."""
    ranked = sorted(members, key=lambda member: -member.weight)
    shown = ranked[:MOST_MEMBERS]
    formulas = [*map(_formula, shown)]
    if not any(formulas):
        return None
    rows = []
    for member, formula in zip(shown, formulas, strict=True):
        first, *rest = _lines(member, formula)
        weight = rf"\text{{weight }} {member.weight:.3f} \quad " * (len(ranked) > 1)
        rows += [weight + first, *rest]
    if more := len(ranked) - len(shown):
        rows.append("&" + latex_text(f"and {more:,} more, of no greater weight"))
    latex = r"$\displaystyle \begin{aligned} " + r" \\ ".join(rows) + r" \end{aligned}$"
    return _TEXT.sub(_escapes_outside, latex) if len(latex) <= MOST_CHARACTERS else None


def _escapes_outside(text: re.Match[str]) -> str:
    r"""MathJax reads `\_` and the like only between pieces of `\text`, not inside one."""
    return re.sub(_ESCAPE, lambda own: rf"}}{_AS_MATHEMATICS.get(own[0], own[0])}\text{{", text[0])


def _formula(member: "Member") -> str | None:
    try:
        latex = member.model.to_latex()
    except (ValueError, RecursionError):  # SymPy recurses over a deep tree
        return None
    latex = re.sub(r"(?<=[\d}]) (?=\\text\{)", r"\\,", latex)  # or factors would run together
    # In a user's name `_` and `{` are escaped, so only a lag is spelled like this.
    return member.spelled(latex.replace("y_{t", _symbol(member) + "_{t"))


def _symbol(member: "Member") -> str:
    return member.symbol if len(member.symbol) == 1 else latex_text(member.symbol)


def _lines(member: "Member", formula: str | None) -> list[str]:
    model = member.model
    if formula is None:
        inputs = member.spelled(", ".join(sorted(own.label for own in model.inputs)))
        formula = latex_text(
            f"{model.kind or type(model).__name__} model of {inputs or 'no input'}"
        )
    first, *rest = _wrapped(formula)
    ahead = f"+{model.horizon - 1}" * (model.horizon > 1)
    lines = [f"{_symbol(member)}_{{t{ahead}}} &= {first}", *(rf"&\quad {own}" for own in rest)]
    return lines + [rf"&\quad {latex_text(f'where {member.where}')}"] * bool(member.where)


def _wrapped(latex: str) -> list[str]:
    """A long sum, cut between its outermost terms."""
    depth, cuts = 0, [0]
    for token in _TOKENS.finditer(latex):
        depth += _DEPTH.get(token[0], 0)
        if depth == 0 and token[0] in (" + ", " - "):
            cuts.append(token.start())
    lines = [""]
    for start, stop in zip(cuts, [*cuts[1:], None], strict=True):
        if lines[-1] and _width(lines[-1] + latex[start:stop]) > _LINE:
            lines.append("{}")  # so that the sign is spaced as an operator
        lines[-1] += latex[start:stop]
    return lines


def _width(latex: str) -> int:
    return len(re.sub(r"\\[a-z]+|[{}_^ ]", "", latex))
