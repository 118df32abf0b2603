"""Networks in pgmpy, which is slow to import and so loads on use."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike, fspath
from typing import Any

import numpy as np

from .._core.arrays import Floats
from .variables import Variable


def _intervals(cuts: Sequence[float]) -> list[str]:
    """A name for each state, with as many digits as it takes to tell the cuts apart."""
    for digits in range(4, 18):
        texts = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(texts)) == len(texts):
            break
    return [f"[{low}, {high})" for low, high in pairwise(["-inf", *texts, "inf"])]


def to_pgmpy(
    names: Sequence[str],
    variables: Sequence[Variable],
    tables: Sequence[Floats],
    states: Sequence[list[str]] | None = None,
) -> Any:
    """A checked pgmpy network. `states` names each variable's states; by default, as intervals."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    states = states or [_intervals(variable.cuts) for variable in variables]
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(names)
    for own, (variable, table) in enumerate(zip(variables, tables, strict=True)):
        network.add_edges_from([(names[parent], names[own]) for parent in variable.parents])
        network.add_cpds(
            TabularCPD(
                names[own],
                table.shape[-1],
                table.reshape(-1, table.shape[-1]).T,
                evidence=[names[parent] for parent in variable.parents],
                evidence_card=table.shape[:-1],
                state_names={names[at]: states[at] for at in (own, *variable.parents)},
            )
        )
    network.check_model()
    return network


def query(network: Any, target: str, states: Mapping[str, int]) -> Floats:
    """The target's posterior, given the positions of some variables' states."""
    from pgmpy.inference import VariableElimination

    evidence = {name: network.get_cpds(name).state_names[name][at] for name, at in states.items()}
    factor = VariableElimination(network).query([target], evidence, show_progress=False)
    return np.asarray(factor.values / factor.values.sum())


def write_xmlbif(
    variables: Sequence[Variable], tables: Sequence[Floats], path: str | PathLike[str]
) -> None:
    """Write XMLBIF, whose names must be identifiers. States are `s0`, `s1`, ..., lowest first."""
    from pgmpy.readwrite import XMLBIFWriter

    names = [
        ("target" if quantity.feature is None else quantity.feature.name)
        + ("_change" if quantity.baseline is None else "_residual") * quantity.relative
        for quantity, _, _ in variables
    ]
    states = [[f"s{at}" for at in range(table.shape[-1])] for table in tables]
    XMLBIFWriter(to_pgmpy(names, variables, tables, states)).write(fspath(path))
