"""A grammar compiler toolkit for neural trees and networks.

Each name loads its module on first use, so importing ntc is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ntc.api.architectures import Architecture, bind, check, derive, load_architecture
    from ntc.api.learning import learn_grammar
    from ntc.api.optimise import minimise
    from ntc.api.predictions import predict_data
    from ntc.api.runs import fine_tune, resume_run, search_grammar, train_architecture
    from ntc.diagnostics import GrammarError, InputError
    from ntc.estimators import GrammarClassifier, GrammarRegressor
    from ntc.grammar import Grammar, parse_grammar
    from ntc.ops import Operator, Parameter, ShapeError, add_operator
    from ntc.ops.plugins import load_plugin
    from ntc.run.grammar_files import load_grammar
    from ntc.run.model import Model
    from ntc.run.run import Run, open_run
    from ntc.search.strategies import Strategy
    from ntc.search.trials import Trial

_HOMES = {
    "api.architectures": ("Architecture", "bind", "check", "derive", "load_architecture"),
    "api.learning": ("learn_grammar",),
    "api.optimise": ("minimise",),
    "api.predictions": ("predict_data",),
    "api.runs": ("fine_tune", "resume_run", "search_grammar", "train_architecture"),
    "diagnostics": ("GrammarError", "InputError"),
    "estimators": ("GrammarClassifier", "GrammarRegressor"),
    "grammar": ("Grammar", "parse_grammar"),
    "run.grammar_files": ("load_grammar",),
    "ops": ("Operator", "Parameter", "ShapeError", "add_operator"),
    "ops.plugins": ("load_plugin",),
    "run.model": ("Model",),
    "run.run": ("Run", "open_run"),
    "search.strategies": ("Strategy",),
    "search.trials": ("Trial",),
}

__all__ = [
    "Architecture",
    "Grammar",
    "GrammarClassifier",
    "GrammarError",
    "GrammarRegressor",
    "InputError",
    "Model",
    "Operator",
    "Parameter",
    "Run",
    "ShapeError",
    "Strategy",
    "Trial",
    "add_operator",
    "bind",
    "check",
    "derive",
    "fine_tune",
    "learn_grammar",
    "load_architecture",
    "load_grammar",
    "load_plugin",
    "minimise",
    "open_run",
    "parse_grammar",
    "predict_data",
    "resume_run",
    "search_grammar",
    "train_architecture",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"ntc.{module}"), name)
    raise AttributeError(f"module 'ntc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
