"""Stage 2: propose members on the training part: baselines, linear models and evolved ones."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np

from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import baselines
from ...models.model import Model
from ...models.recipe import Recipe
from ...series.memory import Analogue
from ...series.observed import Observed
from ..alternatives import ANALOGUE, ARMA, EFFECTS, EVOLVED, FORMULA, SIMULATED
from ..design import Design
from ..direct import FoundEffects, search_effects
from ..horizon import within_range
from ..run_formulas import RunFormula, arma, grown
from ..searcher import Run, Searcher
from ..settings import Settings
from ..short_formulas import ShortFormulas, search_short
from .prepare import Problem


class Candidate(NamedTuple):
    """Members that share one weight, with the design, runs or front that they came from."""

    name: str
    prior: float
    parameters: float
    members: ModelAverage
    design: Design | None = None
    runs: Sequence[Run] = ()
    front: ShortFormulas | None = None
    grown: RunFormula | None = None
    effects: FoundEffects | None = None


def _baselines(problem: Problem, settings: Settings) -> list[Candidate]:
    recipe, candidates = settings.recipe, []
    for name, weights in baselines(problem.training, recipe).items():
        fitted = None in weights  # only an intercept is ever estimated
        prior = 1.0 if name == "smoothing" else recipe.baseline_prior
        members = ModelAverage([FormulaModel.linear(weights)], feedback="own")
        candidates.append(Candidate(name, prior, fitted, members))
    return candidates if problem.held else candidates[:1]


def _linear(designs: Sequence[Design]) -> list[Candidate]:
    """An exact rule, or the autoregressions under the likeliest transform and with no power."""
    exact = [own for own in designs if own.linear.exact and own.transform.power == "none"]
    candidates = []
    for design in exact[-1:] or dict.fromkeys([min(designs, key=Design.linear_score), designs[0]]):
        if model := design.linear_member():
            members = ModelAverage([model], feedback="own")
            prior, parameters = design.recipe.fitted_prior, design.parameters(design.linear_formula)
            candidates.append(Candidate("linear", prior, parameters, members, design))
    return candidates


def _lone(name: str, model: Model, recipe: Recipe) -> Candidate:
    members = ModelAverage([model], feedback="own")
    return Candidate(name, recipe.fitted_prior, model.parameters, members)


def _arma(design: Design) -> list[Candidate]:
    long = len(design.history.values) >= design.recipe.fewest_for_runs
    if not long or design.linear.exact or (model := arma(design)) is None:
        return []
    return [_lone(ARMA, model, design.recipe)._replace(design=design)]


def _analogues(training: Observed, recipe: Recipe) -> list[Candidate]:
    """From a bare copy of the nearest stretch to a smooth blend of many."""
    window, many, ridge = recipe.analogue_window, recipe.analogue_neighbours, recipe.analogue_ridge
    features = [
        Analogue(window),
        Analogue(window // 2, many, ridge / 10),
        Analogue(window, many, ridge),
        Analogue(window, many // 2, round(100 * ridge, 12)),
        Analogue(2 * window, many, round(100 * ridge, 12)),
    ]
    # Far from every stretch a blend extrapolates, and may never come back.
    models = (FormulaModel.linear({own: 1}) for own in features)
    return [
        _lone(ANALOGUE, within_range(own, training, recipe.run_margin), recipe) for own in models
    ]


def _simulated(problem: Problem, searcher: Searcher) -> list[Candidate]:
    """The formulas that are grown on free runs, if the toolbox makes such formulas."""
    settings, first = searcher.settings, problem.designs[0]
    if not searcher.builds_polynomials(first.table):
        return []
    found = grown(first, searcher, settings.horizon or 1)
    return [_lone(SIMULATED, model, settings.recipe)._replace(grown=own) for own, model in found]


def _for_runs(problem: Problem, rivals: Sequence[Candidate], searcher: Searcher) -> list[Candidate]:
    """The best analogue and simulated formula, if their held-out runs clearly beat the rivals'."""
    settings, recipe = searcher.settings, searcher.settings.recipe
    cost = recipe.run_term_cost * math.sqrt(problem.run_steps) / problem.held
    bar = min((problem.run_loss(own.members) for own in rivals), default=math.inf) - recipe.run_gain
    found = []
    for kind in (
        _analogues(problem.training, recipe) * settings.simple_members,
        _simulated(problem, searcher),
    ):
        ranked = sorted(kind, key=lambda own: problem.run_loss(own.members) + cost * own.parameters)
        found += [own for own in ranked[:1] if problem.run_loss(own.members) < bar]
    return found


