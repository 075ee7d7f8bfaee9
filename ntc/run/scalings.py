"""The values that a grammar's settings may take, and its data under each scaling among them."""

from collections.abc import Iterator, Mapping, Sequence

from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError
from ntc.grammar import Grammar
from ntc.grammar import expressions as ex
from ntc.ops.settings import SETTINGS, scale_of, setting
from ntc.prepare.prepared import Prepared
from ntc.space import Space


class Scalings(Mapping[str, Prepared]):
    """By the value of the setting `scale`. What is forgotten is prepared again on its next use."""

    def __init__(self, dataset: Dataset, scales: Sequence[str]) -> None:
        self._dataset, self._scales = dataset, list(dict.fromkeys(scales))
        self._prepared = {scale: dataset.prepare(scale) for scale in self._scales}

    def forget(self) -> None:
        self._prepared.clear()

    def __getitem__(self, scale: str) -> Prepared:
        if scale in self._scales and scale not in self._prepared:
            self._prepared[scale] = self._dataset.prepare(scale)
        return self._prepared[scale]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scales)

    def __len__(self) -> int:
        return len(self._scales)


def scales_of(space: Space, is_tree: bool) -> list[str]:
    """Trees and networks differ in their default, and a grammar for a table may give both."""
    if "scale" in space.grammar.settings:
        return words_of(space.grammar, "scale")
    may_be_either = space.grammar.sites and len(space.signature.input) == 1
    return [scale_of({}, kind) for kind in ((True, False) if may_be_either else (is_tree,))]


def fixed(grammar: Grammar, name: str) -> str:
    if len(words := words_of(grammar, name)) > 1:
        raise InputError(f"`{name}` holds for a whole search, so it is no choice: give one value")
    return words[0]


def words_of(grammar: Grammar, name: str) -> list[str]:
    """The values that a setting may take."""
    if name not in grammar.settings:
        return [setting({}, name)]
    written = list(ex.walk(grammar.settings[name].body))
    if not all(isinstance(each, ex.Literal | ex.Choice) for each in written):
        written = [each for named in grammar.definitions() for each in ex.walk(named.body)]
    values = {each.value for each in written if isinstance(each, ex.Literal)}
    return [word for word in SETTINGS[name].words if word in values]
