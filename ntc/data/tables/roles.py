"""Give each column of a table its role."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ntc.data.options import DataOptions
from ntc.data.splits import is_split_column
from ntc.data.tables.dates import clock_columns, find_clock, holds_dates
from ntc.data.tables.table import Table, unique_names
from ntc.diagnostics import InputError, listed
from ntc.prepare.preparation import Column, Preparation

MOST_CATEGORIES = 100
RECORD_NAME = re.compile(
    r"(?:.*[ _.])?id|index|row|record|no\.?|nr\.?|#|unnamed: 0|__index_level_0__", re.IGNORECASE
)


@dataclass(frozen=True)
class Roles:
    inputs: tuple[Column, ...]
    targets: list[str]
    """Empty where a table to predict for has none."""
    known: list[str]
    date: str | None
    record: str | None


def assign_roles(table: Table, options: DataOptions, notes: list[str]) -> Roles:
    def named(option: str) -> list[str]:
        return table.find_all(getattr(options, option), option)

    targets, inputs, known, texts = map(named, ("target", "inputs", "known", "categories"))
    weights = named("weights")
    aside = [name for option in ("drop", "split", "group", "date") for name in named(option)]
    aside += weights
    if clash := [
        name for name in targets + known if name in aside or name in set(targets) & set(known)
    ] + [name for name in weights if name in inputs]:
        raise InputError(f"{listed(clash[:1])} has two roles: name it in one option only")
    free = [name for name in table.names if name not in aside]
    date = next(iter(named("date")), None)
    if options.lags and not date:
        others = [name for name in free if name not in targets + inputs + known]
        date = find_clock(table, others) if len(free) > 1 else None
    free = [name for name in free if not date or name not in clock_columns(table, date)]
    reasons = {name: why for name in free if (why := _why_no_input(table, name, texts))}
    if not targets:
        possible = [
            name
            for name in free
            if reasons.get(name) not in ("dates", "a split")
            and name not in known
            and (table.kind(name) != "text" if options.lags else name not in inputs)
        ]
        if not possible:
            raise InputError(f"{table.name} has no column to predict")
        targets = possible[-1:]
        if len(possible) > 1:
            notes.append(f"The target is `{targets[0]}`, the last column; --target names another.")
    chosen = [name for name in inputs if name not in named("drop")]
    for name in chosen + known:
        if name == date or reasons.get(name) in ("dates", "no values", "too many categories"):
            raise InputError(f"`{name}` cannot be an input: it holds {reasons.get(name, 'dates')}")
    if options.lags:
        chosen = [name for name in targets if name not in chosen] + chosen
        chosen += [name for name in known if name not in chosen]
        if unused := [name for name in free if name not in chosen]:
            notes.append(f"Left unused: {listed(unused)}; --inputs and --known add columns.")
    elif leaked := [name for name in chosen if name in targets]:
        raise InputError(f"--inputs names the target {listed(leaked)}; for its past, use --lags")
    elif not inputs:
        chosen = [name for name in free if name not in targets and name not in reasons]
        if unused := [f"`{n}` ({why})" for n, why in reasons.items() if n not in targets]:
            notes.append(f"Left unused: {', '.join(unused)}.")
    if not chosen:
        raise InputError(
            f"{table.name} has no column to predict `{targets[0]}` from. "
            "To forecast it from its own past, give --lags"
        )
    columns = tuple(column_of(table, name, name in texts) for name in chosen)
    return Roles(columns, targets, known, date, _find_record(table, chosen + targets))


def column_of(table: Table, name: str, text: bool = False) -> Column:
    if text or table.kind(name) == "text":
        return Column(name, categories=tuple(table.coded(name)[0]))
    return Column(name)


def match_roles(table: Table, options: DataOptions, like: Preparation) -> tuple[Table, Roles]:
    """The table under the column names of training, and their roles."""
    inputs = [column.name for column in like.inputs]
    named_alike = like.file_columns != tuple(unique_names([""] * len(like.file_columns)))
    if not table.has_header or not (named_alike or all(map(table.match, inputs))):
        bare = [name for name in like.file_columns if name not in like.targets]
        layouts = {len(names): names for names in (inputs, bare, like.file_columns)}
        if len(table.names) not in layouts:
            raise InputError(
                f"the {len(table.names)} columns of {table.name} cannot be matched by name, so it "
                f"needs the training file's {len(like.file_columns)}, or just the inputs: "
                f"{listed(inputs)}"
            )
        names = dict(zip(table.names, layouts[len(table.names)], strict=True))
    else:
        names = {own: name for name in (*like.targets, *inputs) if (own := table.match(name))}
    if options.target and len(given := table.find_all(options.target, "target")) == len(
        like.targets
    ):
        names |= dict(zip(given, like.targets, strict=True))
    kept = [own for own in table.names if own in names or own not in names.values()]
    table = replace(table, frame=table.frame[kept].rename(columns=names), kinds={})
    if missing := [name for name in inputs if name not in table.names]:
        raise InputError(
            f"{table.name} lacks {listed(missing, 20)}, which the model needs. "
            f"Its columns are {listed(table.names, 12)}"
        )
    targets = list(like.targets) if set(like.targets) <= set(table.names) else []
    date = table.find(options.date, "date") if options.date else None
    if like.forecast and not date:
        others = [name for name in table.names if name not in inputs]
        date = table.match(like.forecast.date or "") or find_clock(table, others)
    known = list(like.forecast.known) if like.forecast else []
    return table, Roles(like.inputs, targets, known, date, _find_record(table, inputs + targets))


def read_inputs(
    table: Table, inputs: tuple[Column, ...]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The columns side by side, and the words of those that hold indices."""
    values, words = np.empty((len(table), len(inputs)), order="F"), {}
    for at, column in enumerate(inputs):
        if column.categories:
            words[at], codes = table.coded(column.name)
            values[:, at] = np.where(codes < 0, np.nan, codes)
        else:
            values[:, at] = table.numbers(column.name)
    return values, words


def _why_no_input(table: Table, name: str, texts: list[str]) -> str | None:
    if table.kind(name) == "empty":
        return "no values"
    if holds_dates(table, name):
        return "dates"
    if name not in texts and _names_rows(table, name):
        return "names the rows"
    if table.kind(name) == "text" and is_split_column(table, name):
        return "a split"
    if table.kind(name) == "text" or name in texts:
        return "too many categories" if len(table.coded(name)[0]) > MOST_CATEGORIES else None
    return None


def _names_rows(table: Table, name: str) -> bool:
    column = table.frame[name]
    if table.kind(name) == "text":
        return len(table) > 4 and column.is_unique
    if table.kind(name) != "number":
        return False
    if table.has_header and name == "x0" == table.names[0] and table.names[1:2] != ["x1"]:
        return column.is_unique and not (table.numbers(name) % 1).any()
    return bool(RECORD_NAME.fullmatch(name)) and column.is_unique


def _find_record(table: Table, used: list[str]) -> str | None:
    spare = (name for name in table.names if name not in used)
    return next((n for n in spare if _names_rows(table, n) or holds_dates(table, n)), None)
