"""How often the local judge is right, and how fast it is.

    python benchmarks/local_judge.py labels LABELS               agreement with people on the held-out half
    python benchmarks/local_judge.py labels LABELS --tune        agreement by setting, on the other half
    python benchmarks/local_judge.py labels LABELS --write FILE  the held-out sample, as a file of labels
    python benchmarks/local_judge.py captions FOLDER             verdicts and speed on image descriptions

LABELS is REALSumm (Bhandari et al., CC BY 4.0) as JSONL, gzipped or not:
{"doc_id", "text", "rubrics": [{"text", "votes": [true, ...]}]}.
FOLDER holds checklist.jsonl and gt_caption.jsonl of CAPEval (Liu, Wang and Zhang, Apache-2.0).
"""

import argparse
import functools
import gzip
import hashlib
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import torch
import transformers
from scipy.stats import binomtest

from snellen.backends.entailment import MODEL, REVISION, deberta, judge, load_judge
from snellen.backends.entailment.deberta import Classifier
from snellen.core.chat import Fault, Prompt, Rubric

AGREEMENT_TARGET = 0.9
SPEED_TARGET = 2
SWAPS = {"red": "green", "green": "purple", "blue": "orange", "yellow": "grey", "white": "black"}
SWAPS |= {"black": "white", "two": "seven", "three": "eight", "four": "nine", "five": "eleven"}
SWAPPABLE = re.compile(rf"\b({'|'.join(SWAPS)})\b", re.I)
WITH_CONTRADICTIONS = {"properties": {"verdicts": {"items": {"properties": {"contradicted": {}}}}}}


