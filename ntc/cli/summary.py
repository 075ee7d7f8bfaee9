"""The closing summary of a run, as lines of text."""

import shlex
from collections.abc import Sequence
from typing import Any

from ntc.cli.output import table
from ntc.diagnostics import counted
from ntc.report.words import estimate, number, percent
from ntc.run.run import Run
from ntc.tasks.metrics import METRICS

MOST_FRONT_ROWS = 8
MOST_STEP_ROWS = 8
MOST_PART_ROWS = 24
MOST_CLASS_ROWS, MOST_IMPORTANCES = 12, 5
LONGEST_FORMULA, LONGEST_IN_FRONT = 400, 60  # characters


def run_lines(run: Run, options: Sequence[str] = ()) -> list[str]:
    summary, cases = run.summary, run.summary["parts"]
    heading = f"On {summary['cases']:,} test cases"
    if folds := summary.get("folds"):
        heading = f"On {summary['cases']:,} held-out cases, pooled over {len(folds)} folds"
    paragraphs = [
        summary["notes"],
        _search_lines(run) if run.space.grammar.sites else [],
        [
            f"The model has {counted(summary['params'], 'param')} and "
            f"{counted(summary['nodes'], 'node')}, "
            f"and was fitted on {cases['train'] + cases['valid']:,} cases.",
            *([f"Its loss is `{summary['loss']}`."] if "loss" in summary else []),
            *([footprint_line(summary["ram"], summary["flash"])] if "ram" in summary else []),
        ],
        _formula_lines(run),
        _constant_lines(summary.get("constants", [])),
        _importance_lines(summary.get("importances", {})),
        score_lines(summary, heading, run.record.training.metric)
        or ["No cases were held out, so there is no test score."],
        [
            "These scores are of model.py, which never saw the test rows. Forecasts past the end",
            "use model_refitted.py: the same architecture, refitted on all rows.",
        ]
        if summary["refitted"]
        else [],
        _front_lines(summary["front"]),
        [
            f"Saved in {run.path}. Its model.py runs without ntc.",
            f"  ntc predict {shlex.join([str(run.path), 'DATA', *options])}",
            *["With --bands, that adds each row's interval."] * bool(run.model.preparation.band),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines).split("\n")


def footprint_line(ram: int, flash: int) -> str:
    return f"In C, its data takes {ram:,} bytes of RAM and {flash:,} of flash."


def score_lines(scores: dict[str, Any], heading: str, chosen: str | None = None) -> list[str]:
    if not scores["test"]:
        return []
    metrics = [n for n in METRICS if (METRICS[n].shown or n == chosen) and n in scores["test"]]
    rows = [["", *metrics]]
    for name, values in {"model": scores["test"], **scores["baselines"]}.items():
        rows.append([name.replace("_", " "), *(number(values[each]) for each in metrics)])
        if name == "model" and (intervals := scores["intervals"]):
            rows.append(["  95% interval", *_ends(intervals, metrics)])
    lines = [f"{heading}:", *table(rows)]
    if "exact_match" in scores["test"]:
        shown, own = [name for name in metrics if name != "exact_match"], scores["targets"].items()
        rows = [[name, *(number(values[each]) for each in shown)] for name, values in own]
        lines += ["All but exact_match are means over the labels:", *table([["", *shown], *rows])]
    if scores["positive"] is not None:
        lines.append(f"  Sensitivity is that to the label {scores['positive']!r}.")
    if (bands := scores["bands"]) and bands["coverage"] is not None:
        kind = "forecast" if "mase" in scores["test"] else "prediction"
        lines.append(f"  {bands['level']:.0%} {kind} intervals covered {bands['coverage']:.0%}.")
    lines += _class_lines(scores.get("classes", {}))
    folds = {str(number): own for number, own in enumerate(scores.get("folds", []), 1)}
    lines += _part_lines("fold", folds, metrics)
    lines += _part_lines("subgroup", scores.get("subgroups", {}), metrics)
    if steps := scores["steps"]:
        rows = [["step", *(name.replace("_", " ") for name in steps)]]
        for step in _spread(len(steps["model"]), MOST_STEP_ROWS):
            rows.append([str(step + 1), *(number(errors[step]) for errors in steps.values())])
        lines += ["RMSE by step ahead:", *table(rows)]
    return lines


def _part_lines(kind: str, parts: dict[str, Any], metrics: list[str]) -> list[str]:
    rows = [["", "cases", *metrics]]
    for name, own in list(parts.items())[:MOST_PART_ROWS]:
        rows.append([name, f"{own['cases']:,}", *(number(own["test"].get(m)) for m in metrics)])
        if own["intervals"] and kind == "subgroup":
            rows.append(["  95% interval", "", *_ends(own["intervals"], metrics)])
    more = [f"  And {len(parts) - MOST_PART_ROWS:,} more, which --json lists."]
    return [f"By {kind}:", *table(rows), *more * (len(parts) > MOST_PART_ROWS)] if parts else []


def _ends(intervals: dict[str, list[float]], metrics: list[str]) -> list[str]:
    return ["..".join(number(end, 3) for end in intervals.get(name, ())) for name in metrics]


def _class_lines(classes: dict[str, Any]) -> list[str]:
    """Of many classes, those that are found least often."""
    shown, heading = list(classes), "By class:"
    if len(shown) > MOST_CLASS_ROWS:
        present = (name for name in shown if classes[name]["cases"])
        shown = sorted(present, key=lambda name: classes[name]["sensitivity"])[:MOST_CLASS_ROWS]
        heading = f"The {len(shown)} classes that are missed most, of {len(classes)}:"
    rows = [["", "cases", "sensitivity", "95% interval", "precision", "95% interval"]]
    for name in shown:
        own = classes[name]
        rows.append([name, f"{own['cases']:,}"])
        for metric in ("sensitivity", "precision"):
            ends = "..".join(f"{end:.3f}" for end in own["intervals"].get(metric, ()))
            rows[-1] += [number(own[metric], 3), ends]
    return [heading, *table(rows)] if classes else []


def _importance_lines(importances: dict[str, float]) -> list[str]:
    first = [f"{name} {percent(share)}" for name, share in importances.items()][:MOST_IMPORTANCES]
    more = f", and {len(importances) - len(first)} more" * (len(importances) > len(first))
    return [f"The inputs by importance: {', '.join(first)}{more}."] if first[1:] else []


def _formula_lines(run: Run) -> list[str]:
    """Constants have a table of their own."""
    summary = run.summary
    lines = summary.get("formula", "").splitlines()[len(summary.get("constants", [])) :]
    if not 0 < sum(map(len, lines)) <= LONGEST_FORMULA:
        return []
    return ["Formula, rounded:", *(f"  {line}" for line in lines), *run.model.formula.omissions()]


def _constant_lines(constants: list[dict[str, Any]]) -> list[str]:
    rows = [
        [
            each["name"],
            estimate(each["value"], each["error"]),
            each["remark"] or f"{each['error']:.2g}",
        ]
        for each in constants
    ]
    return ["Constants:", *table([["", "value", "standard error"], *rows])] if rows else []


def _search_lines(run: Run) -> list[str]:
    summary = run.summary
    lines = [
        f"{run.record.search.strategy} tried {counted(summary['evaluations'], 'candidate')} in "
        f"{summary['seconds']:.1f} s and {counted(summary['generations'], 'whole generation')}: "
        f"{summary['trained']:,} trained, "
        f"{counted(summary['evaluations'] - summary['trained'], 'duplicate')}, "
        f"{summary['diverged']:,} diverged."
    ]
    if run.record.search.strategy == "grow":  # most of what it counts is screened, not trained
        lines = [
            f"grow searched for {summary['seconds']:.1f} s, which counts as "
            f"{counted(summary['evaluations'], 'candidate')}."
        ]
    if failed := summary["failed"]:
        lines.append(f"{counted(failed, 'candidate')} ran out of memory or time: see the journal.")
    if summary["stopped"] == "exhausted":
        lines.append("It stopped early, since it found nothing new.")
    if summary["stopped"] == "found":
        lines.append("It stopped early: the errors look like noise, and nothing shorter turned up.")
    may_have_hurried = not run.model.graph.is_tree  # a network shortens its descent to keep time
    if summary["stopped"] == "time" and "folds" not in summary and not may_have_hurried:
        lines.append(
            f"To repeat it exactly, give --evaluations {summary['evaluations']}, not --time."
        )
    return lines


def _front_lines(front: list[dict[str, Any]]) -> list[str]:
    if len(front) < 2:
        return []
    measures = "params", "flops", "ram", "flash"
    sizes = [name for name in measures if any(name in m for m in front)]
    rows = [["--pick", *sizes, "score"]]
    places = _spread(len(front), MOST_FRONT_ROWS)
    for place in places:
        model = front[place]
        cells = (f"{model[name]:,}" if name in model else "-" for name in sizes)
        rows.append([str(place), *cells, number(model["score"])])
    formulas = [front[place].get("formula", "").replace("\n", "; ") for place in places]
    shown = [
        each if 0 < len(each) <= LONGEST_IN_FRONT else f"{each[: LONGEST_IN_FRONT - 3]}..."
        for each in formulas
    ]
    last = ["formula", *shown] if any(formulas) else [""] * len(rows)
    return [
        "Smaller or cheaper models, by the score that ranked them (lower is better):",
        *(f"{line}  {formula}".rstrip() for line, formula in zip(table(rows), last, strict=True)),
    ]


def _spread(count: int, most: int) -> list[int]:
    """At most `most` positions from the first to the last."""
    return sorted({round(step * (count - 1) / (most - 1)) for step in range(most)})
