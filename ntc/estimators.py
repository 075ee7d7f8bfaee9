"""scikit-learn estimators over the search."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ntc.api.architectures import GrammarLike
from ntc.api.runs import search_grammar
from ntc.data.loading import dataset_from_arrays
from ntc.diagnostics import InputError
from ntc.tasks.multi_label import THRESHOLD

TABLE_GRAMMAR, SIGNAL_GRAMMAR, IMAGE_GRAMMAR = "sigma-pi", "signal", "image"


class _GrammarEstimator(BaseEstimator):
    """Searches a grammar for the best model of the data.

    Parameters
    ----------
    grammar : a shipped grammar's name, a path, a grammar's text or a `Grammar`. Left at
        "sigma-pi", it gives way to "signal" for (cases, channels, samples) and "image" for images.
    max_time : seconds, or text such as "2m".
    max_evaluations : candidates to try. Unlike `max_time`, it makes `fit` repeatable.
    n_jobs : worker processes; -1 for one on each core, -2 for one fewer. It never changes the
        result.
    random_state : the seed.

    Attributes
    ----------
    model_ : the best `ntc.Model`.
    front_ : that model, then ever smaller ones.
    n_params_ : its number of trained values.
    feature_importances_ : for a table, each column's share of the model's effects.
    """

    def __init__(
        self,
        grammar: GrammarLike = TABLE_GRAMMAR,
        max_time: float | str | None = None,
        max_evaluations: int | None = None,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.grammar = grammar
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def source(self, target: str | None = None) -> str:
        """A standalone numpy or torch module with `predict(x)`, or a formula, or LaTeX."""
        check_is_fitted(self)
        return self.model_.source(target)

    def sympy(self) -> Any:
        """A tree's formula in the data's names and units. Several outputs give a dict by name."""
        check_is_fitted(self)
        return self.model_.sympy()

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        if not (importances := self.model_.importances):
            raise AttributeError("only a model of a table has `feature_importances_`")
        return np.array([importances[column.name] for column in self.model_.preparation.inputs])

    def _search(self, given: Any, x: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        """`x` is `given` as validated, which has lost the types of its columns."""
        if sample_weight is not None:
            sample_weight = _check_sample_weight(
                sample_weight, x, dtype=np.float64, ensure_non_negative=True
            )
        state = self.random_state
        seed = (
            int(state) if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        )
        grammar = self.grammar
        if grammar == TABLE_GRAMMAR and x.ndim > 2:
            grammar = SIGNAL_GRAMMAR if x.ndim == 3 else IMAGE_GRAMMAR
        if isinstance(given, pd.DataFrame):
            names = getattr(self, "feature_names_in_", None)
            x = pd.DataFrame(x, columns=names).infer_objects()
            for name, dtype in zip(x.columns, given.dtypes, strict=True):
                if isinstance(dtype, pd.CategoricalDtype):
                    x[name] = x[name].astype("category")
        run = search_grammar(
            grammar,
            dataset_from_arrays(
                x,
                y,
                classification=is_classifier(self),
                seed=seed,
                row_weights=sample_weight,
                groups=None if groups is None else _group_numbers(groups, len(x)),
            ),
            time=self.max_time,
            evaluations=self.max_evaluations,
            jobs=self.n_jobs,
            seed=seed,
            # scikit-learn expects the most probable class, and has its own ways to move that.
            metric="log_loss" if is_classifier(self) else None,
        )
        self.model_, self.front_, self.n_params_ = run.model, run.models, run.model.n_params

    def _validated(self, x: Any, *y: Any, **checks: Any) -> Any:
        """Gaps are filled later, and a table may have columns of text."""
        if has_text := _has_text(x):
            x = x.astype(object) if isinstance(x, pd.DataFrame) else np.array(x, dtype=object)
            x = (
                x.where(x.notna(), np.nan)
                if hasattr(x, "where")
                else np.where(pd.isna(x), np.nan, x)
            )
        dtype = None if has_text else [np.float64, np.float32]
        return validate_data(
            self, x, *y, dtype=dtype, ensure_all_finite="allow-nan", allow_nd=True, **checks
        )

    def _inputs(self, x: Any) -> Any:
        check_is_fitted(self)
        return self._validated(x, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags


class GrammarRegressor(RegressorMixin, _GrammarEstimator):
    __doc__ = _GrammarEstimator.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows count in proportion to `sample_weight`. Every inner split keeps `groups` whole."""
        x, targets = self._validated(X, y, multi_output=True, y_numeric=True, ensure_min_samples=2)
        self._is_column = targets.shape[1:] == (1,)
        self._search(
            X, x, y if isinstance(y, pd.Series | pd.DataFrame) else targets, sample_weight, groups
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        x = self._inputs(X)
        return self._shaped(self.model_.predict(x))

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ends of 90% intervals, each shaped like `predict`'s result."""
        x = self._inputs(X)
        lower, upper = self.model_.predict_interval(x)
        return self._shaped(lower), self._shaped(upper)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[:, None] if self._is_column else values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class GrammarClassifier(ClassifierMixin, _GrammarEstimator):
    __doc__ = _GrammarEstimator.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows count in proportion to `sample_weight`. Every inner split keeps `groups` whole."""
        is_multi_label = is_multilabel(y)
        x, labels = self._validated(X, y, multi_output=is_multi_label, ensure_min_samples=2)
        check_classification_targets(labels)
        if is_multi_label:
            self.classes_, self._answer_type = np.arange(labels.shape[1]), labels.dtype
            self._search(
                X,
                x,
                pd.DataFrame(labels, columns=y.columns) if isinstance(y, pd.DataFrame) else labels,
                sample_weight,
                groups,
            )
            return self
        self.classes_ = np.unique(labels)
        self._search(
            X,
            x,
            pd.Series(_plain_labels(labels), name=getattr(y, "name", None)),
            sample_weight,
            groups,
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        x = self._inputs(X)
        if self.model_.preparation.multi_label:
            return self.model_.predict_proba(x)
        # A class whose rows all had a weight of 0 is not the model's, and gets the last column.
        own = {label: at for at, label in enumerate(self.model_.preparation.labels)}
        order = [own.get(each, -1) for each in _plain_labels(self.classes_).tolist()]
        return np.pad(self.model_.predict_proba(x), ((0, 0), (0, 1)))[:, order]

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        if self.model_.preparation.multi_label:
            return (probabilities > THRESHOLD).astype(self._answer_type)
        return self.classes_[probabilities.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _group_numbers(groups: Any, rows: int) -> np.ndarray:
    if (shape := np.shape(groups)) not in ((rows,), (rows, 1)):
        raise InputError(f"`groups` needs one value for each of the {rows} rows, not shape {shape}")
    numbers, distinct = pd.factorize(np.asarray(groups, dtype=object).ravel())
    if (numbers < 0).any():
        raise InputError(f"`groups` has a gap at row {numbers.argmin()}")
    if len(distinct) < 2:
        raise InputError("`groups` has one group only, and a search needs another to hold out")
    return numbers


def _has_text(x: Any) -> bool:
    if isinstance(x, pd.DataFrame):
        numbers = x.select_dtypes(["number", "bool"], exclude="timedelta")
        return numbers.shape != x.shape
    if not isinstance(x, list | tuple | np.ndarray) or (cells := np.asarray(x)).ndim != 2:
        return False
    is_mixed = cells.dtype == object and any(isinstance(c, str) or c is pd.NA for c in cells.flat)
    return is_mixed or cells.dtype.kind == "U"


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    """model.py holds its labels as literals, so dates and durations become text."""
    return labels.astype(str) if labels.dtype.kind in "mM" else labels
