"""Genetic programming that learns from the children that beat their mothers."""

from math import floor, log
from typing import TYPE_CHECKING, ClassVar

from ntc.search.strategies.genetic import Genetic
from ntc.search.strategies.strategy import MAX_PARENTS
from ntc.search.trials import Gain, Trial

if TYPE_CHECKING:
    from ntc.search.bayesnet.learning import Learned

LEAST_GAIN = 0.002
"""As a share of the mother's score. Less may come from her weights' further training alone."""
FEWEST_GAINS, MOST_GAINS = 4, 150
LESSONS_APART = 4
"""It learns anew each time that the candidates grow by this factor."""


class GeneticBayes(Genetic, name="gp-bayes"):
    summary = "gp that learns which new parts made children better"
    max_parents: ClassVar[int | None] = MAX_PARENTS
    reuse = 0.1

    def select(self, children: list[Trial]) -> list[Trial]:
        mothers: dict[int | None, Trial] = {each.number: each for each in self.members}
        until = self._learned_until()
        latest = [gain for gain in self.gains if gain.number >= until][-MOST_GAINS:]
        for child in children:
            mother = mothers.get(child.mother)
            if mother and mother.score - child.score > LEAST_GAIN * abs(mother.score):
                latest.append(Gain(child.number, mother.derivation, child.derivation))
        self.gains = self._taught() + latest
        return super().select(children)

    def examples(self) -> list[Gain]:
        return gains if len(gains := self._taught()) >= FEWEST_GAINS else []

    def learn(self, examples: list[Gain]) -> "Learned":
        from ntc.search.bayesnet.credit import learn_from_gains

        return learn_from_gains(self.space, examples, self.max_parents or 0)

    def _taught(self) -> list[Gain]:
        until = self._learned_until()
        return [gain for gain in self.gains if gain.number < until][-MOST_GAINS:]

    def _learned_until(self) -> float:
        generations = max(1, self.evaluations / self.population)
        return self.population * LESSONS_APART ** floor(log(generations, LESSONS_APART))
