"""`snellen rate` and `snellen correlate`, which need no database for files."""

from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.flags.options import Json
from snellen.core.errors import InvalidArgument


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
        str | None,
        typer.Option(metavar="MODEL", help="The model at 1000, and the judgements' implicit opponent."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also rate each category in this column on its own.")
    ] = None,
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
    from snellen.cli.common import output
    from snellen.core.names import folded_name

    baseline = folded_name(baseline or "") or None
    if bool(files) == bool(job):
        raise InvalidArgument("Give files of votes or judgements, or stored jobs with --job.")
    if files:
        from snellen.formats.ratings import votes
        from snellen.formats.ratings.ratings import rate_games

        read = votes.read_votes(votes.files_in([*map(Path, files)]), baseline, by)
        ratings = rate_games(
            read.games,
            baseline=baseline,
            by_category=bool(by),
            matrices=matrices,
            online=online,
            styles=votes.read_styles([*map(Path, style_control)]) if style_control else None,
            unreadable=read.unreadable,
            notes=read.notes,
        )
    else:
        from snellen.cli.common.connect import connect
        from snellen.v1.ratings_pb2 import RateModelsRequest

        if by not in (None, "domain") or style_control not in (None, ["stored"]):
            raise InvalidArgument("With --job, the choices are `--by domain` and `--style-control stored`.")
        request = RateModelsRequest(
            jobs=job,
            baseline=baseline or "",
            by_category=bool(by),
            matrices=matrices,
            online=online,
            style_control=bool(style_control),
        )
        with connect() as client:
            ratings = client.rate_models(request)
    if json:
        output.print_json(ratings)
    else:
        from snellen.cli.ratings.rate_tables import print_ratings

        print_ratings(ratings)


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
    from snellen.cli.common import output
    from snellen.formats.ratings import ratings
    from snellen.formats.ratings.leaderboards import read_leaderboards

    first, second = read_leaderboards(files, column or ())
    correlation = ratings.correlate(first.by_model, second.by_model, first.column, second.column)
    if json:
        output.print_json(correlation)
    else:
        from snellen.cli.ratings.rate_tables import print_correlation

        print_correlation(correlation)
