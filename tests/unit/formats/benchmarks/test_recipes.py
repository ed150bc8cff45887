# ruff: noqa: E501
import base64
import json
from contextlib import ExitStack

import pytest

from snellen.core.errors import InvalidArgument
from snellen.core.images import upright_size
from snellen.formats.benchmarks import hub
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.benchmarks.reader import BenchmarkReader
from snellen.formats.benchmarks.recipe import Part, load_recipe
from snellen.formats.benchmarks.sources import shipped_names
from snellen.formats.notes import Notes
from snellen.formats.problems import Problems
from snellen.methods.known_answers import complete_known_answer
from snellen.methods.templates import question_of
from snellen.rubrics.imports import check_recipe
from snellen.v1.recipes_pb2 import Recipe
from snellen.v1.rubrics_pb2 import AnswerKind
from tests.support.world import picture

IMAGE = base64.b64encode(picture(1)).decode()
ASKED = {"image": IMAGE, "question": "Which?"}
AB = {"A": "cat", "B": "dog", "answer": "B"}
BOX = "[10, 20, 40, 60]"

# A row as the hub, the authors or VLMEvalKit have it, and then its item's id, kind, key and some metadata.
LAYOUTS = [
    ("mmmu", {"id": "validation_Art_Theory_3", "question": "<image 1>?", "image_1": IMAGE, "options": "[]", "answer": "['3', '4']", "topic_difficulty": "Easy", "subfield": "x", "question_type": "open"}, "validation_Art_Theory_3", "number", ["3", "4"], {}),
    ("mmmu-pro", {"id": "test_Art_1", "image": IMAGE, "options": "['a', 'b']", "answer": "B", "subject": "Art"}, "test_Art_1", "choice", ["B"], {}),
    ("mmmu-pro", ASKED | {"id": "test_Art_1", "options": "[['B', 'A']]", "answer": "B", "subject": "Art"}, "test_Art_1", "choice", ["B"], {}),
    ("mathvista", ASKED | {"pid": "7", "choices": ["2", "1"], "answer": "1", "question_type": "multi_choice", "answer_type": "text", "query": "Hint: a letter."}, "7", "choice", ["B"], {}),
    ("charxiv", {"image": IMAGE, "reasoning_q": "Why?", "reasoning_a": "So", "descriptive_q1": 7}, "0", "judged", ["So"], {}),
    ("blink", {"idx": "val_1", "sub_task": "Jigsaw", "question": "?", "prompt": "Which?", "choices": ["a", "b"], "answer": "(B)", "image_1": IMAGE}, "val_1", "choice", ["B"], {}),
    ("mmbench", ASKED | AB | {"index": 3_000_000, "hint": "nan", "L2-category": "x", "source": "y", "split": "dev"}, "3000000", "choice", ["B"], {"question_number": "0"}),
    ("mmbench", ASKED | AB | {"index": 1_000_240, "hint": "nan", "L2-category": "x", "source": "y", "split": "dev"}, "1000240", "choice", ["B"], {"question_number": "240"}),
    ("mmstar", ASKED | {"index": 0, "question": "Which?\nOptions: A: cat, B: dog", "answer": "B", "l2_category": "x", "meta_info": {}}, "0", "choice", ["B"], {}),
    ("realworldqa", ASKED | {"question": "How many? Please answer directly with a single word or number.", "answer": "2"}, "0", "number", ["2"], {}),
    ("hallusionbench", {"question": "Is it?", "category": "VS", "subcategory": "map", "visual_input": "0", "set_id": "1", "figure_id": "0", "question_id": "2", "gt_answer": "0", "filename": None}, "0", "yes_no", ["no"], {"question_pair": "VS map 1 2", "figure": None}),
    ("hallusionbench", ASKED | {"index": "VD_ocr_1_4_5_6", "answer": "Yes", "gt_answer_details": "x"}, "VD_ocr_1_4_5_6", "yes_no", ["Yes"], {"figure": "VD ocr 4 5"}),
    ("mme", ASKED | {"question_id": "a.png", "question": "Is it? Please answer yes or no.", "answer": "No", "category": "OCR"}, "0", "yes_no", ["No"], {"pair": "OCR a.png"}),
    ("pope", {"question_id": 1, "image": IMAGE, "text": "Is there a cat in the image?", "label": "no"}, "1", "yes_no", ["no"], {}),
    ("pope", ASKED | {"index": 1, "answer": "Yes", "category": "adversarial,popular,random"}, "1", "yes_no", ["Yes"], {"times": "3"}),
    ("ocrbench", ASKED | {"dataset": "HME100k", "question_type": "Handwritten Mathematical Expression Recognition", "answer": ["x ^ 2"]}, "0", "contains_formula", ["x ^ 2"], {}),
    ("docvqa", ASKED | {"questionId": 7, "docId": 1, "answers": ["0.28", "28"]}, "7", "anls", ["0.28", "28"], {}),
    ("infovqa", ASKED | {"questionId": 7, "operation/reasoning": [], "answers": ["a"]}, "7", "anls", ["a"], {}),
    ("chartqa", {"image": IMAGE, "query": "How high?", "label": ["14"], "human_or_machine": 0}, "0", "relaxed", ["14"], {}),
    ("textvqa", ASKED | {"question_id": 7, "ocr_tokens": [], "answers": ["a"] * 10}, "7", "vqa", ["a"] * 10, {}),
    ("simplevqa", ASKED | {"data_id": 7, "answer": "Rome", "atomic_question": "Where?"}, "7", "judged", ["Rome"], {}),
    ("zerobench", {"question_id": "7", "question_text": "Why?", "question_images_decoded": [IMAGE], "question_answer": "1,2"}, "7", "text", ["1,2"], {}),
    ("screenspot-pro", {"id": "w_0", "image": IMAGE, "instruction": "Save", "bbox": [10, 20, 40, 60], "ui_type": "icon", "application": "w"}, "w_0", "point", [BOX], {}),
    ("refcoco", ASKED | {"question_id": "7", "answer": ["a cat", "it"], "bbox": [10, 20, 30, 40], "segmentation": [1]}, "7-0", "box", [BOX], {}),
]  # fmt: skip


