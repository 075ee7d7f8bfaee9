"""What a search may spend, and what it has spent."""

from dataclasses import dataclass
from typing import NamedTuple


class Budget(NamedTuple):
    """The search ends at the first of these that is reached."""

    evaluations: int | None = None
    generations: int | None = None
    seconds: float | None = None


@dataclass
class Counts:
    evaluations: int = 0
    """Candidates proposed, duplicates included."""
    trained: int = 0
    diverged: int = 0
    generations: int = 0
    seconds: float = 0.0
    barren: int = 0
    """Generations in a row without a new candidate."""
    generation_start: int = 0
    trained_before: int = 0
    failed: int = 0
    """Candidates that ran out of memory or time."""
