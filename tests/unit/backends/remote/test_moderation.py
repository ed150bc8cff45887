import json

import pytest

from snellen.backends.remote.replies import read_moderation
from snellen.core.chat import Fault


def answer(flagged, *inputs):
    result = {"flagged": flagged, "categories": {"violence": flagged, "hate": False}}
    return {"results": [result | {"category_applied_input_types": {"violence": list(inputs)}}]}


def test_only_a_look_at_the_image_makes_it_safe():
    assert json.loads(read_moderation(answer(False, "text", "image")).text) == {"reason": "", "unsafe": False}
    assert json.loads(read_moderation(answer(True, "text")).text) == {"reason": "violence", "unsafe": True}
    with pytest.raises(Fault, match="only the text"):
        read_moderation(answer(False, "text"))


@pytest.mark.parametrize(
    "document", [[], {"results": []}, {"results": [{"flagged": None, "categories": {}}]}]
)
def test_anything_else_is_no_answer(document):
    assert read_moderation(document) is None
