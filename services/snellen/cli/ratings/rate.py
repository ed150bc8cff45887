"""`snellen rate` and `snellen correlate`, which need no database for files."""

from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.flags.options import Json
from snellen.cli.ratings.rate_tables import correlation_sections, rating_sections
from snellen.core.errors import InvalidArgument
from snellen.core.names import folded_name
from snellen.formats.ratings.table import rate_games
from snellen.formats.ratings.votes import Votes, read_styles
from snellen.v1.ratings_pb2 import RateModelsRequest


def rate(
    files: Annotated[
        list[str] | None, typer.Argument(help="Votes or WildVision judgements, or folders of them.")
    ] = None,
    job: Annotated[
        list[str] | None,
        typer.Option(
            "--job", metavar="JOB", help="A stored job's games, in place of files. May be repeated."
        ),
    ] = None,
    baseline: Annotated[
        str, typer.Option(metavar="MODEL", help="The model at 1000, and the judgements' implicit opponent.")
    ] = "",
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="Also rate each category in this column on its own.")
    ] = "",
    matrices: Annotated[
        bool, typer.Option("--matrices", help="Also give win fractions and battle counts for every pair.")
    ] = False,
    online: Annotated[
        bool, typer.Option("--online", help="Also give online Elo, which depends on the votes' order.")
    ] = False,
    style_control: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ANSWERS",
            help="Control for length and Markdown, given a file or folder of answers. May be repeated. "
            "With --job, give `stored`.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Rate models from votes or judgements: Bradley-Terry Elo, with intervals and rank ranges.

    Example: snellen rate votes.csv --baseline gpt-4o
    """
    if bool(files) == bool(job):
        raise InvalidArgument("Give files of votes or judgements, or stored jobs with --job.")
    asked = RateModelsRequest(
        jobs=job,
        baseline=folded_name(baseline),
        by_category=bool(by),
        matrices=matrices,
        online=online,
        style_control=bool(style_control),
    )
    if files:
        votes = Votes(files, asked.baseline, by)
        styles = read_styles(style_control) if style_control else None
        ratings = rate_games(
            votes.games, asked, styles=styles, unreadable=votes.unreadable, notes=votes.notes
        )
    elif by not in ("", "domain") or style_control not in (None, ["stored"]):
        raise InvalidArgument("With --job, the choices are `--by domain` and `--style-control stored`.")
    else:
        from snellen.cli.common.connect import connect

        ratings = connect().rate_models(asked)
    output.show(ratings, json, rating_sections)


def correlate(
    files: Annotated[list[Path], typer.Argument(help="Two leaderboards, or one with two columns of scores.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of scores. Give it twice for two different columns."),
    ] = None,
    json: Json = False,
) -> None:
    """Say how well two leaderboards agree: Spearman's and Pearson's correlations.

    Example: snellen correlate arena.csv bench.csv --column elo --column score
    """
    from snellen.formats.ratings import leaderboards

    found = leaderboards.correlate(*leaderboards.read_leaderboards(files, column or ()))
    output.show(found, json, correlation_sections)
