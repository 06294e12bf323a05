"""Cross-validation splits, from a fold count, from row labels, or from pairs of row indices."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._typing import BoolArray, FloatArray
from . import validation

Folds = int | Iterable[Any]
Split = tuple[BoolArray, BoolArray]  # masks (n,) of the training rows and the test rows
TRAIN_ONLY_LABEL = -1
MISSING_LABELS = ("None", "nan", "<NA>", "NaT")


def make_splits(folds: Folds, arrays: list[FloatArray], mask: BoolArray, seed: int) -> list[Split]:
    """Return a split of the rows of `arrays` for each fold, using only the rows in `mask` (n,)."""
    n = len(mask)
    if not isinstance(folds, Iterable) or isinstance(folds, str):
        fold_count = validation.check_integer("folds", folds, 2)
        splits = _split_by_label(_draw_labels(fold_count, arrays, mask, seed), n)
    else:
        items = list(folds)
        if items and isinstance(items[0], (tuple, list, np.ndarray)):
            splits = [_convert_index_pair(pair, n) for pair in items]
        else:
            splits = _split_by_label(items, n)
    splits = [(train & mask, test & mask) for train, test in splits if (test & mask).any()]
    if not splits or not all(train.any() for train, _ in splits):
        raise ValueError("folds must hold out some rows, and leave some to fit each time")
    return splits


def _draw_labels(count: int, arrays: list[FloatArray], mask: BoolArray, seed: int) -> list[int]:
    """Assign each row in `mask` to one of `count` folds at random."""
    if count > mask.sum():
        raise ValueError(f"folds must be at most the number of rows, {mask.sum()}")
    # Shuffling from a canonical order makes the folds independent of the caller's row order.
    canonical = np.lexsort(np.column_stack(arrays).T)
    shuffled = np.random.default_rng(seed).permutation(canonical[mask[canonical]])
    labels = np.full(len(mask), TRAIN_ONLY_LABEL)
    labels[shuffled] = np.arange(len(shuffled)) % count
    return labels.tolist()


def _split_by_label(labels: list[Any], n: int) -> list[Split]:
    if len(labels) != n:
        raise ValueError(f"folds must have one label for each of the {n} rows, not {len(labels)}")
    if any(str(label) in MISSING_LABELS for label in set(labels)):
        raise ValueError("folds contains missing labels; use -1 for rows never to hold out")
    indices = {label: k for k, label in enumerate(sorted(set(labels), key=str))}
    fold = np.array([indices[label] for label in labels])
    return [(fold != k, fold == k) for label, k in indices.items() if label != TRAIN_ONLY_LABEL]


def _convert_index_pair(pair: Any, n: int) -> Split:
    train, test = np.zeros((2, n), bool)
    try:
        train_indices, test_indices = pair
        train[np.asarray(train_indices)] = test[np.asarray(test_indices)] = True
    except (IndexError, ValueError) as error:
        raise ValueError(f"folds must be pairs (train, held) of row numbers below {n}") from error
    if (train & test).any():
        raise ValueError("folds must not train on a row that they hold out")
    return train, test
