"""The toolbox for Bayesian networks over lags."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from deap import base, tools

from .._core import checks
from ..models.model import Model
from ..network.encoding import Encoding
from ..network.individual import TreeOfTrees
from ..network.scoring import NetworkScorer, evalNetwork
from ..network.storage import decode_network, encode_network
from ..network.variation import MIXED_MUTATION, check_kinds, cxNetwork, genNetwork, mutNetwork
from ..series.cases import CaseTable
from ..series.metrics import Metric
from .batching import registered
from .selection import selProportional, selTournament
from .toolbox import Toolbox, overridden


class _Preset(NamedTuple):
    select: Callable[..., Any]
    metric: Metric
    variables: str
    refit: bool
    relative_penalty: float


PRESETS = {
    None: _Preset(
        select=partial(selTournament, tournsize=3),
        metric="nmse",
        variables="auto",
        refit=True,
        relative_penalty=1e-3,
    ),
    "novobilski": _Preset(
        # Errors differ by about 1%, which unscaled proportional selection would not notice.
        select=partial(selProportional, scaling="sigma"),
        metric="mape",
        variables="changes",
        refit=False,
        relative_penalty=0.0,
    ),
}


def network_toolbox(
    table: CaseTable,
    preset: str | None = None,
    *,
    split: float = 0.7,
    individual: Callable[..., TreeOfTrees] = TreeOfTrees,
    mutation: Mapping[str, float] = MIXED_MUTATION,
    max_inputs: int = 6,
    max_states: int = 10,
    max_cells: int = 10_000,
    penalty: float = 0.0,
    relative_penalty: float | None = None,
    metric: Metric | None = None,
    variables: str | None = None,
    refit: bool | None = None,
    select: Callable[..., Any] | None = None,
    baseline: Model | None = None,
) -> base.Toolbox:
    """A DEAP toolbox that evolves Bayesian networks to predict a table's target.

    It has DEAP's usual entries, and also `model`, `scored_model`, `encode` and `decode`. An option
    left as None takes the preset's value. Those are given below as (default, "novobilski").

    :param table: The cases to learn from: at least 4 rows.
    :param preset: None, or "novobilski" for the settings of Novobilski & Kamangar, "Bayesian
        Learning with Selective Subsets of Populations in Genetic Programming".
    :param split: The share, or the number, of rows that a network learns from. Its fitness is
        measured on the later ones, `toolbox.scored_rows`.
    :param individual: `TreeOfTrees` or a subclass.
    :param mutation: The weight of each of `mutNetwork`'s kinds.
    :param max_inputs: The most inputs that a network may read, up to 16.
    :param max_states: The most states that a variable may have, up to 100.
    :param max_cells: The most cells in one probability table, up to 1,000,000.
    :param penalty: What each node adds to the error.
    :param relative_penalty: The share of the error that each node adds (1e-3, 0).
    :param metric: The name of an error in `metrics`, or a function of (actual, predicted)
        ("nmse", "mape"). "crps" and "log_score" score a network's whole distribution.
    :param variables: "levels", "changes", or "auto" to decide by the series ("auto", "changes").
    :param refit: Whether `toolbox.model` learns its tables again from all rows (True, False).
    :param select: The selection operator (tournaments of 3, sigma-scaled proportional).
    :param baseline: A model of the series. A network may then forecast its errors, in place of
        the series' changes.
    :returns: The toolbox.

    >>> import random
    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.network_toolbox(tsf.LagTable(tsf.datasets.laser()[:500], lags=8))
    >>> random.seed(1)
    >>> population, logbook = tsf.eaElitist(toolbox.population(n=30), toolbox, 0.9, 0.1, 10)
    >>> logbook[-1]["error"] < 1  # better than forecasting the mean
    True
    """
    if not isinstance(table, CaseTable):
        raise TypeError(f"table must be a LagTable or a CaseTable, not {type(table).__name__}")
    checks.one_of("preset", preset, PRESETS)
    chosen = overridden(
        PRESETS[preset], select=select, metric=metric, variables=variables, refit=refit,
        relative_penalty=relative_penalty,
    )  # fmt: skip
    check_kinds(mutation)
    scorer = NetworkScorer(
        table, chosen.metric, split, chosen.variables,
        penalty, chosen.relative_penalty, chosen.refit, baseline,
    )  # fmt: skip
    encoding = Encoding(scorer.names, max_inputs, max_states, max_cells)

    toolbox = Toolbox()
    toolbox.table, toolbox.encoding, toolbox.scorer = table, encoding, scorer
    toolbox.scored_rows = scorer.scored_rows
    toolbox.register("individual", genNetwork, encoding=encoding, container=individual)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evalNetwork, scorer=scorer)
    selection, keywords = registered(chosen.select)
    toolbox.register("select", selection, **keywords)
    toolbox.register("mate", cxNetwork)
    toolbox.register("mutate", mutNetwork, kinds=mutation)
    toolbox.register("model", scorer.model)
    toolbox.register("scored_model", scorer.scored_model)
    toolbox.register("encode", encode_network)
    toolbox.register("decode", decode_network, encoding=encoding, container=individual)
    return toolbox
