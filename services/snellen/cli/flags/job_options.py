"""What a job can be told, declared once: each field is an option of `eval` and a key of a suite file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from snellen.cli.common.connect import find_benchmark, find_job, say_note
from snellen.cli.flags import options
from snellen.cli.flags.file_options import FileOptions
from snellen.cli.flags.model_flags import ModelFlags, judge_prompts
from snellen.cli.flags.option_sets import Heading, option, switch
from snellen.cli.flags.options import positive
from snellen.client import Client, GateSpec, JobSpec, ReadOptions, Webhook
from snellen.core.errors import InvalidArgument


@dataclass(slots=True)
class JobOptions(FileOptions):
    """To add an option, add a field here and use it in `JobArguments`."""

    answers: Path | None = option(Heading.MODEL, "FILE", "Score these predictions, in place of an endpoint.")
    model_version: str = option(Heading.MODEL, "TEXT", "Tells checkpoints of a model apart.", default="")

    judge_prompt: list[Path] | None = option(Heading.JUDGE, "FILE", options.JUDGE_PROMPT_HELP)
    fresh_verdicts: bool = switch(Heading.JUDGE, options.FRESH_HELP)
    contradictions: bool = switch(
        Heading.JUDGE, "Also find the facts that answers get wrong: coverage, precision."
    )

    scorer: str = option(
        Heading.JUDGE,
        "FILE.py:FUNCTION",
        "Your score(item, reply), or an installed one.",
        default="",
        may_name_file=True,
    )
    method: list[str] | None = option(Heading.JUDGE, "NAME", "Also score by this installed method.")

    prompt: str = option(
        Heading.ITEMS, "TEMPLATE", "Words each item, with {question}, {options} and any column.", default=""
    )
    limit: int | None = option(Heading.ITEMS, "N", "Only the first N items.", callback=positive)
    sample: int | None = option(
        Heading.ITEMS, "N", "Estimate the scores from N random items.", callback=positive
    )
    seed: int | None = option(Heading.ITEMS, "S", "Picks another sample.", min=0, max=2**31 - 1)
    repeats: int | None = option(Heading.ITEMS, "N", "Answers per item.", callback=positive)
    circular: bool = switch(Heading.ITEMS, "Ask under each rotation of the options; all must be right.")
    coordinates: str = option(
        Heading.ITEMS, "SPACE", "How replies give points and boxes: pixels, 0-1 or 0-1000.", default=""
    )

    against: str | None = option(
        Heading.GATE, "JOB", "Gate against a job: its id, a label or an exported file.", may_name_file=True
    )
    tolerance: float | None = option(Heading.GATE, "T", options.TOLERANCE_HELP)
    min_score: float | None = option(Heading.GATE, "X", "Gate on the score itself, from 0 to 1.")
    metric: str = option(Heading.GATE, "NAME", options.METRIC_HELP, default="")
    vary: list[str] | None = option(Heading.GATE, "SETTING", options.VARY_HELP)
    max_ratio: list[str] | None = option(Heading.GATE, "USE=X", options.MAX_RATIO_HELP)
    stop_early: bool = switch(Heading.GATE, "Stop once the verdict is sure. In a suite, a failure stops all.")
    min_coverage: float | None = option(Heading.GATE, "X", "The share that must be scored.  [default: 0.98]")

    baseline_job: str = option(
        Heading.BASELINE, "JOB", "A finished job's answers as the baseline.", default="", may_name_file=True
    )
    baseline_reference: str = option(
        Heading.BASELINE, "MODEL", "The benchmark's own answers by this model as the baseline.", default=""
    )
    baseline_answers: Path | None = option(Heading.BASELINE, "FILE", "Predictions as the baseline.")
    no_baseline: bool = switch(Heading.BASELINE, "Do without the benchmark's default baseline.")
    orders: int | None = option(Heading.BASELINE, "N", options.ORDERS_HELP, min=1, max=2)

    max_cost: float | None = option(Heading.RUNNING, "X", options.MAX_COST_HELP)
    metadata: list[str] | None = option(Heading.RUNNING, "KEY=VALUE", "Kept with the job.")
    webhook: str = option(Heading.RUNNING, "URL", "Gets a signed notice when the job ends.", default="")
    webhook_secret_env: str = option(
        Heading.RUNNING, "VAR", "The environment variable with its whsec_ secret.", default=""
    )


@dataclass(slots=True)
class JobArguments:
    """One job as the user described it, on the command line or in a suite file."""

    benchmark: str
    model: ModelFlags
    judge: ModelFlags
    baseline: ModelFlags
    given: JobOptions
    stored_as: str = ""  # the name to import a file under, in place of the file's own
    needs_model: bool = True  # an audit can do without

    def check(self) -> None:
        """Raise if the options contradict each other, before a server is started or a file uploaded."""
        self.spec_without_files()
        self._read_options()

    def to_spec(self, client: Client) -> JobSpec:
        """Upload the files that the options name, and return the job's spec."""
        given = self.given
        spec = self.spec_without_files()
        reading = self._read_options()
        spec.benchmark = find_benchmark(client, self.benchmark, reading, self.stored_as)
        upload = partial(client.upload_answers, benchmark=self.benchmark, options=reading, on_note=say_note)
        if given.answers:
            spec.model.CopyFrom(upload(given.answers))
            spec.model.name = self.model.model or spec.model.name
        if given.baseline_answers:
            spec.baseline.CopyFrom(upload(given.baseline_answers))
        if given.baseline_job:
            spec.baseline.CopyFrom(find_job(client, given.baseline_job))
        if given.against:
            reference = find_job(client, given.against)
            spec.gate.against.CopyFrom(reference.answers)
            spec.gate.against_model = reference.name
        return spec

    def _read_options(self) -> ReadOptions:
        given = self.given
        return given.to_read_options(
            with_answers=bool(given.answers or given.baseline_answers),
            for_scorer=bool(given.scorer or given.method),
            prompt=given.prompt,
        )

    def spec_without_files(self) -> JobSpec:
        given = self.given
        # With a file of answers, --model only names whose they are.
        has_two = given.answers and replace(self.model, model=None).is_given()
        has_none = self.needs_model and not (given.answers or self.model.has_source())
        if has_two or has_none:
            raise InvalidArgument(
                "Name one model: --url with --model, or --endpoint, --local, --function or --answers."
            )
        ways = self.baseline.is_given(), given.baseline_job, given.baseline_reference, given.baseline_answers
        if sum(map(bool, ways)) > 1:
            raise InvalidArgument("Name one baseline: an endpoint, a job, a reference model or a file.")
        spec = JobSpec(
            model=self.model.to_model() if self.model.is_given() and not given.answers else None,
            judge=self.judge.to_model() if self.judge.is_given() else None,
            baseline=self.baseline.to_model() if self.baseline.is_given() else None,
            methods=given.method,
            judge_prompts=judge_prompts(given.judge_prompt),
            gate=self._gate(),
            metadata=options.pairs("--metadata", given.metadata),
            webhook=self._webhook(),
            model_version=given.model_version,
            prompt=given.prompt,
            limit=given.limit or 0,
            sample=given.sample or 0,
            seed=given.seed or 0,
            repeats=given.repeats or 0,
            circular=given.circular,
            coordinates=given.coordinates,
            scorer=given.scorer,
            contradictions=given.contradictions,
            fresh_verdicts=given.fresh_verdicts,
            no_baseline=given.no_baseline,
            orders=given.orders or 0,
            min_coverage=given.min_coverage,
            max_cost=given.max_cost,
        )
        if given.baseline_reference:
            spec.baseline.answers.reference = given.baseline_reference
        return spec

    def _gate(self) -> GateSpec | None:
        given = self.given
        if (given.against is None) != (given.tolerance is None):
            raise InvalidArgument(
                "--against and --tolerance go together. A tolerance of 0.02 lets the score drop two points."
            )
        if given.against == "":  # such as an unset shell variable, which must not turn the gate off
            raise InvalidArgument("--against is empty.")
        gate = GateSpec(
            tolerance=given.tolerance or 0,
            min_score=given.min_score,
            metric=given.metric,
            stop_early=given.stop_early,
            vary=given.vary,
            max_ratios=options.ratios(given.max_ratio),
        )
        return gate if given.against or gate.ListFields() else None

    def _webhook(self) -> Webhook | None:
        given = self.given
        if bool(given.webhook) != bool(given.webhook_secret_env):
            raise InvalidArgument("--webhook and --webhook-secret-env go together.")
        if not given.webhook:
            return None
        secret = options.from_environment("--webhook-secret-env", given.webhook_secret_env)
        return Webhook(url=given.webhook, secret=secret)
