import base64
import io

import pytest
from PIL import Image

from snellen.reports.page import _thumbnail


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(800, 600), (1_100, 4_000), (6_000, 2), (90, 60)])
def test_a_thumbnail_keeps_its_shape_and_nearly_fills_its_box(kind, size):
    picture = io.BytesIO()
    Image.new("L", size).save(picture, kind)
    encoded = _thumbnail(picture.getvalue(), 450).partition(",")[2]
    made = Image.open(io.BytesIO(base64.b64decode(encoded))).size
    assert min(0.75 * 450, max(size)) <= max(made) <= 450
    assert made == pytest.approx([side * max(made) / max(size) for side in size], abs=1)
