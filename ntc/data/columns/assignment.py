"""Decide each column's role: from the options and the cells, or as it was in training."""

import re
from dataclasses import replace
from functools import partial

import pandas as pd

from ntc.data.columns.dates import clock_columns, find_clock, holds_dates, holds_unix_times
from ntc.data.columns.roles import Roles, is_split_column
from ntc.data.options import ColumnOptions
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed
from ntc.prepare.preparation import Column, Preparation

MOST_CATEGORIES = 100
RECORD_NAME = re.compile(
    r"(?:.*[ _.])?id|index|row|record|no\.?|nr\.?|#|unnamed: 0|__index_level_0__", re.IGNORECASE
)


def assign_roles(table: Table, options: ColumnOptions, forecast: bool, notes: list[str]) -> Roles:
    named = partial(table.named_by, options)
    targets, inputs, known, texts = map(named, ("target", "inputs", "known", "categories"))
    aside = named("weights drop split group date")
    twice = [n for n in targets + known if n in aside or (n in targets and n in known)]
    if clash := twice + [name for name in named("weights") if name in inputs]:
        raise InputError(f"{listed(clash[:1])} has two roles: name it in one option only")
    free = [name for name in table.names if name not in aside]
    date = next(iter(named("date")), None)
    if forecast and not date:
        others = [name for name in free if name not in targets + inputs + known]
        date = find_clock(table, others) if len(free) > 1 else None
    free = [name for name in free if not date or name not in clock_columns(table, date)]
    wanted = list(filter(options.grammar_names, free))
    screened = [name for name in free if name not in wanted or table.kind(name) != "number"]
    reasons = {name: why for name in screened if (why := _why_no_input(table, name, texts))}
    if not targets:
        possible = [
            name
            for name in free
            if reasons.get(name) not in ("dates", "a split")
            and name not in known + named("by")
            and (table.kind(name) != "text" if forecast else name not in inputs + wanted)
        ]
        if not possible:
            raise InputError(f"{table.name} has no column to predict")
        targets = possible[-1:]
        if not forecast and _is_constant(table, targets[0]):
            raise InputError(
                f"the last column, `{targets[0]}`, has one value only, so there is nothing to "
                "predict: name another with --target"
            )
        if free[-1] in wanted:
            notes.append(
                f"The target is `{targets[0]}`, since the grammar reads the last column, "
                f"`{free[-1]}`; --target names another."
            )
        elif len(possible) > 1:
            notes.append(f"The target is `{targets[0]}`, the last column; --target names another.")
    chosen = [name for name in inputs if name not in named("drop")]
    for name in chosen + known:
        if name != date and table.kind(name) == "number":
            continue  # Numbers that look like dates are quantities if an option says so.
        if name == date or reasons.get(name) in ("dates", "no values", "too many categories"):
            raise InputError(f"`{name}` cannot be an input: it holds {reasons.get(name, 'dates')}")
    if forecast:
        chosen = [name for name in targets if name not in chosen] + chosen
        chosen += [name for name in known if name not in chosen]
    elif leaked := [name for name in chosen if name in targets]:
        raise InputError(f"--inputs names the target {listed(leaked)}; for its past, use --lags")
    elif not inputs:
        chosen = [name for name in free if name not in targets and name not in reasons]
        # With nothing else to predict from, what looks like seconds may be a frequency.
        chosen = chosen or [n for n in reasons if n not in targets and holds_unix_times(table, n)]
        if unused := [f"`{n}` ({why})" for n, why in reasons.items() if n not in targets + chosen]:
            notes.append(f"Left unused: {', '.join(unused)}.")
    if not chosen:
        raise InputError(
            f"{table.name} has no column to predict `{targets[0]}` from. "
            "To forecast it from its own past, give --lags"
        )
    columns = tuple(column_of(table, name, name in texts) for name in chosen)
    notes += filter(None, map(_about_spellings, columns))
    record = _find_record(table, chosen + targets)
    return Roles(table, options, targets, columns, known, date, record)


def _about_spellings(column: Column) -> str | None:
    """They are not merged, since `a` and `A` can be two things."""
    first: dict[str, str] = {}
    for word in column.categories:
        if (other := first.setdefault(word.casefold(), word)) != word:
            return (
                f"`{column.name}` has both `{other}` and `{word}`, which count as two categories. "
                "If they are one, spell them alike."
            )
    return None


def column_of(table: Table, name: str, text: bool = False) -> Column:
    if text or table.kind(name) == "text":
        return Column(name, categories=tuple(table.coded(name)[0]))
    return Column(name)


def match_roles(table: Table, options: ColumnOptions, preparation: Preparation) -> Roles:
    """The table under the column names of training."""
    inputs, targets = [column.name for column in preparation.inputs], list(preparation.targets)
    if not table.has_header or not (preparation.had_header or all(map(table.match, inputs))):
        bare = [name for name in preparation.file_columns if name not in targets]
        layouts = {len(names): names for names in (inputs, bare, preparation.file_columns)}
        if len(table.names) not in layouts:
            raise InputError(
                f"the {len(table.names)} columns of {table.name} cannot be matched by name, so it "
                f"needs the training file's {len(preparation.file_columns)}, or just the inputs: "
                f"{listed(inputs)}"
            )
        names = dict(zip(table.names, layouts[len(table.names)], strict=True))
    else:
        names = {own: name for name in targets + inputs if (own := table.match(name))}
    if len(given := table.named_by(options, "target")) == len(targets):
        names |= dict(zip(given, targets, strict=True))
    kept = [own for own in table.names if own in names or own not in names.values()]
    table = replace(table, frame=table.frame[kept].rename(columns=names))
    table.refuse_missing([name for name in inputs if name not in table.names])
    targets = targets if set(targets) <= set(table.names) else []
    date = table.find(options.date, "date") if options.date else None
    if preparation.forecast and not date:
        passed_over = [*inputs, *preparation.file_columns]
        others = [name for name in table.names if name not in passed_over]
        date = table.match(preparation.forecast.date or "") or find_clock(table, others)
    record = _find_record(table, inputs + targets)
    return Roles(table, options, targets, preparation.inputs, date=date, record=record)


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
    is_index = name == "x0" and table.starts_unnamed
    if not (is_index or RECORD_NAME.fullmatch(name)) or not column.is_unique:
        return False
    return not (pd.to_numeric(column, errors="coerce") % 1).any()


def _is_constant(table: Table, name: str) -> bool:
    column = table.frame[name]
    return column.iloc[:1000].nunique() <= 1 and column.nunique() == 1


def _find_record(table: Table, used: list[str]) -> str | None:
    spare = (name for name in table.names if name not in used)
    return next((n for n in spare if _names_rows(table, n) or holds_dates(table, n)), None)
