import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from ntc.emit import build_module, read_weights
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.space import Space


@pytest.fixture(scope="session")
def derive():
    """A graph from a grammar's text, with seeded weights."""
    import torch

    def derive(text, shape=(3,), outputs=1, seed=0):
        graph = Space(parse_grammar(text), Signature(shape, outputs)).derive(Random(seed)).graph
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return graph, read_weights(graph, build_module(graph))

    return derive


@pytest.fixture(scope="session")
def awkward_trees():
    """A grammar of every scalar form, with constants and shared values in every position."""
    return """
        start = concat(e{outputs})
        e = x[0..inputs-1] @4 | w | 2 | -0.5 | 0 | e + e | e - e | e * e | e / e | -e
          | e -> x * x + x | sum(e{1..3}) | prod(e{1..3})
          | e -> (sin | cos | exp | log | sqrt | square | tanh | sigmoid | threshold | relu
                  | leaky_relu | gelu | silu | abs | gauss | softsign) @4
        require depth(e) <= 5
    """


@pytest.fixture(scope="session")
def awkward_names():
    injection = '"""\nraise SystemExit  # noqa \\'
    wide = "\N{LATIN SMALL LIGATURE FI}n \N{GREEK SMALL LETTER ALPHA} <b>&"
    return ("class", "heart rate (%)", injection, "'F'", "sin", "t", wide, "a\r\x00" * 40)


@pytest.fixture
def ruff(tmp_path):
    """What the project's lint rules find in some sources."""

    def ruff(sources):
        for number, source in enumerate(sources):
            (tmp_path / f"model_{number}.py").write_text(source, encoding="utf-8")
        config = Path(__file__).resolve().parents[2] / "pyproject.toml"
        command = [sys.executable, "-m", "ruff", "check", "-q", "--no-cache", "--config", config]
        done = subprocess.run([*command, tmp_path], capture_output=True, text=True)
        return done.stdout + done.stderr

    return ruff
