"""On small random grammars, what ntc works out must agree with listing every derivation."""

from random import Random
from typing import NamedTuple

import pytest

from ntc.diagnostics import GrammarError
from ntc.grammar import format_grammar, loader, parse_grammar
from ntc.grammar.analysis.counting import count_derivations
from ntc.grammar.constraints import RejectionError
from ntc.ir import Signature
from ntc.space import Probabilities, Space
from ntc.space.derive.distributions import Distribution
from ntc.space.genes import BLANK
from ntc.space.match.matching import find_derivation
from ntc.space.survey import check_space

SEEDS = range(100)
MOST_LISTED = 150


class Writer:
    def __init__(self, seed, layers=False, mistakes=False):
        self.rng = Random(seed)
        self.layers = layers
        self.mistakes = mistakes

    def grammar(self):
        lets = [f"let n = {self.number([], 1)}", f"let m = {self.number(['n'], 1)}"]
        lets.append(f"let shared = {self.block(['n'], [], 1)}")
        numbers = ["n", "m"]
        calls = ["shared", "tree", "scaled(N)", "twice(N, B)"]
        end = " -> global_avg -> dense(outputs)" if self.layers else " -> tanh"
        rules = [
            f"start = ({self.block(numbers, calls, 2)}){end}",
            f"tree = {self.block(numbers, [], 0)} @3 | {self.block(numbers, ['tree'], 1)}",
            f"scaled(p) = {self.block([*numbers, 'p'], calls[:2], 1)} -> x",
            f"twice(p, f) = {self.block(['p'], ['f', 'f'], 2)} -> x",
        ]
        return "\n".join([*lets, *rules, f"require depth(tree) <= {self.rng.randint(1, 3)}"])

    def number(self, names, depth):
        forms = ["1", "2", *names * 2]
        if depth:
            forms += ["(N | N)", "(1..N)", "min(N, N)", "(N + 1)"]
            forms += ["(N / 2)", "(N - N)", "(2..N)"] * self.mistakes
        return self.filled(self.rng.choice(forms), names, [], depth)

    def block(self, numbers, calls, depth):
        if self.layers:
            forms = ["x", "relu", "conv(N, 3)", "maxpool(N)", "conv(channels, 1)"]
        else:
            forms = ["w", "x[0]", "x[0..1]", "(N * x[1])"]
        forms = [*forms, *calls * 2]
        if depth:
            forms = [*calls, "(B | B)", "(B | B)", "(B + B)", "(B * B - B)", "sum(B{N})"]
            forms += ["prod(w, B{0..N})", "sum((B * (1..i)){i: N})"]
            forms += ["(B -> B)", "seq(B{0..N})", "concat(B, B)"] if self.layers else []
            forms += [] if self.layers else ["(B -> x * x)", "(B -> seq((sin | -x){0..N}))"]
        elif any("B" in each for each in calls):
            forms = [each for each in forms if "B" not in each]
        return self.filled(self.rng.choice(forms), numbers, calls, depth)

    def filled(self, form, numbers, calls, depth):
        def part(letter):
            if letter == "N":
                is_argument = "B" in form or (not depth and "," in form)
                return self.number(numbers, self.rng.randint(0, 1) if is_argument else 0)
            return self.block(numbers, calls, depth - 1) if letter == "B" else letter

        return "".join(map(part, form))


class SharingWriter(Writer):
    """Also writes powers, ranges of channels, constants, shared blocks and named values."""

    def grammar(self):
        self.names = []
        lets = f"let g = shared({self.block([], [], 0)})\nlet K = constant(start=1 | 2)\n"
        self.names = ["g", "K"]
        return lets + super().grammar().replace("shared", "same")

    def number(self, names, depth):
        if depth and self.rng.random() < 0.2:
            return self.filled(self.rng.choice(["2^N", "{ r = N, r * r }"]), names, [], 0)
        return super().number(names, depth)

    def block(self, numbers, calls, depth):
        chance, known = self.rng.random(), self.names
        if not depth and known and chance < 0.4:
            return self.rng.choice(known)
        if not depth and self.layers and chance < 0.5:
            return "x[0:(1 | 2)]"
        if not depth or chance > 0.3:
            return super().block(numbers, calls, depth)
        if chance < 0.1:
            return self.filled("(B)^(N)" if self.layers else "(B)^(N | w)", numbers, calls, depth)
        count, first = self.number(numbers, 1), self.block(numbers, calls, depth - 1)
        self.names = [*known, "a", "a"]
        second = self.block([*numbers, "k"], calls, depth - 1)
        self.names = [*known, "a", "b", "b"]
        result = super().block([*numbers, "k"], calls, 1)
        self.names = known
        return f"{{ k = {count}, a = {first}, b = {second}, {result} }}"


