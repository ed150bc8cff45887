import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import as_text, from_text, to_number


@given(st.text("=+-@'\t 1ae.", max_size=8) | st.text())
def test_a_cell_is_never_a_formula_and_reads_back_as_it_was(text):
    assert not as_text(text).lstrip().startswith(tuple("=+-@"))
    assert from_text(as_text(text)) == text


@pytest.mark.parametrize(
    ("cell", "number"),
    [(2, 2), ("7%", 0.07), ("0,050", 0.05), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("\u22121e3", -1000)],
)
def test_a_number_is_read_as_people_write_it(cell, number):
    assert to_number(cell, "it") == number


@pytest.mark.parametrize("cell", ["1,234", "1,2,3", "nan", "1e999", "about 3", True, None])
def test_a_doubtful_number_is_refused(cell):
    with pytest.raises(BadCell):
        to_number(cell, "it")
