import copy
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import ntc
from ntc.cli.app import app
from ntc.report import model_views, pages, prediction_charts
from ntc.report.charts import GRID, Axis, Chart, Series
from ntc.report.class_charts import calibration_curve, precision_recall_curve, roc_curve
from ntc.report.learned_grammar import lessons
from ntc.report.pages import comparison_page, run_page, save_report
from ntc.report.prediction_charts import confusion
from ntc.report.scores import standing
from ntc.run.comparison import compare_runs
from ntc.run.store.folder import Folder

MARKUP = "\"'></pre></svg></title><script>window.hit=1</script><img src=x onerror=window.hit=1>"
PAIRS = "start = sum(term{4}, w)\nterm = pair: w * x[0..inputs-1] * x[0..inputs-1] | w"
LINE = "start = w * x[0] + w"
NETWORK = "start = conv(4, 5) -> relu -> global_avg -> dense(outputs)\ntrain epochs = 1"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())
        self.sections = [value for name, value in self.attributes if name == "id"]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.pieces.append(data)


def page_of(run):
    return Page((run.path / "report.html").read_text(encoding="utf-8"))


def products(names="abcd"):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list(names))
    a, b, c, d = table.to_numpy().T
    return table.assign(y=a * b + c * d + 0.1 * np.sin(np.arange(200)))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    marked = products([f"{name}{MARKUP}" for name in "abcd"]).rename(columns={"y": MARKUP})
    labelled = marked.assign(**{MARKUP: np.where(marked[MARKUP] > 0, f"1{MARKUP}", f"0{MARKUP}")})
    labelled.to_csv(file := root / "<img src=x onerror=window.hit=1>.csv", index=False)
    pairs, line = ntc.parse_grammar(PAIRS, name=MARKUP), ntc.parse_grammar(LINE)
    return {
        "bayes": ntc.search_grammar(
            pairs, marked, root / "bayes", strategy="bayes", population=300, generations=3
        ),
        "classes": ntc.search_grammar(
            "sigma-pi", file, root / "classes", population=10, evaluations=35
        ),
        "horizon": ntc.train_architecture(line, "sunspots", root / "horizon", lags=2, horizon=3),
        "untested": ntc.train_architecture(line, products(), root / "untested", test=0),
    }


@pytest.mark.parametrize(
    ("name", "sections", "phrases"),
    [
        (
            "bayes",
            "score predictions effects model search learned",
            ["Residuals", "Score by generation"],
        ),
        (
            "classes",
            "score predictions effects model search",
            ["ROC curve", "Calibration", "Precision and recall", "Confusion", "majority"],
        ),
        (
            "horizon",
            "score predictions effects model",
            ["3 steps ahead", "Error at each step", "1932"],
        ),
        ("untested", "score effects model", ["there is no test score", "Formula"]),
    ],
)
def test_each_kind_of_run_gets_its_sections(runs, name, sections, phrases):
    page = page_of(runs[name])
    assert page.sections == [*sections.split(), "settings"]
    assert [phrase for phrase in phrases if phrase not in page.text] == []
    assert not re.search(r"\b(None|nan|inf)\b", re.sub(r"Source, as in.*", "", page.text))


def test_the_score_stands_with_its_interval(runs):
    summary = runs["horizon"].summary
    low, high = summary["intervals"]["nmse"]
    tile = f"test NMSE{summary['test']['nmse']:.3g}95%: {low:.3g} to {high:.3g}"
    assert tile in page_of(runs["horizon"]).text


@pytest.mark.parametrize("name", ["bayes", "classes", "comparison"])
def test_users_text_stays_text_and_nothing_is_fetched(runs, name):
    comparison = compare_runs(run.path for run in runs.values())
    page = page_of(runs[name]) if name in runs else Page(comparison_page(comparison))
    assert MARKUP in page.text
    assert not page.tags & {"script", "img", "link", "iframe", "a", "use", "image"}
    assert not [name for name, _ in page.attributes if re.match("on|src|href", name)]
    assert not re.search(r"url\(|@import", page.text)


def test_a_network_is_shown_without_its_weights(tmp_path):
    run = ntc.train_architecture(ntc.parse_grammar(NETWORK), "pulses", tmp_path / "run")
    page = page_of(run)
    blob = max(re.findall(r"[\w+/]{60,}", (run.path / "model.py").read_text()), key=len)
    assert blob not in page.text
    assert "def predict_proba" in page.text and "conv(4, 5)" in page.text
    assert "Formula" not in page.text


def test_the_command_writes_the_same_page_without_the_data(runs, tmp_path):
    folder = shutil.copytree(runs["bayes"].path, tmp_path / "moved")
    original = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    result = CliRunner().invoke(app, ["report", str(folder), "--json"])
    assert json.loads(result.stdout) == {"output": str(folder / "report.html")}
    assert (folder / "report.html").read_bytes() == original


