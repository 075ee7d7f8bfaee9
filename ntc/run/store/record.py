"""The layouts of run.json and of the journal's lines. Users get the `TypedDict`s as they are."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from ntc.run.migrations.upgrading import FORMAT
from ntc.run.search_options import SearchOptions, TrainingOptions
from ntc.run.store.needed_plugins import Need
from ntc.search.budget import Budget
from ntc.search.trial_log import Entry
from ntc.tasks.assessment import Assessment, PartScore

_SETTINGS = ("grammar", "grammar_digest", "grammar_format", "search", "training", "budget")


class FrontRow(TypedDict):
    params: int
    flops: int
    ram: NotRequired[int]
    flash: NotRequired[int]
    """In bytes, as the C export needs them. Absent where it refuses, and in format 1."""
    score: float
    formula: NotRequired[str]
    """Of a tree that is not too large to read, rounded."""


class FoldRow(PartScore):
    params: int
    evaluations: int
    seconds: float


class FittedConstant(TypedDict):
    name: str
    value: float
    error: float | None
    """The standard error."""
    remark: str
    """Why there is none."""


class Summary(FrontRow, Assessment):
    """What `--json` prints: the best model's size and assessment, and the search's counts."""

    nodes: int
    evaluations: int
    trained: int
    diverged: int
    failed: int
    generations: int
    seconds: float
    stopped: str
    parts: dict[str, int]
    refitted: bool
    front: list[FrontRow]
    notes: list[str]
    folds: NotRequired[list[FoldRow]]
    """Whose held-out predictions the assessment pools."""
    tuned_from: NotRequired[str]
    constants: NotRequired[list[FittedConstant]]
    importances: NotRequired[dict[str, float]]
    """Of the columns that the best model reads, as shares of 1."""
    loss: NotRequired[str]
    """What a regression was fitted on, where its grammar sets `loss`."""


@dataclass
class DataRecord:
    source: str | None
    """None where the data was no file."""
    options: dict[str, str | int]
    digest: str
    cases: int | None = None
    """What the grammar's `cases` was."""


@dataclass
class Record:
    grammar: str
    """Its name. The text is in grammar.ntc."""
    grammar_digest: str
    search: SearchOptions
    training: TrainingOptions
    data: DataRecord
    budget: Budget = field(default_factory=Budget)
    grammar_format: int = FORMAT
    status: Literal["running", "interrupted", "finished"] = "running"
    """A killed run still says `running`."""
    versions: dict[str, str] = field(default_factory=dict)
    summary: Summary | None = None
    plugins: list[Need] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        own = asdict(self) | {"budget": self.budget._asdict(), "summary": self.summary or {}}
        settings = {name: own.pop(name) for name in _SETTINGS}
        return {"format": FORMAT, "status": self.status, "settings": settings} | own

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Record":
        flat = stored | stored["settings"]
        flat["budget"] = list(Budget(**flat["budget"]))  # a `Budget` would pass unchecked
        if flat["summary"] == {} and flat["status"] != "finished":
            del flat["summary"]
        elif flat["summary"] is None:
            raise TypeError("the summary is null")
        return msgspec.convert(flat, cls)


class _Entry(TypedDict):
    """Of a journal's line, what ntc reads back."""

    event: str
    evaluations: int
    score: NotRequired[float | None]
    learned_from: NotRequired[list[list[int | str]]]
    best: NotRequired[list[Entry]]


class _Generation(_Entry):
    generation: int
    params: int | None
    median_score: float | None
    median_params: float | None


def checked_entry(entry: dict[str, Any]) -> dict[str, Any]:
    msgspec.convert(entry, _Generation if entry["event"] == "generation" else _Entry)
    if entry["event"] == "trial":
        msgspec.convert(entry, Entry)
    return entry
