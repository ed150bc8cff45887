"""How far a judge agrees with reference labels, with intervals clustered by what the labels are about."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from snellen.core.stats.intervals import SIGNED, Clusters, Metric, Sample, ratio

VOTES = ("model_a", "model_b", "tie", "tie (bothbad)")


class Agreement(NamedTuple):
    labels: int
    accuracy: Metric
    # Cohen's. None where both sides always give the one same label.
    kappa: Metric | None


def agreement(pairs: Sequence[tuple[str, Hashable, Hashable]]) -> Agreement | None:
    """Measure agreement on (cluster, reference label, judge's label), or return None if there are none."""
    clusters = Clusters(pair[0] for pair in pairs)
    labels = Clusters(label for pair in pairs for label in pair[1:])
    reference, judge = labels.codes.reshape(-1, 2).T
    agreed = (reference == judge).astype(float)
    accuracy = ratio(clusters.sums(agreed), clusters.sizes)
    if accuracy is None:
        return None
    kinds = len(labels.sizes)
    if kinds == 1:
        return Agreement(len(pairs), accuracy, None)
    by_reference, by_judge = (np.bincount(side, minlength=kinds) / len(pairs) for side in (reference, judge))
    chance = float(by_reference @ by_judge)
    kappa = (accuracy.value - chance) / (1 - chance)
    chance_influence = by_judge[reference] + by_reference[judge] - 2 * chance
    influence = (agreed - accuracy.value - (1 - kappa) * chance_influence) / (1 - chance)
    per_cluster = clusters.sums(influence) / clusters.sizes.mean()
    sample = Sample.from_influence(kappa, per_cluster, clusters.sizes, SIGNED)
    return Agreement(len(pairs), accuracy, sample.interval())
