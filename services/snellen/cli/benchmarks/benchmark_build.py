"""`snellen benchmark build`, `refresh` and `curate`, which start the builds that `snellen build` follows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.benchmarks.build import finish
from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import model_named
from snellen.cli.flags.option_sets import Heading, option, switch, with_options
from snellen.cli.flags.options import Json, count, positive
from snellen.client import BuildSpec, BuildState, Client, Curation, Model
from snellen.formats.benchmarks.folders import read_domains


@dataclass(slots=True)
class BuildOptions:
    """What `build` and `refresh` share."""

    jury: list[str] | None = option(
        Heading.MODEL, "A,B,C", "The models that caption and review: 2 to 9, best 3."
    )
    writer: str = option(Heading.MODEL, "NAME", "Writes the rubrics.  [default: the first juror]", default="")
    pool: list[str] | None = option(
        Heading.MODEL, "A,B,...", "The models whose errors are mined, about eight."
    )
    pool_job: list[str] | None = option(
        Heading.MODEL, "JOB", "A job whose answers join the pool. May be repeated."
    )
    judge: str = option(Heading.JUDGE, "NAME|local", "Checks the rubrics.  [default: the writer]", default="")
    no_review: bool = switch(
        Heading.RUNNING, "Do not pause for a person. The rubrics are then model-labelled."
    )
    max_easy_wrong: int | None = option(
        Heading.ITEMS, "N", "The most to mine per image.  [default: 8]", callback=positive
    )
    max_tokens: int | None = option(Heading.MODEL, "N", "The longest reply of any model.", callback=positive)
    max_cost: float | None = option(Heading.RUNNING, "X", options.MAX_COST_HELP)

    def to_spec(self, benchmark: str) -> BuildSpec:
        def several(names: list[str] | None) -> list[Model]:
            return [model for name in _split(names) if (model := model_named(name, self.max_tokens))]

        return BuildSpec(
            benchmark=benchmark,
            jury=several(self.jury),
            writer=model_named(self.writer, self.max_tokens),
            pool=several(self.pool),
            pool_jobs=_split(self.pool_job),
            judge=model_named(self.judge, self.max_tokens),
            no_review=self.no_review,
            max_easy_wrong=self.max_easy_wrong or 0,
            max_cost=self.max_cost,
        )


def _split(entries: list[str] | None) -> list[str]:
    return [name.strip() for entry in entries or () for name in entry.split(",") if name.strip()]


def _start(client: Client, spec: BuildSpec, request_id: str, *, json: bool, detach: bool) -> None:
    """Create the build, or go on with the stopped one of that request id, and follow it."""
    made = client.builds.create(spec, request_id=request_id)
    if made.state in (BuildState.BUILD_STATE_FAILED, BuildState.BUILD_STATE_CANCELLED) and request_id:
        made = client.builds.retry(made.id, max_cost=spec.max_cost if spec.HasField("max_cost") else None)
    finish(client, made, json=json, detach=detach)


@with_options(BuildOptions)
def build(
    folder: Annotated[Path, typer.Argument(help="Images. Its sub-folders, if any, name their domains.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The benchmark to publish.")],
    *,
    given: BuildOptions,
    instruction: Annotated[str, typer.Option(metavar="TEXT", help="A task other than describing.")] = "",
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trusted captions: the columns image and caption.")
    ] = None,
    fields: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Known values: the column image, and one per field.")
    ] = None,
    template: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=TEXT", help="A field's rubric, with {value}. May be repeated."),
    ] = None,
    easy_wrong: Annotated[
        list[str] | None, typer.Option(metavar="FIELD,...", help="The fields that are not Must-Right.")
    ] = None,
    domains: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own domains: the columns domain and guidance.")
    ] = None,
    min_rating: Annotated[
        int | None, typer.Option(min=1, max=10, metavar="N", help="Replaces the filter's thresholds.")
    ] = None,
    quorum: Annotated[int | None, count("Jurors who must agree.  [default: all]")] = None,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Send images that split the jury to review.")
    ] = False,
    request_id: options.RequestId = "",
    detach: options.Detach = False,
    json: Json = False,
) -> None:
    """Turn a folder of images into a rubric benchmark. It pauses twice for a person, with exit code 3.

    \b
    Examples:
      snellen benchmark build scans --name invoices --jury gpt,claude,gemini --pool small,medium,large
      snellen benchmark build scans --name totals --fields ledger.xlsx --instruction "Read the invoice."

    Models are named endpoints, or local:HF_ID. With no pool, the jury is the pool.
    """
    spec = given.to_spec(name)
    spec.domains.extend(read_domains(domains) if domains else ())
    spec.min_rating = min_rating or 0
    spec.quorum = quorum or 0
    spec.keep_all = keep_all
    client = connect(detached=detach)
    with output.console(stderr=True).status("Uploading"):
        staged = client.builds.stage(
            folder,
            instruction=instruction,
            captions=captions,
            fields=fields,
            templates=options.pairs("--template", template),
            easy_wrong=_split(easy_wrong),
        )
    spec.images.CopyFrom(staged)
    _start(client, spec, request_id, json=json, detach=detach)


@with_options(BuildOptions)
def refresh(
    benchmark: Annotated[str, typer.Argument(metavar="NAME", help="The benchmark.")],
    *,
    given: BuildOptions,
    request_id: options.RequestId = "",
    detach: options.Detach = False,
    json: Json = False,
) -> None:
    """Mine new Easy-Wrong rubrics into a new revision, by default from the jobs on the latest one.

    Example: snellen benchmark refresh invoices --writer gpt

    Only items that have no golden caption need a jury.
    """
    spec = given.to_spec(benchmark)
    spec.refresh.SetInParent()
    _start(connect(detached=detach), spec, request_id, json=json, detach=detach)


def curate(
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The public part. NAME-hidden is the other.")
    ],
    moderator: Annotated[str, typer.Option(metavar="NAME", help="The endpoint that finds unsafe images.")],
    size: Annotated[int | None, count("In both parts.  [default: 500]", "--items")] = None,
    hidden_share: Annotated[float | None, typer.Option(metavar="X", help="[default: 0.2]")] = None,
    baseline: Annotated[
        str, typer.Option(metavar="NAME", help="The endpoint whose answers are the baseline.")
    ] = "",
    moderation_api: Annotated[
        bool | None,
        typer.Option("--moderation-api/--chat-api", help="How to ask the moderator.  [default: by its name]"),
    ] = None,
    max_cost: options.MaxCost = None,
    request_id: options.RequestId = "",
    detach: options.Detach = False,
    json: Json = False,
) -> None:
    """Turn the arena's battles into a pairwise benchmark that every tenant can use, and a hidden one.

    Example: snellen benchmark curate --name wild --moderator omni --baseline sonnet --items 500
    """
    curation = Curation(
        moderator=model_named(moderator),
        moderation_api=moderation_api,
        size=size or 0,
        hidden_share=hidden_share,
        baseline=model_named(baseline),
    )
    spec = BuildSpec(benchmark=name, curation=curation, max_cost=max_cost)
    _start(connect(detached=detach), spec, request_id, json=json, detach=detach)
