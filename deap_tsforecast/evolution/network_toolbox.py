"""The toolbox for Bayesian networks over lags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from deap import base, tools

from .._core import checks
from ..network.encoding import Encoding
from ..network.individual import TreeOfTrees
from ..network.scoring import NetworkScorer, evalNetwork
from ..network.storage import decode_network, encode_network
from ..network.variation import MIXED_MUTATION, check_kinds, cxNetwork, genNetwork, mutNetwork
from ..series.metrics import Metric
from ..series.table import LagTable
from .batching import registered
from .selection import selProportional, selTournament


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    """What a preset fixes. `network_toolbox` takes each field as a keyword."""

    select: Callable[..., Any]
    individual: Callable[..., TreeOfTrees] = TreeOfTrees
    mutation: Mapping[str, float] = field(default_factory=lambda: MIXED_MUTATION)
    metric: Metric = "nmse"
    split: float = 0.7
    variables: str = "auto"
    refit: bool = True
    penalty: float = 0.0
    relative_penalty: float = 0.0
    max_inputs: int = 6
    max_states: int = 10
    max_cells: int = 10_000


PRESETS = {
    None: NetworkOptions(select=partial(selTournament, tournsize=3), relative_penalty=1e-3),
    "novobilski": NetworkOptions(
        # Errors differ by about 1%, which unscaled proportional selection would not notice.
        select=partial(selProportional, scaling="sigma"),
        metric="mape",
        variables="changes",
        refit=False,
    ),
}


def network_toolbox(table: LagTable, preset: str | None = None, **options: Any) -> base.Toolbox:
    """A DEAP toolbox that evolves Bayesian networks predicting the table's target.

    `preset="novobilski"` gives the paper's metric, variables and choice of parents. `options`
    override the preset's `NetworkOptions`.
    """
    if not isinstance(table, LagTable):
        raise TypeError(f"table must be a LagTable, not {type(table).__name__}")
    checks.one_of("preset", preset, PRESETS)
    chosen = replace(PRESETS[preset], **options)
    check_kinds(chosen.mutation)
    scorer = NetworkScorer(
        table, chosen.metric, chosen.split, chosen.variables,
        chosen.penalty, chosen.relative_penalty, chosen.refit,
    )  # fmt: skip
    encoding = Encoding(scorer.names, chosen.max_inputs, chosen.max_states, chosen.max_cells)

    toolbox = base.Toolbox()
    toolbox.table, toolbox.encoding, toolbox.scorer = table, encoding, scorer
    toolbox.scored_rows = scorer.scored_rows
    toolbox.register("individual", genNetwork, encoding=encoding, container=chosen.individual)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evalNetwork, scorer=scorer)
    select, keywords = registered(chosen.select)
    toolbox.register("select", select, **keywords)
    toolbox.register("mate", cxNetwork)
    toolbox.register("mutate", mutNetwork, kinds=chosen.mutation)
    toolbox.register("model", scorer.model)
    toolbox.register("scored_model", scorer.scored_model)
    toolbox.register("encode", encode_network)
    toolbox.register("decode", decode_network, encoding=encoding, container=chosen.individual)
    return toolbox