def _effects(problem: Problem, searcher: Searcher) -> list[Candidate]:
    """A baseline plus evolved effects, if the series has a calendar or drivers that show."""
    training, recipe = problem.training, searcher.settings.recipe
    if problem.calendar is None:
        return []
    found = search_effects([*training.earlier, training], searcher, problem.driver_lags)
    if not found.adds_to_smoothing(problem.calendar):
        return []
    return [_lone(EFFECTS, found.model(training), recipe)._replace(effects=found)]


def _worth_probing(designs: Sequence[Design]) -> Sequence[Design]:
    first = designs[0]
    if first.steady:
        # On a steady series a formula can bend by itself, and a power would only distort the error.
        return [first]
    if len(first.linear_table) < first.recipe.rows_to_probe_all:
        return list(dict.fromkeys([first, min(designs, key=Design.linear_score)]))
    return designs


def _formula(design: Design, searcher: Searcher) -> list[Candidate]:
    """The best short formula of the series as it is, if the toolbox finds one."""
    front = search_short(design, searcher, design.recipe.formula_runs)
    if front is None or (member := front.member()) is None:
        return []
    prior, members = design.recipe.fitted_prior, ModelAverage([member], feedback="own")
    return [
        Candidate(FORMULA, prior, front.formulas[front.choice].parameters, members, front=front)
    ]


def _evolved(
    problem: Problem, simple: Sequence[Candidate], effects: Sequence[Candidate], searcher: Searcher
) -> tuple[list[Candidate], str]:
    """Probe each design briefly, then search the best in full. Text says why that was cut short."""
    settings, recipe, designs = searcher.settings, searcher.settings.recipe, problem.designs
    may_exit, rows = settings.early_exit and settings.simple_members, len(designs[0].linear_table)
    if may_exit and any(own.linear.exact for own in designs):
        return [], "No search was run: a linear rule is exact."
    if may_exit and rows < recipe.fewest_rows:
        return [], f"No search was run: it needs {recipe.fewest_rows} training rows."

    designs = [*_worth_probing(designs)]
    short = designs[0].generations(settings.generations, recipe.probe_share)
    probes = searcher.evolve([own.start() for own in designs], short, 0.3)
    scores = [own.score(run.models[0]) for own, run in zip(designs, probes, strict=True)]
    gain = rows * (min(own.score(own.linear_formula) for own in designs) - min(scores))
    best, probe = designs[at := scores.index(min(scores))], probes[at]

    if effects and may_exit and not problem.run_steps:
        rivals = [*(own.members for own in simple), *filter(None, [best.evolved_members([probe])])]
        if problem.favours_effects(effects[0].members, rivals, settings):
            return [], ""

    smooth = np.var(designs[0].linear.residuals) < recipe.smooth_error  # the series has variance 1
    sparing = settings.average and rows < recipe.rows_to_probe_all
    needed = recipe.formula_gain if sparing else recipe.probe_gain
    found = _formula(designs[0], searcher) if smooth or gain >= needed or not may_exit else []
    if settings.early_exit and any(own.front and own.front.exact for own in found):
        return found, ""
    if problem.run_steps and (runners := _for_runs(problem, simple, searcher)):
        found, probed = runners + found, best.evolved_members([probe])
        least = min(problem.run_loss(own.members) for own in runners)
        if settings.early_exit and (
            not probed or least + recipe.run_gain < problem.run_loss(probed)
        ):
            return found, ""
    if may_exit and gain < recipe.probe_gain:
        return found, "" if found else "The search found nothing that a linear model misses."

    starts = [best.start(probe.survivors), *[best.start()] * (settings.runs - 1)]
    runs = searcher.evolve(starts, best.generations(settings.generations, recipe.search_share), 0.5)
    if (members := best.evolved_members(runs)) is None:
        return found, "No evolved model has a finite forecast for every training row."
    members = members if settings.average else ModelAverage(members.models[:1], feedback="own")
    parameters = mean(best.parameters(run.models[0]) for run in runs)
    return [*found, Candidate(EVOLVED, recipe.fitted_prior, parameters, members, best, runs)], ""


def search(problem: Problem, searcher: Searcher) -> list[Candidate]:
    """The candidates. Smoothing is the first, unless only evolved ones are wanted; effects last."""
    settings, simple = searcher.settings, searcher.settings.simple_members
    candidates = _baselines(problem, settings) if simple else []
    effects = _effects(problem, searcher)
    if not problem.designs:
        return candidates + effects
    candidates += _linear(problem.designs) if simple else []
    if simple and settings.horizon and (better := _arma(problem.designs[0])):
        candidates = [own for own in candidates if own.design is not better[0].design] + better
    evolved, note = _evolved(problem, candidates, effects, searcher)
    if not candidates and not evolved:
        raise ValueError(note)
    rivals = [own.members for own in candidates + evolved]
    if note and not (effects and problem.favours_effects(effects[0].members, rivals, settings)):
        problem.notes.append(note)
    return candidates + evolved + effects