def test_the_command_refuses_what_it_cannot_report(runs, tmp_path):
    def refusal(path):
        result = CliRunner().invoke(app, ["report", str(path)])
        assert result.exit_code == 2
        return result.stderr

    assert "is no run" in refusal(tmp_path) and not any(tmp_path.iterdir())
    folder = Folder(shutil.copytree(runs["untested"].path, tmp_path / "run"))
    with folder.locked():
        assert "another process" in refusal(folder.path)
    folder.write_record(replace(folder.read_record(), status="running", summary=None))
    assert "ntc resume" in refusal(folder.path)


def test_a_report_loads_no_library_that_it_does_not_need(runs):
    script = (
        "import sys, ntc.run; ntc.run.report.run_page(ntc.open_run(sys.argv[1]));"
        "print({'matplotlib', 'pgmpy', 'torch', 'pandas', 'sklearn', 'numba'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, runs["classes"].path]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_a_run_is_finished_only_after_its_report(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "run_page", lambda run: Folder(run.path).read_record().status)
    run = ntc.train_architecture(LINE, products(), tmp_path / "run")
    assert (page_of(run).text, ntc.open_run(run.path).status) == ("running", "finished")


def test_the_manuals_names_lead_to_the_pages():
    assert (ntc.run.report.run_page, ntc.run.report.comparison_page) == (run_page, comparison_page)


def test_a_failing_report_loses_no_run_and_leaves_no_stale_page(tmp_path, monkeypatch, caplog):
    grammar = ntc.parse_grammar(PAIRS)
    run = ntc.search_grammar(grammar, "sunspots", tmp_path / "run", lags=2, evaluations=5)
    monkeypatch.setattr(pages, "run_page", lambda run: 1 / 0)
    ntc.resume_run(run.path, evaluations=9)
    assert ntc.open_run(run.path).summary["evaluations"] == 9
    assert not (run.path / "report.html").exists()
    assert "ZeroDivisionError" in caplog.text


def test_what_cannot_be_drawn_is_left_out_with_the_reason(runs, monkeypatch):
    def refuse(self):
        raise ntc.InputError("this graph is too large to draw")

    monkeypatch.setattr(ntc.Model, "draw", refuse)
    text = Page(run_page(runs["horizon"])).text
    assert "too large to draw" in text and "Formula" in text
    monkeypatch.setattr(model_views, "MOST_NODES", 1)
    text = Page(run_page(runs["horizon"])).text
    assert "left to ntc draw" in text and "Formula" not in text


def test_a_path_that_is_no_unicode_is_spelled_out(runs, tmp_path):
    run = replace(runs["untested"], record=copy.deepcopy(runs["untested"].record))
    run.record.data.source = "caf\udce9.csv"
    save_report(run, Folder(tmp_path))
    assert r"caf\udce9.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_digits_in_a_formulas_names_are_no_numbers():
    line = r'y = 0.125*x["pH \" 7.123456"] + a1[t-12] - 2019 + 1.25e-7'
    pieces = model_views._tokens(line)
    assert "".join(text for _, text in pieces) == line
    assert [text for kind, text in pieces if kind == "number"] == ["0.125", "2019", "1.25e-7"]


@pytest.mark.parametrize(
    ("metric", "value", "interval", "words"),
    [
        ("nmse", 0.2, [0.1, 0.3], ["beats the best baseline, low", "outside"]),
        ("nmse", 0.5, [0.3, 0.7], ["loses to the best baseline, low", "may be chance"]),
        ("nmse", 0.4, None, ["is level with", "too few"]),
        ("accuracy", 0.5, [0.45, 0.55], ["loses to the best baseline, high", "outside"]),
    ],
)
def test_the_verdict_names_the_best_baseline_and_the_doubt(metric, value, interval, words):
    summary = {
        "test": {metric: value},
        "intervals": {metric: interval} if interval else {},
        "baselines": {"high": {metric: 0.9}, "low": {metric: 0.4}},
    }
    assert all(each in standing(summary).verdict for each in words)


def test_a_planted_dependency_is_told_by_the_names_of_the_columns(runs):
    learned = lessons(runs["bayes"])
    pair = next(lesson for lesson in learned.networks if lesson.alternative == "term.pair")
    assert pair.edges == [(0, 1)]
    firm = {(s.given[0][1][0], s.option[0]) for s in pair.shifts if s.given}
    assert firm and firm <= {("a", "b"), ("b", "a"), ("c", "d"), ("d", "c")}
    shift, text = pair.shifts[0], page_of(runs["bayes"]).text
    assert f"up from 25%. {shift.taken} of {shift.rows} rows" in text


def test_the_roc_curve_is_scikit_learns():
    random = np.random.default_rng(0)
    actual, scores = random.random(200) < 0.3, random.integers(20, size=200) / 20
    expected = metrics.roc_curve(actual, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_curve(actual, scores), expected)


def test_precision_and_calibration_curves_count_what_they_should():
    rng = np.random.default_rng(0)
    chances = rng.random(4000).round(2)
    holds = rng.random(4000) < chances**2
    precision, recall, _ = metrics.precision_recall_curve(holds, chances)
    np.testing.assert_allclose(
        precision_recall_curve(holds, chances), (recall[-2::-1], precision[-2::-1])
    )
    said, seen = calibration_curve(holds, chances)
    assert len(said) == 10 and seen == pytest.approx(said**2, abs=0.06)
    assert len(calibration_curve(holds[:7], chances[:7])[0]) == 1


def test_the_worst_mistakes_are_stored_with_their_peaks_and_drawn(tmp_path):
    labels = np.arange(40) % 2
    x = np.random.default_rng(0).normal(size=(40, 2, 1500)) / 10 + labels[:, None, None]
    x[38, 0, 777], labels[38] = 9, 1  # mislabelled
    split = ["train"] * 30 + ["test"] * 10
    np.savez(file := tmp_path / "waves.npz", x=x, y=np.array(["a", MARKUP])[labels], split=split)
    text = "start = global_avg -> ridge(outputs)\ntrain scale = none"
    run = ntc.open_run(ntc.train_architecture(text, file, tmp_path / "run").path)
    assert run.test_cases.worst.tolist() == [8] and run.test_cases.waveforms.max() == 9
    page = Page(run_page(run))
    assert f"{MARKUP}, taken for a" in page.text and not page.tags & {"script", "img"}


def test_levels_are_drawn_as_text(tmp_path):
    table = products().assign(a=[MARKUP, "plain"] * 100)
    page = Page(run_page(ntc.train_architecture(LINE, table)))
    assert "Never read: b, c, d." in page.text and not page.tags & {"script", "img"}
    assert MARKUP in page.text.partition("What the inputs do")[2].partition("The model")[0]


def test_many_labels_give_the_commonest_mistakes(runs, monkeypatch):
    matrix = 50 * np.eye(30, dtype=int)
    matrix[3, 7], matrix[20, 1] = 2, 9
    record = replace(runs["classes"].record, summary={"confusion": matrix.tolist()})
    run = replace(runs["classes"], record=record)
    assert confusion(run) == ([], [(9, 20, 1), (2, 3, 7)])
    monkeypatch.setattr(prediction_charts, "MOST_MATRIX_LABELS", 1)
    summary = runs["classes"].summary
    matrix = np.zeros_like(summary["confusion"])
    matrix[1, 0] = 7  # whichever mistakes the search's own model makes
    record = replace(runs["classes"].record, summary=summary | {"confusion": matrix.tolist()})
    assert f"1{MARKUP}0{MARKUP}7" in Page(run_page(replace(runs["classes"], record=record))).text


def test_a_line_breaks_at_gaps_and_rises_upwards():
    chart = Chart("", "", "", [Series("", [0, 1, 2, 3, 4], [0, 1, np.nan, np.inf, 2])])
    [(_, outline)] = chart.paths()
    assert re.findall("[ML]", outline) == ["M", "L", "M"]
    heights = [int(y) for y in re.findall(r" (\d+)", outline)]
    assert heights == sorted(heights, reverse=True) and heights[1] == GRID // 2


@pytest.mark.parametrize(
    "values", [[], [np.nan], [0, 0], [7], [1e-320], [-1e299, 1e308], [1e-9, 1e9], [1e9, 1e9 + 9]]
)
def test_an_axis_has_distinct_ticks_for_any_values(values):
    places, labels = zip(*Axis([values], may_log=True).ticks, strict=True)
    assert len(set(labels)) == len(labels) and all(0 <= place <= 100 for place in places)


def test_long_labels_get_an_exponent():
    assert [label for _, label in Axis([[0, 2.5e7]]).ticks] == ["0", "1e7", "2e7"]
    assert [label for _, label in Axis([[0, 5e5]]).ticks] == ["0", "200,000", "400,000"]


PROBE = """<script>addEventListener("load", () => {
  document.documentElement.style.width = "360px";
  const drawn = [...document.querySelectorAll(".plot path")].map(path => path.getBBox());
  document.title = JSON.stringify({
    hit: "hit" in window,
    scripts: document.scripts.length,
    linked: document.querySelectorAll("[src], [href]").length,
    fetched: performance.getEntriesByType("resource").length,
    width: document.body.scrollWidth,
    plots: [...document.querySelectorAll(".plot > svg")].map(svg => svg.clientWidth),
    drawn: drawn.filter(box => box.width > 100).length,
  });
})</script>"""


def test_a_browser_draws_the_page_at_phone_width_and_runs_nothing_of_the_users(runs, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    # Without the page's policy, so that the escaping alone is on trial.
    html = re.sub("<meta http-equiv.*", "", run_page(runs["bayes"]))
    (page := tmp_path / "page.html").write_text(html + PROBE, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync window-size=500,900 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert len(seen["plots"]) >= 4 and min(seen.pop("plots")) > 200 and seen.pop("drawn") >= 8
    assert seen == {"hit": False, "scripts": 1, "linked": 0, "fetched": 0, "width": 360}


def test_a_front_may_hold_a_model_that_c_refuses():
    run = ntc.search_grammar("sigma-pi", products(), evaluations=100)
    smallest = run.summary["front"][-1]
    del smallest["ram"], smallest["flash"]
    assert f"<td>{smallest['flops']}</td><td>-</td><td>-</td>" in run_page(run)