writers = pytest.mark.parametrize("writer", [Writer, SharingWriter])


class Odometer(Probabilities):
    """Forces each sequence of options in turn."""

    def __init__(self):
        super().__init__({"": ()})
        self.places, self.sizes, self.taken = [], [], []

    def distribution(self, site, distribution, frame):
        if len(self.sizes) == len(self.places):
            self.places.append(0)
        place = self.places[len(self.sizes)]
        self.sizes.append(len(distribution.options))
        self.taken.append((site, distribution.options[place]))
        return Distribution([distribution.options[place]], [distribution.names[place]], [1.0])

    def advance(self):
        while self.places and self.places[-1] + 1 == self.sizes[len(self.places) - 1]:
            self.places.pop()
        self.sizes, self.taken = [], []
        if self.places:
            self.places[-1] += 1
        return bool(self.places)


class Fate(NamedTuple):
    taken: list
    rejection: object


def list_all(space):
    odometer, fates = Odometer(), []
    while len(fates) < MOST_LISTED:
        try:
            space.replay(BLANK, Random(0), odometer)
            fates.append(Fate(odometer.taken, None))
        except RejectionError as rejection:
            fates.append(Fate(odometer.taken, rejection.diagnostic))
        if not odometer.advance():
            return fates
    return None


@pytest.fixture(autouse=True)
def _give_up_early(monkeypatch):
    monkeypatch.setattr("ntc.space.space.MOST_DRAWS", MOST_LISTED)


def space_of(text, layers=False, outputs=1):
    return Space(parse_grammar(text), Signature((2, 5) if layers else (2,), outputs))


@writers
def test_counts_agree_with_listing(writer):
    compared = 0
    for seed in SEEDS:
        outputs = 1 + (seed % 4 == 0)
        space = space_of(writer(seed).grammar(), outputs=outputs)
        if fates := list_all(space):
            count = count_derivations(space.program.nestings, space.program.sizes, outputs)
            assert (count.whole, count.is_lower_bound) == (len(fates), False), seed
            compared += len(fates) > 3
    assert compared > 25


@writers
def test_mistakes_in_numbers_are_those_that_some_derivation_makes(monkeypatch, writer):
    verdicts = []
    for seed in SEEDS:
        text = writer(seed, mistakes=True).grammar()
        with monkeypatch.context() as patch:
            patch.setattr(loader, "check_numbers", lambda *_: [])
            fates = list_all(space_of(text))
        if not fates:
            continue
        try:
            check_space(space_of(text))
            verdicts.append(False)
        except GrammarError:
            verdicts.append(True)
        assert verdicts[-1] == any(fate.rejection for fate in fates), seed
    assert 8 < sum(verdicts) < len(verdicts) - 8


@writers
def test_an_alternative_is_only_said_never_to_fit_if_it_never_does(writer):
    reported = 0
    for seed in range(200):
        space = space_of(writer(seed, layers=True).grammar(), layers=True)
        try:
            check_space(space)
        except GrammarError as failure:
            if not (fates := list_all(space)):
                continue
            choices = {site: choice for choice, site in space.grammar.sites.items() if site.options}
            fitting = {
                choices[site].items[option].span
                for fate in fates
                for site, option in fate.taken
                if site.options and not fate.rejection
            }
            for each in failure.diagnostics:
                if each.message == "this alternative can never fit":
                    assert each.span not in fitting, seed
                    reported += 1
                else:
                    assert all(fate.rejection for fate in fates), seed
    assert reported > 5


@writers
@pytest.mark.parametrize("layers", [False, True])
def test_printing_changes_nothing_and_derivations_are_found_again(writer, layers):
    found = 0
    for seed in SEEDS:
        space = space_of(writer(seed, layers).grammar(), layers)
        printed = space_of(format_grammar(space.grammar), layers)
        try:
            candidate = space.derive(Random(seed))
        except GrammarError:
            continue
        assert printed.derive(Random(seed)).key == candidate.key, seed
        architecture = space_of(space.architecture(candidate.derivation), layers)
        assert architecture.derive(Random(0)).graph.rows == candidate.graph.rows, seed
        assert find_derivation(space, architecture).key == candidate.key, seed
        found += 1
    assert found > 60
