"""Runs the manual's commands and snippets, and the examples, each page in an empty folder."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(page.relative_to(ROOT)) for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
)
GUIDES = [page for page in PAGES if "guides" in page]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("page", ["README.md", "docs/reference/api.md", *GUIDES])
def test_every_block_runs(page):
    """A grammar or a C file begins with its name. Blocks of other kinds are only shown."""
    blocks = re.findall(r"^```(ntc|c|sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert len(blocks) >= 2
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        elif language == "sh":
            done = subprocess.run(["bash", "-ec", text], capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr
        elif name := re.match(r"(?:#|//) (\S+\.\w+)[:\n]", text):
            Path(name[1]).write_text(text)


def test_the_readmes_grammar_is_the_demos_and_beats_the_linear_model():
    import ntc

    grammar = (ROOT / "examples" / "cars.ntc").read_text()
    assert grammar in (ROOT / "README.md").read_text()
    for seed in range(5):
        summary = ntc.search_grammar(grammar, "cars", evaluations=300, seed=seed).summary
        assert summary["test"]["nmse"] < summary["baselines"]["linear"]["nmse"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", (ROOT / page).read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize(
    ("script", "printed"), [("forecast.py", "persistence"), ("own_grammar.py", "energy = ")]
)
def test_examples_run(script, printed, capsys):
    runpy.run_path(str(ROOT / "examples" / script))
    assert printed in capsys.readouterr().out


def test_bayes_solves_a_royal_tree_that_context_free_learning_does_not():
    import ntc

    text, objective, _, _ = runpy.run_path(str(ROOT / "examples" / "puzzles.py"))["PUZZLES"][
        "royal"
    ]
    space = ntc.bind(text.replace("<= 6", "<= 4"), input=2, outputs=1)
    scores = [
        ntc.minimise(space, objective, 2000, goal=-384, strategy=name, population=100).score
        for name in ("bayes", "context-free")
    ]
    assert scores[0] == -384 < scores[1]


@pytest.mark.parametrize(
    ("name", "published"),
    [("alexnet-a", 24e6), ("alexnet-b", 2.8e6), ("net-a", 80_000), ("net-b", 31_000)],
)
def test_the_papers_baselines_have_its_sizes(name, published):
    import ntc

    architecture = ntc.load_architecture(ROOT / "examples" / "wong" / f"{name}.ntc", "1x5000", 2)
    assert architecture.n_params == pytest.approx(published, rel=0.03)


def test_the_puzzles_score_their_known_optima():
    import ntc

    puzzles = runpy.run_path(str(ROOT / "examples" / "puzzles.py"))["PUZZLES"]
    optima = {
        "royal": "start = sum(d{5})\nd = sum(c{4})\nc = sum(b{3})\nb = sum(abs(x[0]){2})",
        "dmax": "start = prod(prod(s{5}){4}, prod(s{4}, sum(x[0]{5})))\ns = sum(x[1]{5})",
    }
    for name, (_, objective, goal, _) in puzzles.items():
        assert objective(ntc.load_architecture(optima[name], 2, 1)) == pytest.approx(goal)
