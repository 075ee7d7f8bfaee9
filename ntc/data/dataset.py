"""Cases in three parts, and their preparation for a trainer."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ntc.data.prepared import Part, Prepared
from ntc.data.splits import fold_order
from ntc.data.tables.targets import has_target
from ntc.diagnostics import InputError
from ntc.ir import Signature
from ntc.ops.settings import SETTINGS
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import first_steps, fit_rolling, fit_scaling, wrapper
from ntc.prepare.preparation import Preparation


@dataclass(frozen=True)
class Dataset:
    train: Cases
    valid: Cases
    test: Cases
    preparation: Preparation
    """All of the preparation but the scaling, which a grammar chooses."""
    ordered: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def signature(self) -> Signature:
        return self.preparation.signature

    @property
    def row_weights(self) -> np.ndarray | None:
        """Those of the training cases, then those of the validation cases."""
        given = [
            part.row_weights for part in (self.train, self.valid) if part.row_weights is not None
        ]
        return np.concatenate(given) if given else None

    @cached_property
    def digest(self) -> str:
        """A hash of the values as read and split, whatever the file's name or spelling.

        Runs store it, so it takes in plain values only, and no class's `repr`.
        """
        digest = hashlib.sha256()

        def take(*values: object) -> None:
            digest.update(json.dumps(values, default=str).encode())

        take([(each.name, each.lag) for each in self.signature.features], self.preparation.targets)
        for part in (self.train, self.valid, self.test):
            take(part.values.shape, {int(at): list(words) for at, words in part.words.items()})
            for array in (part.values, part.y, part.row_weights):
                if array is not None and array.dtype == object:
                    take(array.tolist())
                elif array is not None:
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def prepare(self, scale: str = "standard") -> Prepared:
        if scale not in (words := SETTINGS["scale"].words):
            raise InputError(f"`scale` is one of {', '.join(words)}, not `{scale}`")
        preparation = fit_scaling(self.preparation, (self.train, self.valid), scale)
        train, valid = (prepared_part(part, preparation) for part in (self.train, self.valid))
        if (weights := self.row_weights) is not None:
            relative = np.split((weights / weights.mean()).astype(np.float32), [len(train)])
            train, valid = (
                replace(train, row_weights=relative[0]),
                replace(valid, row_weights=relative[1]),
            )
        prepared = Prepared(preparation, train, valid, self.ordered)
        if self.ordered:
            return prepared
        groups = [part.groups for part in (self.train, self.valid) if part.groups is not None]
        strata = prepared.targets if preparation.labels else np.zeros(len(train) + len(valid), int)
        return replace(
            prepared, fold_order=fold_order(strata, np.concatenate(groups) if groups else None)
        )

    def with_test_rows(self, preparation: Preparation) -> Prepared:
        """For a last refit after scoring, so that forecasts past the end use the newest rows."""
        parts = [self.train, self.valid]
        if len(self.test):
            parts.append(self.test.take(has_target(first_steps(self.test, preparation))))
        *earlier, last = (prepared_part(part, preparation) for part in parts)
        train = Part(np.concatenate([p.x for p in earlier]), np.concatenate([p.y for p in earlier]))
        rolling = fit_rolling(preparation, np.concatenate([part.values for part in parts]))
        return Prepared(rolling, train, last, self.ordered)


def prepared_part(cases: Cases, preparation: Preparation) -> Part:
    prepare = wrapper(preparation).prepare
    x = np.empty((len(cases), *preparation.signature.input), dtype=np.float32)
    start = 0
    try:
        with np.errstate(over="raise"):
            for batch in cases.batches():
                x[start : start + len(batch)] = prepare(batch)
                start += len(batch)
            if preparation.labels:
                return Part(x, class_indices(cases, preparation))
            y = first_steps(cases, preparation) - preparation.target_offset
            return Part(x, (y / preparation.target_scale).astype(np.float32))
    except FloatingPointError:
        raise InputError("the data has values too large to train on unscaled") from None


def class_indices(cases: Cases, preparation: Preparation) -> np.ndarray:
    """Each case's index into the labels, with -1 for a label that training did not see."""
    assert cases.y is not None
    places = {label: at for at, label in enumerate(preparation.labels)}
    return np.array([places.get(label, -1) for label in cases.y.tolist()], dtype=np.int64)
