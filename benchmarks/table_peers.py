"""What other libraries predict for a table: values, or probabilities by sorted label."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def linear(x, y, has_classes):
    if has_classes:
        model = LogisticRegressionCV(
            Cs=np.logspace(-3, 3, 10), scoring="neg_log_loss", max_iter=200
        )
    else:
        model = RidgeCV(np.logspace(-4, 4, 25))
    return make_pipeline(StandardScaler(), model).fit(x, y)


def lightgbm(x, y, has_classes):
    """A fifth of the rows finds the number of trees, which are then grown on all."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    kind = LGBMClassifier if has_classes else LGBMRegressor
    options = {"learning_rate": 0.05, "verbose": -1, "n_jobs": 1}
    strata = y if has_classes else None
    x_fit, x_held, y_fit, y_held = train_test_split(
        x, y, test_size=0.2, random_state=0, stratify=strata
    )
    stopped = kind(n_estimators=2000, **options).fit(
        x_fit, y_fit, eval_set=[(x_held, y_held)], callbacks=[early_stopping(50, verbose=False)]
    )
    return kind(n_estimators=stopped.best_iteration_, **options).fit(x, y)


def ebm(x, y, has_classes):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingClassifier if has_classes else ExplainableBoostingRegressor
    return kind(outer_bags=3, n_jobs=1, random_state=0).fit(x, y)


PEERS = {"lightgbm": lightgbm, "ebm": ebm, "linear": linear}


def predictions(peer, x, y, x_test, has_classes):
    with warnings.catch_warnings(action="ignore"):
        model = PEERS[peer](x, y, has_classes)
        return model.predict_proba(x_test) if has_classes else model.predict(x_test)
