import base64
import csv
import gzip
import io
import json
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.errors import InvalidArgument
from snellen.formats import hub
from snellen.formats.benchmarks import read_benchmark
from snellen.formats.problems import Problems
from tests.support.world import picture

IMAGE = picture(1)
MUST, EASY = ["It must say café, twice; or more.", 'It must say "hi".'], ["It must NOT claim rain."]
ROW = {"id": "007", "image": "in/a.jpg", "domain": "Signs", "must_right": MUST, "easy_wrong": EASY}
HEADER = ["ID", "Image", "Category", "Must Right", "Easy-Wrong"]
CELLS = ["007", "in\\a.jpg", "Signs", "\n".join(f"- {text}" for text in MUST), json.dumps(EASY)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jpg").write_bytes(IMAGE)
    return tmp_path


def read(source):
    problems = Problems()
    rows = list(read_benchmark(str(source), problems))
    problems.raise_any()
    return rows


def summary(rows):
    return [
        (r.item.id, r.images, r.item.domain, [(each.kind, each.text) for each in r.item.rubrics])
        for r in rows
    ]


EXPECTED = [("007", [IMAGE], "Signs", [(1, MUST[0]), (1, MUST[1]), (2, EASY[0])])]


def delimited(rows, delimiter=",", encoding="utf-8"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue().encode(encoding)


def workbook(rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes for whoever fills this in"])
    sheet = book.create_sheet("Items")
    for row in rows:
        sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def line(**changes):
    return json.dumps(ROW | changes).encode() + b"\n"


ENCODED = base64.b64encode(IMAGE).decode()
OFFICIAL = {
    "id": "007",
    "image": {"bytes": IMAGE, "path": "gone.jpg"},
    "category": "Signs",
    "must_right": MUST,
    "easy_wrong": EASY,
}
FILES = {
    "plain.jsonl": line(),
    "windows.jsonl": b"\xef\xbb\xbf\r\n" + line().replace(b"\n", b"\r\n\r\n"),
    "zipped.jsonl.gz": gzip.compress(line()),
    "base64.jsonl": line(image=ENCODED),
    "data-url.jsonl": line(image=[f"data:image/png;base64,{ENCODED}"]),
    "list.json": json.dumps([ROW], indent=2).encode(),
    "wrapped.json": json.dumps({"name": "mine", "items": [ROW]}).encode(),
    "commas.csv": delimited([HEADER, CELLS]),
    "excel.csv": delimited([["My benchmark"], [], HEADER, [""] * 5, CELLS], ";", "utf-8-sig"),
    "pandas.csv": delimited([["", *HEADER], [0, *CELLS[:3], repr(MUST), repr(EASY)]]),
    "columns.csv": delimited(
        [[*HEADER[:3], "Must Right 2", "Must Right 1", "Easy Wrong 1"], [*CELLS[:3], *MUST[::-1], *EASY]]
    ),
    "unicode.tsv": delimited([HEADER, CELLS], "\t", "utf-16"),
    "book.xlsx": workbook([["A title"], HEADER, CELLS]),
    "official.parquet": parquet([OFFICIAL]),
    "misnamed.csv": parquet([OFFICIAL]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_item(folder, name):
    (folder / name).write_bytes(FILES[name])
    assert summary(read(folder / name)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", line() + line(), "a.jsonl line 2: the id '007' is already used at a.jsonl line 1"),
        ("a.jsonl", line(must_rite=["x"]), "'must_rite' would be ignored; rename it to must_right"),
        ("a.jsonl", line(image="https://example.invalid/a.png"), "images are not downloaded"),
        ("a.jsonl", line(easy_wrong=[1]), "must be text"),
        ("a.jsonl", b"\n", "no items"),
        ("a.csv", delimited([HEADER, CELLS], encoding="cp1252"), "line 2: the text is not UTF-8"),
        ("a.csv", delimited([HEADER, CELLS[:3]]), "line 2: the header has 5 cells and this row has 3"),
        ("a.csv", delimited([HEADER, [*CELLS[:4], '["unclosed]']]), "not valid JSON"),
        ("a.json", json.dumps([ROW]).encode()[:-1], "not valid JSON"),
        ("a.parquet", parquet([OFFICIAL])[:-20], "damaged or cut short"),
        ("a.jsonl.gz", gzip.compress(line())[:-9], "damaged or cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_place(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(InvalidArgument) as caught:
        read(folder / name)
    assert message in str(caught.value)


def test_vlmevalkits_rows_can_share_an_image(folder):
    rows = [
        ["index", "question", "image", "claude3_sonnet"],
        [1, "Why?", 2, "So."],
        [2, "What?", ENCODED, "This."],
    ]
    (folder / "a.tsv").write_bytes(delimited(rows, "\t"))
    found = [(r.item.instruction, r.images, dict(r.item.reference_answers)) for r in read(folder / "a.tsv")]
    assert found == [
        ("Why?", [IMAGE], {"claude3_sonnet": "So."}),
        ("What?", [IMAGE], {"claude3_sonnet": "This."}),
    ]


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1)
        .map(str.strip)
        .filter(bool),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t"),
)
def test_any_rubrics_survive_a_csv(tmp_path_factory, rubrics, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(
        delimited(
            [["id", "image", "must_right"], ["a", ENCODED, json.dumps(rubrics, ensure_ascii=False)]],
            delimiter,
        )
    )
    assert [rubric.text for rubric in read(path)[0].item.rubrics] == rubrics


@given(
    st.sampled_from(["list.json", "base64.jsonl", "excel.csv", "official.parquet", "book.xlsx"]),
    st.integers(0, 10**6),
    st.binary(max_size=3),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, place, patch):
    content, path = FILES[name], tmp_path_factory.getbasetemp() / name
    place %= len(content)
    path.write_bytes(content[:place] + patch + content[place + 2 :])
    with suppress(InvalidArgument):
        assert len(read(path)) == 1


def test_the_hubs_test_split_is_chosen_with_all_its_shards():
    shards = [f"data/test-0000{n}-of-00002.parquet" for n in (0, 1)]
    names = ["README.md", "data/train-00000-of-00001.parquet", *shards[::-1]]
    assert hub.choose("hf:a/b", names, "") == shards
    with pytest.raises(InvalidArgument, match=r"hf:a/b/other/test\.jsonl"):
        hub.choose("hf:a/b", [*names, "other/test.jsonl"], "")
