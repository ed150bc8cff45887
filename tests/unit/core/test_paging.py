import pytest

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.paging import Page
from snellen.v1.rubrics_pb2 import Item, ListItemsRequest


def page_after(token="", size=2, listing="revision"):
    return Page(ListItemsRequest(page_size=size, page_token=token), listing)


def test_a_token_from_an_earlier_release_is_read_since_a_job_that_is_being_planned_stores_one():
    assert page_after("MTA5Nzg3NTQwOS8yNDk=").number() == 249


@pytest.mark.parametrize(("at_next", "key"), [(False, "b"), (True, "c")])
def test_a_page_has_a_token_only_if_the_list_goes_on(at_next, key):
    items = [Item(id=name) for name in "abc"]
    shown, token = page_after().cut(items, "abc", at_next=at_next)
    assert (shown, page_after(token).key) == (items[:2], key)
    assert page_after(size=3).cut(items, "abc", at_next=at_next) == (items, "")
    assert page_after().cut([], [], at_next=at_next) == ([], "")


def test_a_page_of_large_entries_ends_early_and_the_next_has_the_rest():
    items = [Item(instruction="x" * limits.PAGE_BYTES)] * 2
    shown, token = page_after().cut(items, [7, 8])
    assert (len(shown), page_after(token).number()) == (1, 7)


@pytest.mark.parametrize("token", ["é", "abc", page_after(listing="other").token(1), page_after().token("x")])
def test_a_token_that_is_not_from_the_list_is_refused(token):
    with pytest.raises(InvalidArgument, match="not from this list"):
        page_after(token).number()
