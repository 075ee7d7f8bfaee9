"""Fills the templates. They escape all text; only a model's picture goes in as markup."""

import logging
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ntc.diagnostics import InputError, counted
from ntc.report import (
    effect_charts,
    learned_grammar,
    mistakes,
    model_views,
    prediction_charts,
    scores,
    search_progress,
)
from ntc.report.words import estimate, number, percent, spoken
from ntc.run.comparison import Comparison
from ntc.run.run import Run
from ntc.run.store.folder import REPORT, Folder

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    estimate=estimate, number=number, percent=percent, counted=counted, spoken=spoken
)


def run_page(run: Run) -> str:
    if not run.summary:
        raise InputError(f"{run.path} has no result yet: go on with `ntc resume {run.path}`")
    is_search = bool(run.space.grammar.sites)
    return _render(
        "run.jinja",
        record=run.record,
        summary=run.summary,
        run=run,
        source=run.record.data.source and PurePath(run.record.data.source).name,
        is_search=is_search,
        facts=_facts(run, is_search),
        scores=scores.standing(run.summary, run.record.training.metric),
        predictions=prediction_charts.charts(run),
        most_targets=prediction_charts.MOST_TARGETS,
        confusion=prediction_charts.confusion(run),
        waveforms=mistakes.waveforms(run),
        effects=effect_charts.explanation(run.model),
        most_open=effect_charts.MOST_OPEN,
        model=model_views.views(run.model),
        progress=search_progress.search_charts(run),
        lessons=learned_grammar.lessons(run),
    )


def comparison_page(comparison: Comparison) -> str:
    return _render(
        "comparison.jinja",
        comparison=comparison,
        curves=search_progress.best_so_far_chart(comparison),
        spreads=scores.spreads(comparison),
    )


def save_report(run: Run, folder: Folder) -> None:
    """No failure here may keep the run from finishing, or leave an older report behind."""
    try:
        (folder.path / REPORT).unlink(missing_ok=True)
        folder.write(REPORT, run_page(run))
    except Exception as failure:
        logging.getLogger("ntc").warning(
            f"The report failed: {failure!r}. The models are saved: try `ntc report {folder.path}`."
        )


def _facts(run: Run, is_search: bool) -> dict[str, dict[str, Any]]:
    record, data = run.record, run.record.data
    cases = {f"{part} cases": f"{count:,}" for part, count in run.summary["parts"].items()}
    search = asdict(record.search) | record.budget._asdict() | {"start": None} if is_search else {}
    return {
        "Data": {"source": data.source, **data.options, **cases, "hash": data.digest[:12]},
        "Settings": {"grammar": record.grammar, **search, **asdict(record.training)},
        "Versions": record.versions,
    }


def _render(template: str, **values: Any) -> str:
    page = _TEMPLATES.get_template(template).render(values)
    return page.encode(errors="backslashreplace").decode()  # a path need not be valid Unicode
