import datetime
import gzip
import io
import json
import random
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats import problems
from snellen.formats.output_files import write_lines
from snellen.formats.problems import BadCell
from snellen.formats.tables import parquet_pages
from snellen.formats.tables.cells import to_key
from snellen.formats.tables.reader import read_each
from snellen.formats.tables.rows import RowLimit

NAMES = ("id", "text")
FEW = RowLimit(1_000, "things")


def rows_of(path):
    return read_each(path, NAMES, lambda row: [row], FEW)


def workbook(path, cells, *replacements):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    for name, value in cells.items():
        book.active[name] = value
    saved = io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as out:
        for name in source.namelist():
            xml = source.read(name).replace(b"<v></v>", b"<v/>").replace(b"<v />", b"<v/>")
            for old, new in replacements:
                xml = xml.replace(old, new)
            out.writestr(name, xml)
    return path


CALCULATED = (b'fullCalcOnLoad="1"', b"")


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        ([], "=> 5 < 6"),
        ([(b"<v/>", b"<v>0</v>")], "=> 5 < 6"),
        ([CALCULATED, (b"<v/>", b"<v>#NAME?</v>"), (b'r="B2"', b'r="B2" t="e"')], "=> 5 < 6"),
        ([CALCULATED, (b"<v/>", b"<v>0</v>")], "0"),
    ],
    ids=["openpyxl", "xlsxwriter", "typed into Excel", "a real formula"],
)
def test_a_cell_that_starts_with_an_equals_sign_is_text_unless_it_has_a_result(
    tmp_path, replacements, expected
):
    path = workbook(tmp_path / "a.xlsx", {"A2": 1, "B2": "=> 5 < 6"}, *replacements)
    assert [row.cells for row in rows_of(path)] == [{"id": "1", "text": expected}]


def test_a_sheet_with_a_far_off_cell_is_refused_before_it_is_read(tmp_path):
    with pytest.raises(InvalidArgument, match="reaches to row 900,000"):
        next(rows_of(workbook(tmp_path / "a.xlsx", {"ZZ900000": 1})))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n" + "1,a\n" * 2_000, "1,000 things"),
        ("a.jsonl", '{"id": {}}\n' * 2_000, "1,000 things"),
        ("a.json", json.dumps({"data": [{"id": 1}] * 2_000}), "1,000 things"),
        ("a.csv", "id,text\n" + ",\n" * 500, "blank rows"),
        ("a.csv", "id,text\n" * 500, "blank rows"),
        ("a.jsonl", "\n" * 500, "blank rows"),
        ("a.jsonl", " " * 50_000 + "\n", "blank rows"),
        ("a.json", "[" + "\n" * 100_000, "use JSON Lines"),
        ("a.jsonl", json.dumps({"text": ["a"] * 500}), "line 1: the row is over the limit"),
        ("a.json", json.dumps([{"text": ["a"] * 5_000}]), "use JSON Lines"),
        ("a.csv", 'id,text\n1,"' + "a\n" * 500, "line 2: the row is over the limit"),
        ("a.jsonl", "x\n" * 500, "(?s)200 problems.*not read on"),
    ],
    ids=lambda value: value[:24],
)
def test_what_a_gzip_expands_to_is_refused(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "BLANK_ROWS", 100)
    monkeypatch.setattr(limits, "ROW_VALUES", 100)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    monkeypatch.setattr(limits, "SHEET_CELLS", 3_000)
    monkeypatch.setattr(problems, "_MOST_COUNTED", 200)
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(content.encode()))
    with pytest.raises(InvalidArgument, match=message):
        list(rows_of(path))


@pytest.mark.parametrize(
    ("table", "message"), [({"id": [1] * 1_001}, "1,000 things"), ({"id": [[1] * 101, []]}, "values")]
)
def test_a_parquet_file_has_the_same_limits(tmp_path, monkeypatch, table, message):
    monkeypatch.setattr(limits, "ROW_VALUES", 100)
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    with pytest.raises(InvalidArgument, match=message):
        next(rows_of(tmp_path / "a.parquet"))


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "none"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_large_parquet_pages_give_the_same_rows(tmp_path, monkeypatch, compression, version):
    monkeypatch.setattr(parquet_pages, "LARGE_PAGE_BYTES", 10_000)
    rng = random.Random(0)

    def image():
        runs = (rng.randbytes(rng.randrange(300)) * rng.choice([1, 1, 3]) for _ in range(rng.randrange(100)))
        return {"bytes": b"".join(runs) or None, "path": "a.png"}

    rows = [
        {"id": n, "text": rng.randbytes(4_000).hex(), "images": [image() for _ in range(n % 3)] or None}
        for n in range(80)
    ]
    small_pages = dict(write_batch_size=16, data_page_size=50_000, dictionary_pagesize_limit=50_000)
    path = tmp_path / "a.parquet"
    pq.write_table(
        pa.Table.from_pylist(rows),
        path,
        40,
        compression=compression,
        data_page_version=version,
        **small_pages,
    )
    assert [row.cells for row in rows_of(path)] == rows
    monkeypatch.setattr(parquet_pages.SlimGroup, "restored", lambda _, record: record)
    assert max(len(row.cells["text"]) for row in rows_of(path)) < 100  # pyarrow saw only the values' places


