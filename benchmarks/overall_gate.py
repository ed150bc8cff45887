"""How often a suite decides on real models, with and without the overall gate.

    .venv/bin/python -m benchmarks.overall_gate FOLDER

FOLDER has a gzipped CSV for each benchmark, with a column for each model and a 1 or a 0 for each item.
"""

import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from snellen.core.stats import gate, overall
from snellen.core.stats.gate import Verdict
from snellen.core.stats.score_table import Terms

TOLERANCE = 0.02
CHANGES = {"of equal overall score": (-0.003, 0.003), "3.5 to 5 points worse": (-0.05, -0.035)}


def verdict(tables, after, before, with_overall):
    gates = len(tables) + with_overall
    own = []
    for table in tables:
        ones = np.ones(len(table))
        pair = [Terms(table[:, model], ones, ones) for model in (after, before)]
        own.append(gate.decide(*pair, -TOLERANCE, min_coverage=1, gates=gates))
    verdicts = {each.verdict for each in own}
    if Verdict.failed in verdicts:
        return Verdict.failed
    if not with_overall:
        return Verdict.inconclusive if Verdict.inconclusive in verdicts else Verdict.passed
    change = overall.mean_of([each.estimate for each in own], [1] * len(own), range(len(own)))
    return overall.decide(change, TOLERANCE, gates)


def main(folder):
    tables = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(Path(folder).glob("*.gz"))]
    scores = np.mean([table.mean(0) for table in tables], 0)
    for kind, (low, high) in CHANGES.items():
        pairs = [(a, b) for a, b in permutations(range(len(scores)), 2) if low < scores[a] - scores[b] < high]
        for with_overall, name in enumerate(["every gate must pass", "with the overall gate"]):
            counts = Counter(verdict(tables, *pair, with_overall) for pair in pairs)
            shares = ", ".join(f"{counts[each] / len(pairs):.1%} {each}" for each in Verdict)
            print(f"{len(pairs)} pairs {kind}, {name}: {shares}")


if __name__ == "__main__":
    main(sys.argv[1])