@pytest.fixture
def imported(write):
    def items_and_rules(*rows, name="renamed.jsonl", **options):
        problems = Problems()
        with ExitStack() as stack:
            source = str(write(name, rows)) if rows else name
            reader = BenchmarkReader(source, problems, ReadOptions(**options), Notes(), stack)
            items = [row.item for row in reader.items()]
        problems.raise_any()
        for item in items:
            complete_known_answer(item)
        return items, reader.rules()

    return items_and_rules


def test_every_shipped_recipe_has_a_source_and_rules_that_the_service_takes():
    assert len(shipped_names()) == 26
    for recipe in map(load_recipe, shipped_names()):
        check_recipe(recipe.rules)
        assert all((recipe.source.hub, recipe.rules.citation, recipe.rules.licence, recipe.rules.item_count))


@pytest.mark.parametrize(
    ("name", "row", "item_id", "kind", "key", "kept"), LAYOUTS, ids=[e[0] for e in LAYOUTS]
)
def test_a_published_row_gets_its_recipe_whatever_the_file_is_called(
    imported, name, row, item_id, kind, key, kept
):
    (item, *_), rules = imported(row)
    assert (rules.name, item.id, item.known_answer.accepted) == (name, item_id, key)
    assert item.known_answer.kind == AnswerKind.Value(f"ANSWER_KIND_{kind.upper()}")
    assert {column: item.metadata.get(column) for column in kept} == kept
    assert item.instruction in question_of(item, rules.prompt)


def test_each_of_refcocos_phrases_is_an_item(imported):
    items, rules = imported(LAYOUTS[-1][1])
    assert [item.instruction.partition(": ")[2] for item in items] == ["a cat", "it"]
    assert "lmms-eval's copy" in rules.departures[0]


def test_vlmevalkits_refcoco_gives_its_validation_split_with_boxes_in_pixels(imported):
    row = ASKED | {"answer": "[0, 0.25, 0.5, 1]"}
    left_out = [
        row | {"index": n, "category": name} for n, name in enumerate(("RefCOCO testA", "RefCOCO+ val"))
    ]
    (item,), rules = imported(*left_out, row | {"index": 2, "category": "RefCOCO val", "image": "1"})
    width, height = upright_size(picture(1))
    assert json.loads(item.known_answer.accepted[0]) == [0, height / 4, width / 2, height]
    assert (item.id, rules.name, rules.departures) == ("2", "refcoco", [])


def test_an_image_of_mmmus_explanation_is_not_shown(read_rows):
    row = {"id": "validation_Art_1", "image": ..., "image_1": IMAGE, "image_2": IMAGE, "image_3": IMAGE}
    row |= {
        "question": "<image 1>?",
        "options": ["<image 2>", "No"],
        "answer": "A",
        "explanation": "<image 3>",
    }
    assert len(read_rows(row, recipe="mmmu")[0].images) == 2


