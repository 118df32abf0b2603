"""A formula as a tree."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, cast

from deap import gp
from matplotlib.axes import Axes

from .._core import checks
from ..formula.expression import Call, fold
from ..formula.model import FormulaModel
from ..models.model import Member
from ..series.features import Feature
from . import diagram, style
from .members import caption, heaviest
from .text import printable

MAX_NODES = 500
_SIGNS = {"add": "+", "sub": "\N{MINUS SIGN}", "mul": "\N{MULTIPLICATION SIGN}", "div": "%"}
_LEVEL = 40.0  # points from a parent down to its children


@dataclass
class _Node:
    """`shift` is from its parent, and `outline` holds its subtree's two edges at each depth."""

    label: str
    fill: str
    children: list["_Node"] = field(default_factory=list)
    shift: float = 0.0

    def __post_init__(self) -> None:
        below: list[tuple[float, float]] = []
        for child in self.children:  # each as far left as its elder siblings allow
            pairs = zip(below, child.outline, strict=False)
            child.shift = max((right - left for (_, right), (left, _) in pairs), default=0.0)
            moved = [(left + child.shift, right + child.shift) for left, right in child.outline]
            below = [((a or b)[0], (b or a)[1]) for a, b in zip_longest(below, moved)]
        middle = self.children[-1].shift / 2 if self.children else 0.0
        for child in self.children:
            child.shift -= middle
        half = diagram.box_width(self.label) / 2
        self.outline: list[tuple[float, float]] = [(-half, half)]
        self.outline += [(left - middle, right - middle) for left, right in below]


def _tokens(tree: gp.PrimitiveTree) -> list[Any]:
    """A bare individual's nodes. An input stays a name, since its features are in the toolbox."""
    return [Call(node.name, node.arity) if node.arity else node.value for node in tree]


def _negated(node: _Node) -> _Node | None:
    """Minus a positive constant, or a product that starts with one, so that a sum stays flat."""
    if node.fill == style.PALE_GREY and node.label[:1].isdigit():
        return _Node("-" + node.label, node.fill)
    if node.label == _SIGNS["mul"] and node.children and (first := _negated(node.children[0])):
        return _Node(node.label, node.fill, [first, *node.children[1:]])
    return None


def _build(tokens: Any, member: Member, digits: int) -> _Node:
    def leaf(token: Any) -> _Node:
        if isinstance(token, Feature | str):
            name = member.spelled(token.label) if isinstance(token, Feature) else token
            return _Node(printable(name, 28), style.PALE_BLUE)
        text = f"{token:.{digits}g}" if isinstance(token, float) else printable(token, 28)
        return _Node(text, style.PALE_GREY)

    def combine(call: Call, *operands: _Node) -> _Node:
        kind = call.built_in
        if kind == "sub" and (negative := _negated(operands[1])):
            kind, operands = "add", (operands[0], negative)
        label, children = _SIGNS.get(kind) or printable(call.name, 28), []
        for operand in operands:  # a chain of sums or of products is one node
            chained = kind in ("add", "mul") and operand.label == label
            children += operand.children if chained and operand.children else [operand]
        return _Node(label, style.PALE_ORANGE, children)

    return fold(tokens, leaf, combine)


def formula_tree(source: Any, *, digits: int = 3, ax: Axes | None = None) -> Axes:
    """Draw a formula as a tree.

    :param source: A `FormulaModel` or a DEAP tree; or an average or a `Forecaster`, for its
        heaviest formula.
    :param digits: The significant figures of each constant.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    if isinstance(source, gp.PrimitiveTree):
        member = Member(FormulaModel(tuple(_tokens(source))))
    else:
        member = heaviest(source, FormulaModel)
    tokens = cast(FormulaModel, member.model).tokens
    checks.whole("the number of nodes to draw", len(tokens), 1, MAX_NODES)
    root = _build(tokens, member, checks.whole("digits", digits, 1, 17))
    lefts, rights = zip(*root.outline, strict=True)
    height = _LEVEL * (len(root.outline) - 0.3)
    ax, font = diagram.canvas(ax, max(rights) - min(lefts), height, caption(member))
    pending = [(root, -min(lefts), height - 0.35 * _LEVEL)]
    while pending:
        node, x, y = pending.pop()
        diagram.box(ax, x, y, node.label, node.fill, font)
        # Edges meet each child at its top, so that none passes behind a sibling.
        for child in reversed(node.children):
            xs = [x, x, x + child.shift, x + child.shift]
            ys = [y, y - _LEVEL / 2, y - _LEVEL / 2, y - _LEVEL]
            ax.plot(xs, ys, color=style.GREY, linewidth=0.9, zorder=1)
            pending.append((child, x + child.shift, y - _LEVEL))
    return ax
