"""Options that several commands share, and the groups in which a command receives them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
COUNT = click.IntRange(min=1)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _numbers(kind: Callable[[str], Any], text: str, example: str) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like {example}") from None


def _lags(_: click.Context, __: click.Parameter, text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    lags = _numbers(int, text.removesuffix(","), "12 or 1,2,12")
    return lags if "," in text else lags[0]


def _seasons(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    lengths = _numbers(float if "," in text else int, text.removesuffix(","), "12 or 48,336")
    if min(lengths) < 1:
        raise click.BadParameter(f"{text!r} is less than one step")
    return lengths if "," in text else lengths[0]


def _levels(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    given = (text for text in texts if text.lower() not in ("none", ""))
    return [level for text in given for level in _numbers(float, text, "80,95 or none")]


def _name(flag: str, help: str, *names: str, **more: Any) -> Decorator:
    return click.option(flag, *names, metavar="NAME", help=help, **more)


READING = ("column", "time", "series", "dayfirst", "decimal", "encoding", "separator", "sheet")
reading = _together(
    _name("--column", "The column to forecast, by name or position."),
    _name("--time", 'The column of times; "" numbers the rows.'),
    _name("--series", "The column that tells several series apart.  [default: unique_id]"),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _name("--encoding", "Such as cp1252 or utf-16.  [default: utf-8]"),
    click.option("--separator", metavar="CHAR", help="A character, tab or space."),
    _name("--sheet", "The sheet of a workbook."),
)

fitting = _together(
    _name("--driver", "A column whose past may help. Repeatable.", "drivers", multiple=True),
    _name(
        "--known-ahead",
        "A driver whose future is in the last rows, which have no target. Repeatable.",
        multiple=True,
    ),
    click.option(
        "--family",
        type=click.Choice(["formula", "network"]),
        help="What to evolve.  [default: formula]",
    ),
    click.option(
        "--season-length",
        metavar="N|LIST",
        callback=_seasons,
        help="Steps in a cycle, or in several: 48,336.  [default: found]",
    ),
    click.option("--holidays", metavar="REGION", help="Whose holidays: US, GB, AU-VIC."),
    click.option(
        "--lags", metavar="N|LIST", callback=_lags, help="12 for lags 1 to 12, or a list: 1,2,12."
    ),
    click.option(
        "--driver-lags",
        "exog_lags",
        metavar="N|LIST",
        callback=_lags,
        help="The same for drivers; 0 is the target's time.  [default: screened]",
    ),
    click.option(
        "--mode",
        type=click.Choice(["combined", "pooled", "per-series"]),
        help="How several series share a search.  [default: combined]",
    ),
    click.option(
        "--average/--no-average",
        default=None,
        help="Weigh several members, or forecast with one formula.  [default: average]",
    ),
    click.option(
        "--train-horizon", type=COUNT, metavar="N", help="Train and weigh members for N steps."
    ),
    click.option("--population", type=click.IntRange(4), metavar="N", help="Individuals a run."),
    click.option("--generations", type=click.IntRange(0), metavar="N", help="Generations a run."),
    click.option("--runs", type=COUNT, metavar="N", help="Independent searches."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Random seed; 0 by default."),
    click.option("--workers", type=COUNT, metavar="N", help="Processes; 1 by default."),
    click.option(
        "--max-time", type=click.FloatRange(0), metavar="SECONDS", help="Limit a fit's search."
    ),
)

forecasting = _together(
    click.option("--horizon", type=COUNT, required=True, metavar="H", help="Steps to forecast."),
    click.option(
        "--level",
        "levels",
        multiple=True,
        default=["80,95"],
        metavar="LIST",
        callback=_levels,
        help="Interval levels in percent, or none.  [default: 80,95]",
    ),
    click.option("-o", "--output", type=OUTPUT, help="Write the CSV here instead."),
)

plot = click.option("--plot", type=OUTPUT, help="Draw a picture: .png, .svg or .pdf.")
explain = click.option(
    "--explain", is_flag=True, help="Add the forecast's parts to the CSV and the picture."
)
save = click.option("--save", type=OUTPUT, help="Save the model as JSON.")
pick = click.option(
    "--pick",
    type=click.IntRange(0),
    metavar="ROW",
    help="Forecast with this row of the front alone; see show --format front.",
)
quiet = click.option("-q", "--quiet", is_flag=True, help="Print no summary or progress.")


def split(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The reader's options and the others. What was not given keeps the library's default."""
    given = {name: value for name, value in options.items() if value is not None}
    return {name: given.pop(name) for name in READING if name in given}, given
