"""`snellen arena`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import ModelFlags, model_named, with_model_flags
from snellen.cli.flags.options import Json, count, positive
from snellen.cli.ratings.rate_tables import rating_sections
from snellen.client import ArenaSettings
from snellen.core.errors import InvalidArgument
from snellen.reports.arena import agreement_table, automatic_scores, remarks
from snellen.reports.layout import Section
from snellen.v1 import arena_pb2 as pb

VoterArgument = Annotated[str, typer.Argument(metavar="VOTER", help="A voter's id.")]


def _name(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text)


def _sections(arena: pb.Arena) -> list[Section]:
    lines = [
        f"{field.name.replace('_', ' ').capitalize()}: {value}"
        for field, value in arena.settings.ListFields()
        if value != ""
    ]
    rows = [
        [each.name, each.model.name, each.owner, each.absence or "It plays."] for each in arena.contenders
    ]
    lines += [""] if rows else ["", "It has no models yet."]
    return [Section("Arena", lines, dict.fromkeys(("Contender", "Model", "Owner", "State"), False), rows)]


def show(json: Json = False) -> None:
    """Show the arena's settings and models.

    Example: snellen arena show
    """
    output.show(connect().arena.get(), json, _sections)


def set_settings(
    is_open: Annotated[
        bool | None, typer.Option("--open/--sign-in", help="Whether voters need no key.")
    ] = None,
    temperature: Annotated[float | None, typer.Option(metavar="X", help="For both sides.")] = None,
    max_tokens: Annotated[int | None, count("For both sides.")] = None,
    messages_per_hour: Annotated[int | None, count("For one voter.")] = None,
    messages_per_day: Annotated[int | None, count("For the whole arena.")] = None,
    voter_cap: Annotated[int | None, count("The most votes of one voter that are rated.")] = None,
    labeller: Annotated[str | None, _name("The endpoint that labels battles.")] = None,
    rubric_benchmark: Annotated[str | None, _name("Its headline stands beside the ratings.")] = None,
    pairwise_benchmark: Annotated[str | None, _name("For the bench scores.")] = None,
    json: Json = False,
) -> None:
    """Change the arena's settings. '' clears a name.

    Example: snellen arena set --open --labeller small --rubric-benchmark invoices
    """
    settings = ArenaSettings(
        open=is_open,
        temperature=temperature,
        max_tokens=max_tokens,
        messages_per_hour=messages_per_hour,
        messages_per_day=messages_per_day,
        voter_cap=voter_cap,
        labeller=labeller,
        rubric_benchmark=rubric_benchmark,
        pairwise_benchmark=pairwise_benchmark,
    )
    output.show(connect().arena.update(settings), json, _sections)


def _show_contender(contender: pb.Contender, json: bool) -> None:
    state = f"does not play. {contender.absence}" if contender.absence else "plays."
    output.show_line(contender, json, f"{contender.name} {state}")


def add(
    endpoint: Annotated[str, typer.Argument(help="A named endpoint, or local:HF_ID.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What it is rated as.")] = "",
    alias: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A word that would give it away. May be repeated."),
    ] = None,
    json: Json = False,
) -> None:
    """Put a model in the arena. It plays once both an operator and its endpoint's tenant have run this.

    Example: snellen arena add qwen --alias Tongyi
    """
    if (model := model_named(endpoint)) is None:
        raise InvalidArgument("Name an endpoint.")
    _show_contender(connect().arena.add(model, name=name, aliases=alias or ()), json)


def remove(name: Annotated[str, typer.Argument(help="The contender.")], json: Json = False) -> None:
    """Take a model out of the arena, as its owner or an operator. Its votes stay.

    Example: snellen arena remove qwen
    """
    _show_contender(connect().arena.remove(name), json)


def _print_rankings(found: pb.Rankings, matrices: bool) -> None:
    columns = automatic_scores(found)
    rows = [
        [rating.model, *(cells.get(rating.model, "-") for cells in columns.values())]
        for rating in found.ratings.ratings
        if columns
    ]
    scores = Section("", columns={"Model": False} | dict.fromkeys(columns, True), rows=rows)
    if found.HasField("ratings"):
        if not matrices:
            found.ratings.ClearField("matchups")
        output.print_sections(rating_sections(found.ratings))
    notes = [] if found.ratings.games else ["There are no votes to rate."]
    output.print_sections([scores, Section("", notes + remarks(found))])


def rankings(
    category: Annotated[str, _name("Only such questions.")] = "",
    domain: Annotated[str, _name("Only such images.")] = "",
    style_control: Annotated[
        bool, typer.Option("--style-control", help="Rate as if styles were equal.")
    ] = False,
    matrices: Annotated[
        bool, typer.Option("--matrices", help="Add win fractions and battle counts.")
    ] = False,
    json: Json = False,
) -> None:
    """Rate the arena's models from people's votes.

    Example: snellen arena rankings --category Analytical --style-control
    """
    found = connect().arena.rankings(category=category, domain=domain, style_control=style_control)
    if json:
        output.write_json(found)
    else:
        _print_rankings(found, matrices)


def import_votes(
    file: Annotated[Path, typer.Argument(help="A table with model_a, model_b and winner.")],
    source: Annotated[str, _name("Where they are from.  [default: the file's name]")] = "",
) -> None:
    """Add votes from a file. Those that the same source has brought before are passed over.

    Example: snellen arena import votes.csv
    """
    read, added = connect().arena.import_votes(file, source=source)
    known = f" {read - added:,} were there already." if read > added else ""
    print(f"Added {added:,} votes.{known}")


def export(
    file: Annotated[Path, typer.Argument(help="A .csv or .jsonl file.")],
    everything: Annotated[bool, typer.Option("--all", help="Also the votes that are not rated.")] = False,
) -> None:
    """Write the rated votes in the common layout, without images, questions or answers.

    Example: snellen arena export votes.csv
    """
    connect().arena.export_votes(file, unrated_too=everything)
    output.say(f"Wrote {file}")


def voters(json: Json = False) -> None:
    """List the voters, those with most votes first.

    Example: snellen arena voters
    """
    found = sorted(connect().arena.voters(), key=lambda each: -each.votes)
    rows = [
        [
            voter.id,
            f"{voter.votes:,}",
            f"{voter.side_a_share:.0%}" if voter.HasField("side_a_share") else "-",
            "excluded" if voter.excluded else "",
        ]
        for voter in found
    ]
    headings = ("Voter", "Votes", "For side A", "")
    output.show_list(pb.ListVotersResponse(voters=found), json, headings, rows, "There are none.")


def exclude(
    voter: VoterArgument, undo: Annotated[bool, typer.Option("--undo", help="Count its votes again.")] = False
) -> None:
    """Leave a voter's votes, past and future, out of the ratings, the blind sample and curation.

    Example: snellen arena exclude browser-3f9a1c0b7d2e5a64
    """
    connect().arena.exclude(voter, undo=undo)
    print(output.plain(f"{voter} is {'counted again' if undo else 'excluded'}."))


def delete(
    voter: Annotated[
        str, typer.Option("--voter", metavar="VOTER", help="This voter's battles and votes.")
    ] = "",
    source: Annotated[str, _name("The votes of this import.")] = "",
    yes: options.Yes = False,
) -> None:
    """Delete a voter's data, or an import's votes, for good.

    Example: snellen arena delete --voter browser-3f9a1c0b7d2e5a64 --yes
    """
    options.confirm_deletion(f"the data of {voter or source}", yes)
    found = connect().arena.delete_votes(voter=voter, source=source)
    blind = f" Blind votes, deleted too: {found.blind_votes:,}." if found.blind_votes else ""
    print(f"Deleted {found.votes:,} votes and {found.battles:,} battles.{blind}")


def sample(
    size: Annotated[int, typer.Argument(callback=positive, help="How many battles.")], json: Json = False
) -> None:
    """Draw battles into the blind sample, on which experts vote again at /arena/blind.

    Example: snellen arena sample 100
    """
    output.show(connect().arena.draw_sample(size), json, lambda each: [agreement_table(each)])


@with_model_flags()
def agreement(*, judge: ModelFlags, json: Json = False) -> None:
    """Show how far experts and judges agree with the voters. A judge that you name votes on the sample first.

    Example: snellen arena agreement --judge gpt
    """
    client = connect()
    found = client.arena.judge_sample(judge.to_model()) if judge.is_given() else client.arena.agreement()
    output.show(found, json, lambda each: [agreement_table(each)])
