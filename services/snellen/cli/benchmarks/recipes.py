"""`snellen recipes`."""

import json as json_module
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.flags.options import Json
from snellen.formats.benchmarks.recipe import load_recipe, path_of
from snellen.formats.benchmarks.sources import shipped_names
from snellen.reports.layout import Section


def list_recipes(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Print this recipe's TOML.")] = "",
    json: Json = False,
) -> None:
    """List the published benchmarks that `snellen eval NAME` runs, or print one's recipe.

    Example: snellen recipes mmmu-pro
    """
    recipes = [load_recipe(each) for each in ([name] if name else shipped_names())]
    if json:
        fields = [
            {
                "name": recipe.rules.name,
                "item_count": recipe.rules.item_count,
                "citation": recipe.rules.citation,
                "licence": recipe.rules.licence,
                **recipe.model_dump(include={"title", "source", "real_data"}),
            }
            for recipe in recipes
        ]
        print(json_module.dumps({"recipes": fields}, indent=2))
    elif name:
        print(path_of(name).read_text(encoding="utf-8-sig"), end="")
    else:
        columns = {"Recipe": False, "Benchmark": False, "Items": True, "Real data it has met": False}
        rows = [
            [each.rules.name, each.title, f"{each.rules.item_count:,}", each.real_data or "none"]
            for each in recipes
        ]
        output.print_sections([Section("", [], columns=columns, rows=rows)])
