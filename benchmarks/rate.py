"""Times `snellen rate` against arena-rank on one CSV of votes, each as a whole process.

    .venv/bin/python benchmarks/rate.py [--arena-rank-python PYTHON]

Without the flag, arena-rank is installed in a temporary environment. Exits with 1 if Snellen takes over a
twentieth of its time, by the clock or in CPU, or if the two disagree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

RIVAL = "arena-rank==0.1.1"
GOAL = 20
RIVAL_PROGRAM = """
import json, sys
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset

dataset = PairDataset.from_pandas(pd.read_csv(sys.argv[1]))
result = BradleyTerry(n_competitors=len(dataset.competitors)).compute_ratings_and_cis(dataset)
print(json.dumps(dict(zip(result["competitors"], result["ratings"].tolist()))))
"""


def write_votes(path: Path, votes: int, models: int) -> None:
    rng = np.random.default_rng(0)
    strength = rng.normal(0, 0.8, models)
    a = rng.integers(models, size=votes)
    b = (a + rng.integers(1, models, size=votes)) % models
    winner = np.where(rng.random(votes) < 1 / (1 + np.exp(strength[b] - strength[a])), "model_a", "model_b")
    winner = np.where(rng.random(votes) < 0.2, rng.choice(["tie", "tie (bothbad)"], votes), winner)
    rows = (
        f"model-{i},model-{j},{w}\n" for i, j, w in zip(a.tolist(), b.tolist(), winner.tolist(), strict=True)
    )
    path.write_text("model_a,model_b,winner\n" + "".join(rows))


def install_rival(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", RIVAL], check=True)
    return folder / "bin/python"


def measure(command: list[str | Path]) -> tuple[float, float, str]:
    """Seconds by the clock, seconds of CPU, and what the command printed."""
    before, start = os.times(), time.perf_counter()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    wall, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, cpu, printed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--arena-rank-python", type=Path, help=f"a Python that has {RIVAL}")
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "votes.csv")
        write_votes(path, args.votes, args.models)
        python = args.arena_rank_python or install_rival(Path(folder, "venv"))
        snellen = Path(sys.executable).with_name("snellen")
        # In turns, so that both meet the same load.
        runs = [
            (measure([snellen, "rate", path, "--json"]), measure([python, "-c", RIVAL_PROGRAM, path]))
            for _ in range(args.runs)
        ]

    wall, cpu = ([median(run[side][kind] for run in runs) for side in (0, 1)] for kind in (0, 1))
    ours = {rating["model"]: rating["elo"]["value"] for rating in json.loads(runs[0][0][2])["ratings"]}
    theirs = json.loads(runs[0][1][2])
    differences = np.array([ours[model] - theirs[model] for model in ours])
    gap = np.abs(differences - differences.mean()).max()
    print(f"{args.votes:,} votes, {args.models} models, median of {args.runs} runs on {os.cpu_count()} cores")
    for side, name in enumerate(("snellen rate", RIVAL)):
        print(f"{name:20}{wall[side]:7.2f} s wall{cpu[side]:8.2f} s CPU")
    print(f"{'ratio':20}{wall[1] / wall[0]:7.1f} x     {cpu[1] / cpu[0]:8.1f} x")
    print(f"The ratings differ by at most {gap:.3f} Elo.")
    return 0 if min(wall[1] / wall[0], cpu[1] / cpu[0]) >= GOAL and gap < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
