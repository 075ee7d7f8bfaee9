import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import ntc
from ntc.cli.summary import run_lines
from ntc.data.loading import dataset_from_arrays

OWN = """
start = sum(term{1..6}, w)
term = w * (x[0..inputs-1] | sum(w * x[0..inputs-1], w) -> abs)
train scale = standard
train strategy = grow
"""


def table(rows=400, inputs=4):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(rows, inputs))).add_prefix("x")
    return x, random.normal(size=rows)


def front_of(run):
    return [(model.architecture, list(model.weights)) for model in run.models]


@pytest.fixture(scope="module")
def bent():
    x, noise = table()
    return x.assign(y=np.abs(x.x0 - 0.5) + x.x1 + 0.05 * noise)


@pytest.fixture(scope="module")
def grown(bent):
    return ntc.search_grammar("sigma-pi", bent, evaluations=1600)


def test_a_table_is_grown_by_default(grown):
    assert grown.record.search.strategy == "grow"
    assert any(line.endswith("counts as 1,600 candidates.") for line in run_lines(grown))
    assert grown.summary["test"]["nmse"] < 0.01 < 0.1 < grown.summary["baselines"]["linear"]["nmse"]


def test_the_front_has_good_small_models(grown, bent):
    small = next(model for model in grown.models if model.n_params <= 6)
    assert np.var(small.predict(bent.drop(columns="y")) - bent.y) < 0.03 * bent.y.var()


def test_a_resumed_search_equals_one_made_in_one_go(grown, bent, tmp_path):
    ntc.search_grammar("sigma-pi", bent, tmp_path / "run", evaluations=500)
    assert front_of(ntc.resume_run(tmp_path / "run", bent, evaluations=1600)) == front_of(grown)


def test_a_grammar_of_ones_own_grows_within_its_bounds(bent):
    run = ntc.search_grammar(OWN + "require params <= 5", bent, evaluations=1000)
    assert run.record.search.strategy == "grow"
    assert run.model.n_params == 5
    assert run.summary["test"]["nmse"] < 0.01


def test_a_threshold_in_a_skewed_column_is_found_with_one_logit():
    x, noise = table(800)
    x["x0"] = np.exp(2 * x.x0)
    y = ((x.x0 > 0.5) & (x.x0 < 3)) ^ (noise > 2.3)
    run = ntc.search_grammar("sigma-pi", x.assign(y=np.where(y, "in", "out")), evaluations=1600)
    assert run.summary["test"]["log_loss"] < 0.2 < run.summary["baselines"]["linear"]["log_loss"]
    assert run.model.architecture.startswith("start = concat(seq(0), output)")
    for formula in (run.model.source("formula"), str(run.model.formula)):
        logits = [line.split(" = ")[0] for line in formula.splitlines() if line.startswith("logit")]
        assert logits == ['logit["out"]']
    logit = float(run.model.sympy().subs(x.iloc[0].to_dict()))
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(run.model.predict_proba(x[:1])[0, 1], abs=0.02)


def test_many_weak_inputs_keep_the_whole_linear_model():
    x, noise = table(120, 30)
    y = x.sum(axis=1) / 30**0.5 + 0.7 * noise
    dataset = dataset_from_arrays(x, y, classification=False)
    run = ntc.search_grammar("sigma-pi", dataset, evaluations=1600)
    assert run.model.n_params >= 29
    assert "unit" not in run.model.architecture


def test_an_exact_line_keeps_only_its_inputs():
    x, _ = table(100, 8)
    run = ntc.search_grammar("sigma-pi", x.assign(y=2 * x.x3 - x.x5), evaluations=800)
    assert run.model.n_params == 3


@pytest.mark.parametrize(("copies", "least"), [(1, 0.95), (4, 0.85)])
def test_more_columns_than_rows_are_not_taken_for_an_exact_fit(copies, least):
    x, noise = table(530, 100)
    y, rows = 2 * x.x0 + x.x1 + 0.3 * noise, np.arange(30).repeat(copies)
    model = ntc.GrammarRegressor(max_evaluations=3100).fit(x.iloc[rows], y[rows])
    assert model.score(x[30:], y[30:]) > least


def test_a_few_heavy_rows_do_not_make_a_classifier_sure():
    random = np.random.default_rng(0)
    x = random.normal(size=(2300, 4))
    y = x[:, 0] + 0.6 * random.normal(size=len(x)) > 0
    row_weights = np.exp(2.5 * random.normal(size=300))
    model = ntc.GrammarClassifier(max_evaluations=1600).fit(x[:300], y[:300], row_weights)
    assert log_loss(y[300:], model.predict_proba(x[300:])) < 0.45


def test_a_rare_class_does_not_make_terms_cheap():
    random = np.random.default_rng(1)
    x = random.normal(size=(16200, 6))
    logits = 2 * x[:, 0] + x[:, 1] - 6.6
    y = logits + random.logistic(size=len(x)) > 0
    model = ntc.GrammarClassifier(max_evaluations=3100).fit(x[:1200], y[:1200])
    least = log_loss(y[1200:], 1 / (1 + np.exp(-logits[1200:])))
    assert log_loss(y[1200:], model.predict_proba(x[1200:])) < 1.15 * least


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        (OWN + "train loss = huber", "loss = squared"),
        (OWN + "require params >= 4", "upper bounds only"),
        (f"{OWN}let k = 1\nweights start.sum.count {{ k = 1 : 2 @9 }}", "without `weights` blocks"),
        (OWN.replace("standard", "none"), "scale = standard"),
        (
            OWN.replace("start = sum(term{1..6}, w)", "start = tanh(s)\ns = sum(term{1..6}, w)"),
            "trees such",
        ),
    ],
)
def test_where_it_does_not_apply_it_gives_way_unless_it_is_named(bent, grammar, message):
    assert ntc.search_grammar(grammar, bent, evaluations=2).record.search.strategy == "gp"
    with pytest.raises(ntc.InputError, match=message):
        ntc.search_grammar(grammar, bent, evaluations=2, strategy="grow")


def test_a_committee_does_not_average_the_front():
    x, _ = table(100, 3)
    line = x.assign(y=3 * x.x0 - 2 * x.x1)
    run = ntc.search_grammar("sigma-pi", line, evaluations=400, committee=3)
    assert run.summary["test"]["nmse"] < 1e-3
    with pytest.raises(ntc.InputError, match="without --committee"):
        ntc.search_grammar("sigma-pi", line, committee=3, strategy="grow")


@pytest.mark.parametrize(("classes", "weights"), [(2, 5), (3, 15)])
def test_a_search_of_classes_begins_with_the_linear_model(classes, weights):
    x, noise = table()
    y = pd.qcut(x.sum(axis=1) + noise, classes, labels=False)
    assert ntc.GrammarClassifier(max_evaluations=1).fit(x, y).n_params_ == weights


@pytest.mark.parametrize("bound", ["params <= 24", "nodes <= 40"])
def test_many_classes_meet_a_tight_bound(bound):
    x, noise = table(200, 18)
    y = pd.qcut(x.x0 + noise, 6, labels=False)
    grammar = ntc.load_grammar("sigma-pi", bounds=[bound])
    assert ntc.GrammarClassifier(grammar, max_evaluations=1).fit(x, y).n_params_ <= 40


def test_the_rules_of_sigma_pi_serve_a_grammar_without_a_bound(bent):
    run = ntc.search_grammar("use sigma-pi\nstart = link + link", bent, evaluations=2)
    assert run.model.n_params >= 2