def test_a_file_at_the_limit_is_read_whole_despite_blank_lines_and_cells_of_several_lines(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "BLANK_ROWS", 100)
    path = tmp_path / "a.csv"
    path.write_text("A title\nid,text\n" + '1,"a\nb"\n\n' * 1_000)
    assert len(list(rows_of(path))) == 1_000
    path.write_text(path.read_text() + "1,a\n")
    with pytest.raises(InvalidArgument, match="1,000 things"):
        list(rows_of(path))


@given(st.lists(st.text('a{}"\\\n, '), min_size=1, max_size=5))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_every_layout_of_a_json_document_gives_the_same_rows(tmp_path_factory, texts):
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    path = tmp_path_factory.mktemp("json") / "a.json"
    for content in (
        json.dumps(rows),
        json.dumps({"id": "v1", "data": rows}),
        json.dumps({f"q{row['id']}": row for row in rows}),
        "".join(json.dumps(row, indent=1) for row in rows),
    ):
        path.write_text(content, "utf-16")
        assert [row.cells["text"] for row in rows_of(path)] == texts


@pytest.mark.parametrize(
    ("value", "form", "text", "others"),
    [
        (datetime.time(9, 30), "h:mm", "9:30", []),
        (datetime.time(9, 30), "hh:mm:ss", "09:30:00", ["9:30"]),
        (datetime.time(21, 5), "[$-409]h:mm\\ AM/PM;@", "9:05 PM", ["21:05"]),
        (datetime.time(0, 3, 7), "mm:ss", "03:07", ["0:03:07"]),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05", []),
        (datetime.date(2024, 3, 5), "d-mmm-yy", "2024-03-05", ["5-Mar-24", "March 5, 2024"]),
        (datetime.date(2024, 3, 15), "mm-dd-yy", "2024-03-15", ["3/15/2024", "15.03.2024"]),
        (datetime.date(2024, 3, 1), "mmm yyyy", "Mar 2024", []),
        (0.07, "0%", "7%", []),
        (0.1235, "0.0%", "12.35%", ["12.4%"]),
        (2.125, "#,##0.00", "2.125", ["2.13"]),
        (7, "000", "007", []),
    ],
)
def test_a_key_in_a_spreadsheet_matches_what_its_cell_shows(tmp_path, value, form, text, others):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    book.active.append([1, value])
    book.active["B2"].number_format = form
    book.save(tmp_path / "a.xlsx")
    (row,) = rows_of(tmp_path / "a.xlsx")
    assert row.cells["text"] == text
    assert set(to_key(row.cells["text"], "it")) >= {text, *others}


@pytest.mark.parametrize(
    "content", ["id,video_id,videoID\n1,a,b", '{"id": "1", "video_id": "a", "videoID": "b"}']
)
def test_two_spellings_of_a_name_stay_apart(write, content):
    assert next(rows_of(write("a.txt", content))).cells == {"id": "1", "video_id": "a", "videoid": "b"}


def test_a_failed_formula_is_no_key(tmp_path):
    failed = [CALCULATED, (b"<v/>", b"<v>#DIV/0!</v>"), (b'r="B2"', b'r="B2" t="e"')]
    (row,) = rows_of(workbook(tmp_path / "a.xlsx", {"A2": 1, "B2": "=1/0"}, *failed))
    with pytest.raises(BadCell, match="#DIV/0!, a spreadsheet's error"):
        to_key(row.cells["text"], "it")


def test_a_comma_in_a_semicolon_file_is_a_decimal_mark_unless_it_may_part_thousands(write):
    path = write("a.csv", "id;text\n1;4,5\n2;1.234,5\n3;0,125\n4;2,125\n")
    *clear, unclear = (row.cells["text"] for row in rows_of(path))
    assert [to_key(cell, "it") for cell in clear] == [["4.5"], ["1234.5"], ["0.125"]]
    assert to_key(unclear, "it", is_text=True) == ["2,125"]
    with pytest.raises(BadCell, match=r"may be 2\.125 or 2125"):
        to_key(unclear, "it")


def test_json_lines_under_a_gz_name_are_gzipped(tmp_path):
    write_lines(tmp_path / "a.jsonl.gz", [{"id": 1}])
    assert gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()) == b'{"id":1}\n'


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_text_in_utf_32_is_refused(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("\ufeffid,text\n1,a\n", encoding)
    with pytest.raises(InvalidArgument, match="save text as UTF-8"):
        list(rows_of(tmp_path / "a.csv"))
