"""The stages that need no data: check a grammar, derive from it, compile an architecture."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, TypeAlias

from ntc.diagnostics import GrammarError, InputError, error
from ntc.grammar import Grammar, parse_grammar
from ntc.ir import Graph, Signature, parse_shape
from ntc.ir.signature import parse_covariates, parse_features
from ntc.run.grammar_files import load_grammar
from ntc.space import Candidate, Space
from ntc.space.assumptions import with_phases
from ntc.space.survey import Survey, check_space, survey, survey_unshaped

if TYPE_CHECKING:
    import torch

GrammarLike: TypeAlias = Grammar | str | Path
"""A grammar, its text, its file, or the name of a shipped one."""
ShapeLike: TypeAlias = str | int | Sequence[int]


@dataclass(frozen=True, eq=False)
class Architecture:
    """One derivation of a grammar, without weights."""

    space: Space = field(repr=False)
    candidate: Candidate = field(repr=False)

    @cached_property
    def text(self) -> str:
        """A grammar without choices, which `load_architecture` and `ntc train` read."""
        return self.space.architecture(self.candidate.derivation)

    @property
    def tree(self) -> str:
        """The parse tree, with each decision's probability."""
        return self.space.tree(self.candidate.derivation)

    @property
    def graph(self) -> Graph:
        return self.candidate.graph

    @property
    def n_params(self) -> int:
        return self.graph.params

    def export(self, target: str = "torch") -> str | bytes:
        """As numpy, torch or onnx."""
        from ntc.emit import export, find_backend

        is_text = find_backend(target).is_text
        return self.source(target) if is_text else export(self.graph, None, None, target)

    def source(self, target: str = "torch") -> str:
        from ntc.emit import emit

        return emit(self.graph, target, signature=self.space.signature)

    def module(self) -> "torch.nn.Module":
        """A fresh instance of the `Model` that `source` shows."""
        from ntc.emit import build_module

        return build_module(self.graph)

    def draw(self) -> str:
        from ntc.emit import draw

        return draw(self.graph, self.space.signature)

    _repr_svg_ = draw

    def __repr__(self) -> str:
        return self.text


def as_grammar(grammar: GrammarLike) -> Grammar:
    if isinstance(grammar, Grammar):
        return grammar
    if isinstance(grammar, str) and "=" in grammar and not grammar.endswith(".ntc"):
        return parse_grammar(grammar)
    return load_grammar(grammar)


def as_signature(input: ShapeLike, outputs: int, names: Sequence[str] = ()) -> Signature:
    """Text may end in covariates, by number or by name: `3x256+2` or `3x256+age,weight`."""
    text, plus, beside = str(input).partition("+")
    shape = parse_shape(text) if isinstance(input, str | int) else tuple(input)
    features = tuple(each for name in names for each in parse_features(name))
    covariates = parse_covariates(beside) if plus else ()
    signature = Signature(shape, outputs, features, covariates=covariates)
    if features and len(features) != shape[0]:
        raise InputError(f"there are {len(features)} names for {shape[0]} features or channels")
    return signature


def _space(grammar: GrammarLike, input: ShapeLike, outputs: int, names: Sequence[str]) -> Space:
    loaded = as_grammar(grammar)
    return Space(loaded, with_phases(as_signature(input, outputs, names), loaded))


def bind(grammar: GrammarLike, input: ShapeLike, outputs: int, names: Sequence[str] = ()) -> Space:
    """A grammar with its shapes, checked: what a `Strategy` proposes from."""
    space = _space(grammar, input, outputs, names)
    for diagnostic in check_space(space):
        if diagnostic.code == "assumed":
            logging.getLogger("ntc").warning(diagnostic.render())
    return space


def check(
    grammar: GrammarLike,
    input: ShapeLike | None = None,
    outputs: int = 1,
    names: Sequence[str] = (),
) -> Survey:
    """Raise a `GrammarError` with every error, or say how large the language is."""
    if input is not None:
        return survey(_space(grammar, input, outputs, names))
    if names or outputs != 1:
        raise InputError("--outputs and --names describe data: give its shape too, with --input")
    return survey_unshaped(as_grammar(grammar))


def derive(
    grammar: GrammarLike,
    input: ShapeLike,
    outputs: int,
    count: int = 1,
    seed: int = 0,
    names: Sequence[str] = (),
) -> list[Architecture]:
    space, rng = bind(grammar, input, outputs, names), Random(seed)
    return [Architecture(space, space.derive(rng)) for _ in range(count)]


def load_architecture(
    architecture: GrammarLike, input: ShapeLike, outputs: int, names: Sequence[str] = ()
) -> Architecture:
    return derive(without_choices(as_grammar(architecture)), input, outputs, names=names)[0]


def without_choices(grammar: Grammar) -> Grammar:
    for expression in grammar.sites:
        message = "an architecture has no choices, but here is one"
        help = "draw an architecture with `ntc derive`, or find one with `ntc search`"
        raise GrammarError(error("choice", message, expression.span, help=help))
    return grammar
