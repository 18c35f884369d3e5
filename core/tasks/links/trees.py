"""Gradient-boosted trees. scikit-learn takes a second to import, which no other job should wait for."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from core.things.arrays import Array, Floats


@cache
def _library() -> tuple[Any, ThreadpoolController]:
    """The controller knows only the libraries that are loaded when it is made."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier, ThreadpoolController()


def _one_thread() -> Any:
    """Threads meet after every split and every tree. On a busy machine that takes ten times the work itself."""
    return _library()[1].limit(limits=1, user_api="openmp")


class Trees:
    """They learn to tell the rows of `columns` for which `is_chosen` is true."""

    def __init__(self, columns: Floats, is_chosen: Array) -> None:
        self._model = _library()[0](
            max_iter=60,
            learning_rate=0.18,
            max_leaf_nodes=10,
            max_features=0.4,
            max_bins=127,
            l2_regularization=10,
            early_stopping=False,
            random_state=0,
        )
        with _one_thread():
            self._model.fit(columns, is_chosen)

    def log_odds(self, columns: Floats) -> Floats:
        """That each row of `columns` is a chosen one."""
        with _one_thread():
            return np.asarray(self._model.decision_function(columns))
