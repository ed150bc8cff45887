"""How wide a sample's interval is on real models, and how often it holds the whole benchmark's score.

    python -m benchmarks.sample_score FOLDER

FOLDER has a gzipped CSV for each benchmark, with a row for each item and a 0 or 1 for each model.
"""

import sys
from pathlib import Path

import numpy as np

from snellen.core.stats import sampling
from snellen.core.stats.intervals import Z
from snellen.core.stats.score_table import Terms

RUNS = 10_000
EARLIER_JOBS = 20
HISTORIES = {
    "20 other models": lambda mean, rng: mean,
    "Shuffled": lambda mean, rng: rng.permutation(mean),
    "Reversed": lambda mean, rng: 1 - mean,
    "Reversed on a third": lambda mean, rng: np.where(rng.random(len(mean)) < 1 / 3, 1 - mean, mean),
    "None": lambda mean, rng: 0 * mean,
}


def measure(table: np.ndarray, asked: int, history: str, runs: int = RUNS) -> tuple[float, float]:
    """Return the share of the intervals that hold the full score, and their width over a plain sample's."""
    rng = np.random.default_rng(0)
    items, models = table.shape
    units = np.arange(items)
    held, widths, plain_widths = 0, 0.0, 0.0
    for _ in range(runs):
        model, *earlier = rng.choice(models, 1 + EARLIER_JOBS, replace=False)
        order = rng.permutation(items)
        measured = Terms.of_scores(table[order, model])
        predicted = HISTORIES[history](table[:, earlier].mean(1)[order], rng)
        found = sampling.estimate(measured, Terms.of_scores(predicted), units, asked)
        assert found
        score = measured.amounts.mean()
        held += found.low <= score <= found.high
        widths += found.high - found.low
        plain_widths += 2 * Z * np.sqrt(score * (1 - score) / asked)
    return held / runs, widths / plain_widths


def main(folder: Path) -> None:
    print(f"| Benchmark | Asked | {' | '.join(HISTORIES)} |")
    for path in sorted(folder.glob("*.csv.gz")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        for asked in (100, 400):
            cells = ["{:.1%}, {:.2f}".format(*measure(table, asked, history)) for history in HISTORIES]
            print(f"| {path.name.partition('.')[0]} | {asked} of {len(table):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
