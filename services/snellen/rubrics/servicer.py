"""Answers the calls of RubricService and BuildService."""

from functools import partial

from snellen.rubrics import benchmarks, changes, images, imports
from snellen.rubrics.builds import driver, reviews, service, store, views
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.service import Handler, Service, with_connection

_HANDLERS: dict[str, Handler] = {
    "CreateImport": with_connection(imports.create, transaction=False),
    "FindMissingImages": with_connection(images.find_missing),
    "PutImages": images.put,
    "AddItems": with_connection(imports.add_items),
    "CommitImport": with_connection(imports.commit),
    "GetBenchmark": with_connection(benchmarks.get, transaction=False),
    "ListBenchmarks": with_connection(benchmarks.list_page),
    "UpdateBenchmark": with_connection(changes.update),
    "DeleteBenchmark": with_connection(changes.delete),
    "ListItems": with_connection(benchmarks.list_items, transaction=False),
    "DiffRevisions": with_connection(benchmarks.diff),
    "GetImage": with_connection(images.get, transaction=False),
    "BatchGetImages": with_connection(images.get_batch, transaction=False),
    "CreateBuild": service.create,
    "GetBuild": views.get_asked,
    "WatchBuild": views.watch,
    "ListBuilds": with_connection(views.list_builds),
    "CancelBuild": with_connection(service.cancel),
    "RetryBuild": service.resuming(service.retry),
    "DeleteBuild": with_connection(service.delete),
    "ListDrafts": with_connection(views.list_drafts),
    "OpenDraft": with_connection(reviews.open_draft),
    "ReviewDrafts": with_connection(reviews.record),
    "ContinueBuild": service.resuming(reviews.end_pause),
}


def create(node: Node) -> Service:
    node.peers.local_images = partial(_HANDLERS["BatchGetImages"], node)
    return Service(_HANDLERS, owners=[Owner(node, store.QUEUE, driver.step)])