def read_rows(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def draw(path, size, held_out):
    """Draw a class-balanced sample of unanimous labels from one half of the documents."""
    labels = {}
    for row in read_rows(path):
        # Summaries of one document share their rubrics, so the split is by document.
        if hashlib.sha256(row["doc_id"].encode()).digest()[0] % 2 != held_out:
            continue
        for rubric in row["rubrics"]:
            labels.setdefault((row["text"], rubric["text"]), []).extend(rubric["votes"])
    rng = random.Random(0)
    sample = []
    for met in (True, False):
        unanimous = sorted(pair for pair, votes in labels.items() if len(votes) > 1 and set(votes) == {met})
        chosen = rng.sample(unanimous, size // 2)
        sample += [{"answer": answer, "rubric": rubric, "met": met} for answer, rubric in chosen]
    rng.shuffle(sample)
    return sample


def verdict(checker, answer, rubric, schema=None):
    try:
        reply = checker.complete(Prompt("", schema=schema, answer=answer, rubrics=(Rubric("M1", rubric),)))
    except Fault as fault:
        print(f"unscored, which is never right: {fault.detail}")
        return {"met": None, "contradicted": None}
    return json.loads(reply.text)["verdicts"][0]


def confusion(checker, sample):
    return Counter((row["met"], verdict(checker, row["answer"], row["rubric"])["met"]) for row in sample)


def report(sample):
    table = confusion(load_judge(MODEL, offline=False), sample)
    agreed = binomtest(table[True, True] + table[False, False], len(sample))
    low, high = agreed.proportion_ci(method="wilson")
    print(f"agreement {agreed.k}/{agreed.n} = {agreed.statistic:.1%} (95% interval {low:.1%} to {high:.1%})")
    for met in (True, False):
        print(f"people said {met!s:5}: the judge said True {table[met, True]}, False {table[met, False]}")
    if agreed.statistic < AGREEMENT_TARGET:
        sys.exit(f"below the target of {AGREEMENT_TARGET:.0%}")


def tune(sample):
    """Print the agreement with each of the judge's weights moved either way."""
    classifier = Classifier(MODEL, REVISION, offline=False)
    classifier.infer = functools.cache(classifier.infer)
    checker = judge.EntailmentJudge(classifier)
    for name in ("WORD_FOUND", "WORD_MISSING", "OFFSET"):
        for factor in (0, 0.5, 1, 1.5):
            value = factor * getattr(judge, name)
            with mock.patch.object(judge, name, value):
                table = confusion(checker, sample)
            print(f"{name} {value:5.2f}: {(table[True, True] + table[False, False]) / len(sample):.1%}")


def caption_pairs(folder, size):
    """Pair questions with captions. Each image's questions were written from its own caption."""
    captions = [row["gt_caption"] for row in read_rows(folder / "gt_caption.jsonl")]
    changed = [SWAPPABLE.sub(lambda word: SWAPS[word[1].lower()], caption) for caption in captions]
    questions = [
        (number, entry["Question"])
        for number, row in enumerate(read_rows(folder / "checklist.jsonl"))
        for column, entries in row.items()
        if column.endswith("_checklist")
        for entry in entries
    ]
    random.Random(1).shuffle(questions)
    falsified = [
        (n, text) for n, text in questions if SWAPPABLE.search(text) and "black and white" not in text
    ]
    return {
        "its own caption": [(captions[n], text) for n, text in questions[:size]],
        "another image's": [(captions[n - 1 - len(captions) // 3], text) for n, text in questions[:size]],
        "colours and numbers changed": [(changed[n], text) for n, text in falsified[:size]],
    }


def seconds_a_rubric(checker, pairs):
    verdict(checker, "A warm-up.", "There is a warm-up.")
    start = time.process_time()
    for answer, rubric in pairs:
        verdict(checker, answer, rubric)
    return (time.process_time() - start) / len(pairs)


def compare_speeds(pairs):
    """Time the judge as it is, without its 8-bit layers, and with transformers in place of its classifier."""
    classifier = Classifier(MODEL, REVISION, offline=False)
    fast = seconds_a_rubric(judge.EntailmentJudge(classifier), pairs)
    with mock.patch.object(deberta, "fast_linear", deberta.exact_linear):
        exact = seconds_a_rubric(load_judge(MODEL, offline=False), pairs)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, revision=REVISION)

    @torch.inference_mode()
    def infer(passage, claim):
        odds = model(**tokenizer(passage, claim, return_tensors="pt")).logits[0].double().softmax(0).logit()
        labels = model.config.label2id
        return deberta.Inference(odds[labels["entailment"]].item(), odds[labels["contradiction"]].item())

    classifier.infer = infer
    plain = seconds_a_rubric(judge.EntailmentJudge(classifier), pairs)
    print(f"CPU seconds a rubric: {fast:.3f}, in floats {exact:.3f}, through transformers {plain:.3f}")
    if plain / fast < SPEED_TARGET:
        sys.exit(f"below the target of {SPEED_TARGET} times the speed of transformers")


def on_captions(folder, size, timed):
    classifier = Classifier(MODEL, REVISION, offline=False)
    sets = caption_pairs(folder, size)
    if timed:
        compare_speeds(sets["its own caption"][: timed // 2] + sets["another image's"][: timed // 2])
    classifier.infer = functools.cache(classifier.infer)
    checker = judge.EntailmentJudge(classifier)
    for name, pairs in sets.items():
        plain = sum(verdict(checker, *pair)["met"] is True for pair in pairs) / len(pairs)
        strict = [verdict(checker, *pair, WITH_CONTRADICTIONS) for pair in pairs]
        met = sum(each["met"] is True for each in strict) / len(pairs)
        contradicted = sum(each["contradicted"] is True for each in strict) / len(pairs)
        print(
            f"{name} ({len(pairs)}): met {plain:.1%}; with contradictions {met:.1%}, and {contradicted:.1%}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=["labels", "captions"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--timed", type=int, default=20, help="how many rubrics the judge is timed on")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--tune", action="store_true")
    mode.add_argument("--write", type=Path, metavar="FILE")
    args = parser.parse_args()
    if args.data == "captions":
        on_captions(args.path, args.size, args.timed)
        return
    sample = draw(args.path, args.size, held_out=not args.tune)
    if args.write:
        args.write.write_text("".join(json.dumps(row) + "\n" for row in sample), encoding="utf-8")
    elif args.tune:
        tune(sample)
    else:
        report(sample)


if __name__ == "__main__":
    main()
