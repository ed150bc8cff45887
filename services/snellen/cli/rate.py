"""`snellen rate` and `snellen correlate`, which work on files and need no database."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def rate(
    files: Annotated[list[Path], typer.Argument(help="Votes or WildVision judgements, or folders of them.")],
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
        list[Path] | None,
        typer.Option(
            metavar="ANSWERS",
            help="Control for length and Markdown, given a file or folder of answers. May be repeated.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Rate models from votes or judgements: Bradley-Terry Elo, with intervals and rank ranges.

    Example: snellen rate votes.csv --baseline gpt-4o
    """
    from snellen.cli import output
    from snellen.formats import votes
    from snellen.scoring.ratings import rate_games

    baseline = (baseline or "").strip() or None
    read = votes.read_votes(votes.files_in(files), baseline, by)
    ratings = rate_games(
        read.games,
        baseline=baseline,
        by_category=bool(by),
        matrices=matrices,
        online=online,
        styles=votes.read_styles(style_control) if style_control else None,
        unreadable=read.unreadable,
        notes=read.notes,
    )
    if json:
        output.print_json(ratings)
    else:
        from snellen.cli.rate_tables import print_ratings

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
    from snellen.cli import output
    from snellen.formats.leaderboards import read_leaderboards
    from snellen.scoring import ratings

    first, second = read_leaderboards(files, column or ())
    correlation = ratings.correlate(first.by_model, second.by_model, first.column, second.column)
    if json:
        output.print_json(correlation)
    else:
        from snellen.cli.rate_tables import print_correlation

        print_correlation(correlation)
