"""Fills the templates. They escape all text; only a model's picture goes in as markup."""

import logging
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ntc.diagnostics import InputError, counted
from ntc.report import (
    learned_grammar,
    model_views,
    prediction_charts,
    scores,
    search_progress,
    words,
)
from ntc.run.folder import REPORT, Folder

if TYPE_CHECKING:
    from ntc.run.comparison import Comparison
    from ntc.run.run import Run


def run_page(run: "Run") -> str:
    if not run.summary:
        raise InputError(f"{run.path} has no result yet: go on with `ntc resume {run.path}`")
    is_search = bool(run.space.grammar.sites)
    return _render(
        "run.jinja",
        **run.record,
        run=run,
        source=run.record["data"]["source"] and PurePath(run.record["data"]["source"]).name,
        is_search=is_search,
        facts=_facts(run.record, is_search),
        scores=scores.standing(run.summary),
        predictions=prediction_charts.charts(run),
        most_targets=prediction_charts.MOST_TARGETS,
        confusion=prediction_charts.confusion(run),
        model=model_views.views(run.model),
        progress=search_progress.search_charts(run),
        lessons=learned_grammar.lessons(run),
    )


def comparison_page(comparison: "Comparison") -> str:
    return _render(
        "comparison.jinja",
        comparison=comparison,
        curves=search_progress.best_so_far_chart(comparison),
        spreads=scores.spreads(comparison),
    )


def save_report(run: "Run", folder: Folder) -> None:
    """The run is saved by now, so no failure here may end it or leave an older report behind."""
    try:
        (folder.path / REPORT).unlink(missing_ok=True)
        folder.write(REPORT, run_page(run))
    except Exception as failure:
        logging.getLogger("ntc").warning(
            f"The run is saved, but its report failed: {failure!r}. Try `ntc report {folder.path}`."
        )


def _facts(record: dict[str, Any], is_search: bool) -> dict[str, dict[str, Any]]:
    data, settings = record["data"], record["settings"]
    cases = {f"{part} cases": f"{count:,}" for part, count in record["summary"]["parts"].items()}
    search = settings["search"] | settings["budget"] | {"start": None} if is_search else {}
    return {
        "Data": {"source": data["source"], **data["options"], **cases, "hash": data["digest"][:12]},
        "Settings": {"grammar": settings["grammar"], **search, **settings["training"]},
        "Versions": record["versions"],
    }


def _render(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(values)
    return page.encode(errors="backslashreplace").decode()  # a path need not be valid Unicode


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": words.number,
        "percent": words.percent,
        "counted": counted,
        "spoken": words.spoken,
    }
    return environment