def test_no_shipped_recipe_words_its_format_line_by_the_kind_of_key():
    recipes = map(load_recipe, shipped_names())
    assert all(recipe.rules.prompt for recipe in recipes if recipe.answer_kind == "inferred")


def test_a_misspelt_headline_is_refused():
    with pytest.raises(InvalidArgument, match="headline must be one of: accuracy"):
        check_recipe(Recipe(name="bills", headline="acuracy"))


def test_ai2ds_index_is_not_taken_for_an_options_text(imported):
    (item,), _ = imported(ASKED | {"options": ["1", "2"], "answer": "1"}, recipe="ai2d")
    assert item.known_answer.accepted == ["B"]


def test_mmbench_is_rotated_only_if_the_file_has_no_rotated_copies(imported):
    rows = [ASKED | AB | {"index": index} for index in (7, 1_000_007)]
    assert imported(rows[0], recipe="mmbench")[1].circular
    assert not imported(*rows, recipe="mmbench")[1].circular
    with pytest.raises(InvalidArgument, match="Give --recipe mmbench"):
        imported(*rows)


@pytest.mark.parametrize(
    ("name", "recipe"), [("DocVQA_VAL.jsonl", "docvqa"), ("MMMU_Pro_10c.jsonl", "mmmu-pro")]
)
def test_a_files_name_can_refuse_it_but_never_changes_its_score(imported, name, recipe):
    row = ASKED | {"index": 1, "answer": "a"}
    with pytest.raises(InvalidArgument, match=f"Give --recipe {recipe}, or --recipe none"):
        imported(row, name=name)
    assert imported(row, name=name, recipe="none") == imported(row)


def test_a_refusal_says_which_recipe_the_file_was_taken_for(imported):
    with pytest.raises(InvalidArgument, match=r"has hallusionbench's columns.*--recipe none"):
        imported(ASKED | {"gt_answer_details": "x"})


def test_an_option_that_overrules_the_recipe_is_a_departure(imported):
    (item,), rules = imported(ASKED | {"answer": "14"}, recipe="chartqa", answer_tolerance=0.1)
    assert (item.known_answer.tolerance, rules.departures) == (
        0.1,
        ["It was read with --answer-tolerance 0.1."],
    )


OWN = """
source.file = "own.jsonl"
prompt = "Mind {clue}. {question}"
columns.answer = "Total Due"
[[aggregates]]
name = "by_shop"
mean_over = "Shop"
"""


def test_a_teams_recipe_names_its_own_file(imported, write):
    write("own.jsonl", [ASKED | {"Total Due": 4, "shop": "a", "clue": "tax"}])
    (item,), rules = imported(name=str(write("bills.toml", "\ufeff" + OWN)))
    assert (rules.name, question_of(item, rules.prompt)) == ("bills", "Mind tax. Which?")
    assert item.known_answer.accepted == ["4"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prompt", "promt", "promt: there is no such key"),
        ("mean_over", "meanover", 'no field named "meanover"'),
        ("Shop", "store", "line 1: the recipe's by_shop needs a value in the column 'store'"),
        ("Total Due", "total", "line 1: the recipe needs the column total"),
        ("[[", "[", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(imported, write, old, new, message):
    write("own.jsonl", [ASKED | {"Total Due": 4, "shop": "a", "clue": "tax"}])
    with pytest.raises(InvalidArgument, match=message):
        imported(name=str(write("bills.toml", OWN.replace(old, new))))


def test_a_recipes_configs_are_joined_and_all_must_be_there():
    names = ["a/val-00000-of-00001.parquet", "a/test.parquet", "a b/val/0000.parquet", "other.parquet"]
    card = [{"config_name": "c", "data_files": [{"split": "val", "path": "other*"}]}]
    found = hub.files_of("hf:x/y", names, card, Part(configs=["a", "a b", "c"], split="val"))
    assert found == [names[0], *names[2:]]
    with pytest.raises(InvalidArgument, match="0 tables for the split 'val' of the config 'd'"):
        hub.files_of("hf:x/y", names, card, Part(configs=["a", "d"], split="val"))
    assert hub.files_of("hf:x/y", names, [], Part(configs="*", split="val")) == [names[2], names[0]]
    assert hub.choose("hf:x/y/*/val*", names, "*/val*") == [names[2], names[0]]
