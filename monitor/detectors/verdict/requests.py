"""Groups requests that are alike, by their words alone."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Terms = tuple[int, ...]

_UNRELATED = 0.02


def group_requests(requests: Sequence[Terms], least: int) -> list[int]:
    """Give each request the number of its group, or -1 if it is like too few others.

    Groups join, the most alike first (average linkage), until each has `least` members. The result
    owes nothing to the order of the requests, which would tell their side.
    """
    counts = Counter(requests)
    distinct = sorted(counts)
    sizes = np.array([counts[terms] for terms in distinct])
    alike = _similarities(distinct)
    group = np.arange(len(distinct))
    best = np.where(sizes < least, alike.max(axis=1), -1)
    while best[small := int(best.argmax())] > _UNRELATED:
        other = int(alike[small].argmax())
        if alike[small, other] < best[small]:  # its nearest has since joined another
            best[small] = alike[small, other]
            continue
        pair = [small, other]
        alike[other] = alike[:, other] = (sizes[pair] @ alike[pair] / sizes[pair].sum()).round(9)
        alike[small] = alike[:, small] = alike[other, other] = best[small] = -1
        sizes[other] += sizes[small]
        group[group == small] = other
        best[other] = alike[other].max() if sizes[other] < least else -1
    numbers = dict(zip(distinct, np.where(sizes[group] < least, -1, group).tolist(), strict=True))
    return [numbers[terms] for terms in requests]


def _similarities(requests: list[Terms]) -> NDArray[np.float64]:
    """Cosines, with rare terms weighing more; -1 for a request with itself."""
    rows = np.repeat(np.arange(len(requests)), [len(terms) for terms in requests])
    terms = np.fromiter(chain.from_iterable(requests), int)
    _, columns, users = np.unique(terms, return_inverse=True, return_counts=True)
    weights = np.log((1 + len(requests)) / users)[columns]
    vectors = np.zeros((len(requests), len(users)))
    vectors[rows, columns] = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
    shared = vectors[:, users > 1]
    cosines = (shared @ shared.T).round(9)
    np.fill_diagonal(cosines, -1)
    return np.asarray(cosines)
