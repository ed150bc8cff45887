"""Reads a benchmark from a file, the Hugging Face hub or a program's rows, an item at a time."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache, partial
from pathlib import Path

from snellen.core import limits
from snellen.core.checks import check_range
from snellen.core.errors import InvalidArgument
from snellen.core.names import case_warnings, clean_name, folded_name
from snellen.formats.benchmarks import columns, unasked
from snellen.formats.benchmarks.answer_cells import read_options, read_reference_answers
from snellen.formats.benchmarks.columns import Columns, Fields
from snellen.formats.benchmarks.conversations import Conversation
from snellen.formats.benchmarks.image_cells import image_path
from snellen.formats.benchmarks.item_ids import ItemIds
from snellen.formats.benchmarks.item_images import ItemImages
from snellen.formats.benchmarks.item_metadata import keep_columns, read_metadata
from snellen.formats.benchmarks.known_answers import KnownAnswers, given_rules
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.benchmarks.recipe import Recipe, named_recipe, recognise
from snellen.formats.benchmarks.recipe_rows import RecipeRows
from snellen.formats.benchmarks.rubric_cells import read_rubrics
from snellen.formats.benchmarks.source_tables import Table, find_tables, with_images_in
from snellen.formats.benchmarks.sources import ItemRow, Source
from snellen.formats.notes import Notes, listed
from snellen.formats.problems import Problems
from snellen.formats.tables.cells import show, to_text
from snellen.methods import templates
from snellen.v1 import recipes_pb2
from snellen.v1.rubrics_pb2 import Item


def read_benchmark(
    source: Source,
    problems: Problems,
    options: ReadOptions | None = None,
    notes: Notes | None = None,
    *,
    with_images: bool = True,
) -> Iterator[ItemRow]:
    with ExitStack() as stack:
        yield from BenchmarkReader(source, problems, options, notes or Notes(), stack).items(with_images)


class BenchmarkReader:
    """Reads the items, and adds to `notes` how they were read.

    Bad rows are skipped and added to `problems`. A file that cannot be read at all raises.
    """

    def __init__(
        self, source: Source, problems: Problems, options: ReadOptions | None, notes: Notes, stack: ExitStack
    ) -> None:
        self._given = given = options or ReadOptions()
        self._problems = problems
        self._notes = notes
        self._stack = stack
        self._chosen = columns.chosen_columns(given.columns)
        self._expected = [*columns.KNOWN_NAMES, *(name for names in self._chosen.values() for name in names)]
        recipe = named_recipe(source, given)
        self._options = recipe.fill(given) if recipe else given
        given_rules(self._options)  # before any download
        tables = find_tables(source, recipe, stack)
        self._name = tables[0].name
        self._recognised = ""  # what to tell the user, if nobody named the recipe
        if not (recipe or given.recipe) and (recipe := self._recognise(tables[0])):
            self._options = recipe.fill(given)
        if self._options.frames is not None:
            check_range("--frames", self._options.frames, 1, limits.IMAGES_PER_ITEM)
        self._recipe = recipe and RecipeRows(recipe)
        self._expected += self._recipe.names() if self._recipe else []
        folder = None if given.images is None else Path(given.images)
        self._tables = [with_images_in(table, folder, recipe.images if recipe else "") for table in tables]
        self._prompted = templates.names_in(self._options.prompt) - {"question", "instruction", "options"}
        self._layout = lru_cache(maxsize=64)(self._find_layout)
        self._ids = ItemIds(notes, stack)
        self._domains: dict[str, str] = {}  # the first spelling of each
        self._refused_columns: set[str] = set()
        self._keyless: list[str] = []  # the places of items with neither a key nor rubrics
        self._read_as: dict[str, dict[str, None]] = defaultdict(dict)  # columns by meaning, in order

    def items(self, with_images: bool = True) -> Iterator[ItemRow]:
        self._check_chosen_columns()
        count = 0
        last_table = images = None
        for count, (table, place, fields) in enumerate(self._rows(self._problems), 1):
            if count > limits.ITEMS:
                self._problems.add(place, f"the benchmark is over the limit of {limits.ITEMS:,} items")
                return
            if with_images and table is not last_table:
                again = partial(table.rows, self._expected, Problems())
                images = ItemImages(table.folder, table.root, again, self._options.frames, self._stack)
                last_table = table
            with self._problems.at(place):
                if row := self._row(place, fields, count - 1, images):
                    yield row
        if not self._problems and (cause := self._fault_of_the_whole(count)):
            self._problems.add(self._name, cause)
        if self._problems and self._recognised:
            self._problems.add(self._name, self._recognised)
        self._summarise()

    def rules(self) -> recipes_pb2.Recipe | None:
        """Return what the revision keeps of its recipe. Call it after the items have been read."""
        if self._recipe and (self._recipe.recipe.signs_give_rules or not self._recognised):
            return self._recipe.rules(self._given)
        return None

    def _recognise(self, table: Table) -> Recipe | None:
        first = next(table.rows(self._expected, Problems()), None)
        recipe = first and recognise(self._name, first.cells)
        if not recipe:
            return None
        name = recipe.rules.name
        self._recognised = f"It has {name}'s columns, so it gets that recipe. --recipe none turns that off."
        offer = f"It has {name}'s columns. --recipe {name} adds that benchmark's own scores."
        self._notes.add(self._recognised if recipe.signs_give_rules else offer)
        return recipe

    def _rows(self, problems: Problems) -> Iterator[tuple[Table, str, Fields]]:
        """Yield the rows as the recipe has changed them, each with its table and its place."""
        rows = ((table, row) for table in self._tables for row in table.rows(self._expected, problems))
        for number, (table, (place, read)) in enumerate(rows):
            with problems.at(place):
                for cells in self._recipe.rewritten(read, number) if self._recipe else [read]:
                    yield table, place, Fields(cells, *self._layout(tuple(cells)))

    def _skim(self) -> Iterator[Fields]:
        """Go through the rows again, passing over the bad ones."""
        return (fields for _, _, fields in self._rows(Problems()))

    def _find_layout(self, names: tuple[str, ...]) -> tuple[Columns, Columns]:
        """Return each meaning's columns, and those of them that the user or the recipe chose."""
        chosen = dict(self._recipe.chosen(names)) if self._recipe else {}
        in_prompt = [name for name in names if templates.plain_name(name) in self._prompted]
        kept = (*chosen.get("metadata", ()), *self._chosen.get("metadata", ()))
        chosen |= self._chosen
        chosen["metadata"] = (*kept, *(name for name in in_prompt if name not in columns.NEVER_MOVED))
        return columns.assign(names, chosen), chosen

    def _check_chosen_columns(self) -> None:
        """Refuse a column that the user named and that no row has."""
        passed_on = {*columns.ANSWER_FILE_MEANINGS, *["id"] * self._options.with_answers}
        wanted = {
            name for meaning, names in self._chosen.items() if meaning not in passed_on for name in names
        } - {columns.ALL_OTHERS}
        seen: dict[str, None] = {}
        for fields in self._skim() if wanted else ():
            seen |= dict.fromkeys(fields.cells)
            if wanted <= seen.keys():
                return
        if seen:
            missing = min(wanted - seen.keys())
            cause = f"there is no column {show(missing)}; the columns are {listed(seen)}"
            if missing in self._chosen.get("answer", ()):
                cause += f". For the replies in a file of answers, give --column prediction={missing}"
            raise InvalidArgument(f"{self._name}: {cause}")

    def _row(self, place: str, fields: Fields, number: int, images: ItemImages | None) -> ItemRow | None:
        path = image_path(fields.peek("image") or fields.peek("images"))
        item = Item(id=self._ids.of(fields, path, number, place), options=read_options(fields))
        if item.options and not self._options.recipe and fields.read.get("index") == "id":
            self._ids.refuse_rotated_copy(item.id)
        conversation = Conversation(fields)
        conversation.fill(item)
        domain = clean_name(to_text(fields.take("domain"), "domain"))
        item.domain = self._domains.setdefault(folded_name(domain), domain)
        item.rubrics.extend(read_rubrics(fields, self._notes))
        item.reference_answers.update(read_reference_answers(fields))
        if fields.source("answer") and self._known_answers:
            self._known_answers.fill(item, fields)
        row = ItemRow(place, item, [], path)
        if images:
            row.images.extend(conversation.place_images(item, images.of(fields), images.read))
            if self._has_unasked_columns(row, fields):
                return None
            unasked.check_complete(item, fields, self._options, has_images=bool(row.images))
            if not row.images and fields.chosen.get("image") != ():
                self._notes.add("Some items have no image, and are asked as text.")
        item.metadata.update(read_metadata(fields, self._notes))
        keep_columns(item, fields, are_used=self._options.for_scorer or bool(self._prompted))
        if self._recipe:
            self._recipe.complete(item, row.images)
        if not (item.HasField("known_answer") or item.rubrics):
            self._keyless.append(place if len(self._keyless) < 3 else "")
        for name, meaning in fields.read.items():
            self._read_as[meaning][name] = None
        return row

    def _has_unasked_columns(self, row: ItemRow, fields: Fields) -> bool:
        """Report what is wrong with each such column, at the first row that shows it."""
        causes = unasked.unsent(row.item, fields, row.image_path, has_images=bool(row.images))
        if not self._options.for_scorer:  # which may read any column
            causes |= unasked.misspelt(fields)
        for name in causes.keys() - self._refused_columns:
            self._problems.add(row.place, causes[name])
        self._refused_columns.update(causes)
        return bool(causes)

    @cached_property
    def _known_answers(self) -> KnownAnswers | None:
        is_chosen = "answer" in self._chosen or self._recipe is not None
        known_answers = KnownAnswers(self._options, self._notes, self._skim, is_chosen=is_chosen)
        if self._options.for_scorer and not self._options.answer_kind and not known_answers.fit_all():
            self._notes.add("The answers fit no built-in kind, so only the scorer reads them.")
            return None
        return known_answers

    def _fault_of_the_whole(self, count: int) -> str:
        has_keys = "answer" in self._read_as
        if not count:
            return "there are no items in it" + " for this recipe" * bool(self._recipe)
        if has_keys and self._keyless:
            return (
                f"{len(self._keyless):,} of the {count:,} items have neither a known answer nor rubrics, "
                f"as at {listed(self._keyless[:3])}, so the score would leave them out. "
                "Fill them in or remove them"
            )
        if not has_keys and (self._given.answer_kind or self._given.answer_tolerance is not None):
            return "no item has a known answer; --column answer=NAME names their column"
        return ""

    def _summarise(self) -> None:
        kept = [name for name in self._read_as.pop("metadata", ()) if name != "metadata"]
        parts = [
            meaning if list(names) == [meaning] else f"{meaning} from {listed(names)}"
            for meaning, names in self._read_as.items()
        ]
        summary = f"Columns read: {'; '.join(parts)}."
        if kept:
            summary += f" Kept as metadata: {listed(kept)}."
        self._notes.add(summary, first=True)
        for warning in case_warnings("domains", self._domains.values()):
            self._notes.warn(warning)
