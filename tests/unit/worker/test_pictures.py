import asyncio
import io

import pytest
from PIL import Image

from snellen.core import images
from snellen.core.chat import Prompt
from snellen.core.errors import NotFound, Unavailable
from snellen.formats import image_files
from snellen.platform.status import is_passing
from snellen.rubrics import servicer as rubrics_servicer
from snellen.v1 import rubrics_pb2 as pb
from snellen.worker import pictures
from tests.support.database import OPERATOR_KEY, methods_of
from tests.support.ledger import question


def png(width):
    file = io.BytesIO()
    Image.new("RGB", (width, 64)).save(file, "PNG")
    return file.getvalue()


async def shown(fetcher, item, max_side=0):
    return (await fetcher.add_to(Prompt(""), "default", item, max_side)).pictures


@pytest.fixture
async def stored(services):
    """Forty items of a stored benchmark, each with the bytes of its image."""
    rubrics = methods_of(rubrics_servicer, services)
    files = [png(width) for width in range(64, 104)]
    put = await rubrics.PutImages(pb.PutImagesRequest(images=files), OPERATOR_KEY)
    hashes = [result.sha256 for result in put.results]
    begun = await rubrics.CreateImport(pb.CreateImportRequest(benchmark="widths"), OPERATOR_KEY)
    items = [pb.Item(id=sha, images=[sha]) for sha in hashes]
    await rubrics.AddItems(pb.AddItemsRequest(import_id=begun.id, items=items), OPERATOR_KEY)
    made = await rubrics.CommitImport(pb.CommitImportRequest(import_id=begun.id, item_count=40), OPERATOR_KEY)
    inputs = [question(0) | {"images": [sha], "revision": made.revision.id} for sha in hashes]
    return list(zip(inputs, files, strict=True))


@pytest.mark.parametrize("cache_bytes", [1, 20_000, 10**7])
async def test_each_call_gets_its_own_image_whatever_fits_the_cache(
    services, stored, monkeypatch, cache_bytes
):
    monkeypatch.setattr(pictures, "_CACHE_BYTES", cache_bytes)
    fetcher = pictures.Pictures(services.peers, services.database)
    for _ in range(2):
        found = await asyncio.gather(*(shown(fetcher, item) for item, _ in stored))
        assert [picture.data for (picture,) in found] == [data for _, data in stored]


async def test_an_image_is_shrunk_once_for_all_its_questions(services, stored):
    item, data = stored[0]
    (first,), (second,) = [await shown(services.pictures, item, max_side=32) for _ in range(2)]
    (whole,) = await shown(services.pictures, item)
    assert first is second
    assert (images.size_of(first), whole.data) == ((32, 32), data)


async def test_an_imported_file_is_read_in_place_of_postgres_until_it_changes(
    services, stored, tmp_path, monkeypatch
):
    monkeypatch.setattr(image_files, "_files", {})
    monkeypatch.setattr(image_files, "_SMALLEST_BYTES", 0)
    monkeypatch.setattr(image_files, "_SETTLED_SECONDS", -1)
    for number, (_, data) in enumerate(stored[:3]):
        (tmp_path / str(number)).write_bytes(data)
        image_files.hash_of(image_files.read(tmp_path / str(number)))
    (tmp_path / "1").write_bytes(png(500))
    (tmp_path / "2").unlink()
    async with services.database.connect() as connection:
        await connection.execute("update images set data = 'from Postgres'")
    found = [(await shown(services.pictures, item))[0].data for item, _ in stored[:3]]
    assert found == [stored[0][1], b"from Postgres", b"from Postgres"]


async def test_an_image_that_is_gone_does_not_fail_those_in_its_batch(services, stored):
    item, data = stored[0]
    gone, (found,) = await asyncio.gather(
        shown(services.pictures, item | {"images": ["0" * 64]}),
        shown(services.pictures, item),
        return_exceptions=True,
    )
    assert (type(gone), found.data) == (NotFound, data)


async def test_without_the_rubrics_service_the_error_is_one_that_passes(node):
    with pytest.raises(Unavailable) as raised:
        await shown(node.pictures, question(0) | {"images": ["0" * 64], "revision": "any"})
    assert is_passing(raised.value)
