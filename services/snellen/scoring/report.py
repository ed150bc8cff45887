"""Makes a job's report in one pass over its results, without keeping every answer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from snellen import __version__
from snellen.backends.adaptations import WITHOUT
from snellen.core.calls import ItemInput, Kind, StoredItem
from snellen.core.probe import DROPS_IMAGES
from snellen.core.stats.score_table import Terms
from snellen.core.wording import how_many
from snellen.ledger.records import Participant
from snellen.methods import protocols
from snellen.methods.alerts import AlertSummary
from snellen.methods.answering import ANSWER, BASELINE_ANSWER
from snellen.methods.metrics import metrics_for, section_of, why_not_gateable
from snellen.methods.outlines import outline_of
from snellen.methods.overrides import overridden_in
from snellen.methods.plans import plan_for
from snellen.methods.recipe_defaults import publication_of
from snellen.methods.registry import STAGES, methods_for
from snellen.methods.results import reference_results_of
from snellen.methods.sections import add_scores
from snellen.methods.tables import DOMAIN, MethodTable, scale_of
from snellen.scoring import digests, slices
from snellen.scoring.gate import Comparison, withhold
from snellen.scoring.replies import ReplySummary
from snellen.scoring.samples import SampledTable
from snellen.v1.jobs_pb2 import Job
from snellen.v1.report_pb2 import AnswerCounts, Report
from snellen.v1.rubrics_pb2 import Revision

_EXAMPLES = 5
_PAID_ROLES = ("model", "baseline", "judge")
_MOST_VALUES = 100  # of a key of the metadata that is offered for slicing
_NOTHING_TO_SCORE = "nothing_to_score"


class JobSummary:
    def __init__(self, job: Job, revision: Revision, history: Sequence[Terms] = ()) -> None:
        """`history` is the earlier jobs that help a sample."""
        spec = job.spec
        self._job = job
        self._revision = revision
        self._metrics = metrics_for(methods_for(spec, revision), revision)
        self.tables: dict[str, MethodTable] = {}  # by method
        self._slices: list[slices.Slices] = []
        for method in dict.fromkeys(metric.method for metric in self._metrics):
            own = [metric for metric in self._metrics if metric.method == method]
            table = SampledTable(method, own, history) if spec.sample else MethodTable(method, own)
            self.tables[method] = table
            self._slices.append(slices.Slices(method, own, DOMAIN))
            table.by_domain = self._slices[-1].tables
            if any(metric.by_tag for metric in own):
                self._slices.append(slices.Slices(method, own, slices.TAG))
        self.digests = digests.Writer(spec.repeats)
        self._comparison = Comparison(spec.gate) if spec.HasField("gate") else None
        self._outcomes: dict[str, Counter[str]] = defaultdict(Counter)  # by stage, and in total
        self._replies: dict[str, ReplySummary] = defaultdict(ReplySummary)  # by role
        self._alerts = AlertSummary()
        self._overridden: set[tuple[str, int, str]] = set()  # item, sample and rubric
        self._first_details: dict[str, str] = {}  # by cause
        self._metadata: dict[str, set[str]] = defaultdict(set)

    def add(self, item: StoredItem) -> None:
        """Add an item whose calls have all finished."""
        if not (results := digests.compared_results_of(item)):
            # No method covers it. Count it as unscored, or it would vanish from a complete report.
            self.tables[self._metrics[0].method].unscored_causes[_NOTHING_TO_SCORE] += self._job.spec.repeats
            detail = f"The item {item.input['item_id']!r} has no rubrics and no known answer."
            self._first_details.setdefault(_NOTHING_TO_SCORE, detail)
            return
        outline = outline_of(results)
        self.digests.add(item.position, results, outline)
        for table in self.tables.values():
            table.add_items([outline])
        for each in self._slices:
            each.add([outline])
        self._alerts.add(results)
        if self._comparison:
            self._comparison.add(results, reference_results_of(item))
        self._overridden.update(overridden_in(results))
        for key, value in outline["metadata"].items():
            if len(self._metadata[key]) <= _MOST_VALUES:
                self._metadata[key].add(value)
        for (name, _, variant), result in item.results.items():
            assert result
            stage = STAGES[name]
            is_answer = stage.kind.name == Kind.ANSWER
            self._replies[stage.role].add(result, is_answer=is_answer, has_images=bool(outline["images"]))
            if is_answer and variant == 0:
                self._outcomes[name].update([result.outcome.value, "total"])
            if result.failed:
                self._first_details.setdefault(result.cause, result.detail)

    def add_unasked(self, item: ItemInput) -> None:
        """Add an item that a sample left out, after all those that it asked."""
        covering, _ = plan_for(item, self._job.spec, {})
        for method, table in self.tables.items():
            if method in covering and isinstance(table, SampledTable):
                table.add_unasked(item)

    def report(self, participants: Mapping[str, Participant], drawn: int) -> Report:
        """Return the report of the job, which asked `drawn` of its items."""
        job = self._job
        spec = job.spec
        tables = [table for table in self.tables.values() if table.items]
        coverage = min((table.scored / (table.scored + table.unscored) for table in tables), default=0.0)
        headline = self._metrics[0]
        headline_table = self.tables[headline.method]
        if headline.HasField("aggregate") and headline_table.items:
            # One unscored answer takes its whole group out.
            coverage = min(coverage, float(headline_table.terms_of(headline).scored.mean()))
        blind = spec.HasField("control")  # an audit's controls take no look at the images on purpose
        unmeasured = self._replies["model"].unmeasured("model", spec.min_coverage, blind=blind)
        unmeasured += self._replies["baseline"].unmeasured("baseline", spec.min_coverage)
        if headline_table.lacks_a_task(headline):
            unmeasured.append(
                f"{headline.title} needs a score for each {headline.aggregate.mean_over}, and one has none. "
                "Retry the job."
            )
        predictors = [len(table.predictors()) for table in tables if isinstance(table, SampledTable)]
        counts = {stage: AnswerCounts(**outcomes) for stage, outcomes in self._outcomes.items()}
        report = Report(
            job=job.id,
            benchmark=spec.benchmark.partition("@")[0],
            model=spec.model.name,
            model_version=spec.model_version,
            complete=coverage > 0 and coverage >= spec.min_coverage and not unmeasured,
            incomplete_reasons=unmeasured,
            coverage=coverage,
            partial=drawn < job.protocol.item_count,
            predicted_from=max(predictors, default=0),
            answers=counts.get(ANSWER.name, AnswerCounts()),
            baseline_answers=counts.get(BASELINE_ANSWER.name),
            protocol=job.protocol,
            spec=spec,
            snellen_version=__version__,
            model_labelled=self._revision.model_labelled,
            overrides=[o for o in job.overrides if (o.item_id, o.sample, o.rubric_id) in self._overridden],
            alerts=self._alerts.alerts(),
            answer_length=self._alerts.answer_length(),
            metadata_keys=sorted(key for key, values in self._metadata.items() if _can_slice(values)),
        )
        protocols.complete(report.protocol, spec, self.tables)
        if f"{WITHOUT}temperature" in participants["model"].adaptations:
            protocols.drop_temperature(report.protocol)
        add_scores(report, self._metrics, tables)
        slices.add_to(report, self._slices)
        if publication := publication_of(report, self._revision):
            report.publication.CopyFrom(publication)
        self._add_usage(report, participants)
        self._add_notes(report)
        if self._comparison:
            self._add_gate(report, self._comparison, unasked=1 - drawn / job.protocol.item_count)
        return report

    def _add_usage(self, report: Report, participants: Mapping[str, Participant]) -> None:
        roles = [role for role in _PAID_ROLES if role in participants]
        report.usage.extend(self._replies[role].usage(role, participants[role]) for role in roles)
        paid = [u for u in report.usage if u.requests and not participants[u.role].model.local]
        if paid and all(usage.HasField("cost") for usage in paid):
            report.cost = sum(usage.cost for usage in paid)
        if judge := participants.get("judge"):
            health = report.judge_health
            health.quotations = self._alerts.quotations.checked
            health.unfounded_quotations = self._alerts.quotations.count
            health.unreadable_verdicts = judge.usage.unreadable
            if judge.usage.replies:
                health.unreadable_rate = judge.usage.unreadable / judge.usage.replies

    def _add_notes(self, report: Report) -> None:
        from_answers = [self._replies[role].image_warning(role) for role in _PAID_ROLES]
        from_probes = [warning for warning in self._job.warnings if DROPS_IMAGES in warning]
        report.image_warnings.extend([*filter(None, from_answers), *from_probes])
        report.notes.extend(self._job.warnings)
        report.notes.extend(note for usage in report.usage for note in usage.notes)
        for metric in self._metrics:
            table = self.tables[metric.method]
            if metric.HasField("aggregate") and table.unscored:
                scored = table.means("scored").sum()
                if left_out := round(scored - table.terms_of(metric).scored.sum()):
                    report.notes.append(
                        f"{metric.title} also leaves out {how_many(left_out, 'item')} in a group with an "
                        "unscored answer."
                    )
        for cause, detail in list(self._first_details.items())[:_EXAMPLES]:
            report.notes.append(f"An example of {cause}: {detail}")
        report.notes.extend(alert.message for alert in report.alerts)

    def _add_gate(self, report: Report, comparison: Comparison, unasked: float) -> None:
        spec = report.spec
        # A method may have named the metric only now, as a scorer does.
        gated = comparison.metric
        for each in section_of(report, gated.method).metrics:
            if (each.amount, each.weight, each.aggregate) == (gated.amount, gated.weight, gated.aggregate):
                comparison.metric = each
                break
        population = report.protocol.item_count if report.partial and not spec.sample else None
        sampling = report.protocol.sampling if report.protocol.HasField("sampling") else None
        report.gate.CopyFrom(comparison.message(spec.min_coverage, population, sampling, unasked))
        table = self.tables[gated.method]
        if isinstance(table, SampledTable):  # which may lack a task that its score counts
            report.gate.scale = scale_of(gated, table.whole.terms_of(gated))
        of_reference = self._replies["against"].unmeasured("reference", spec.min_coverage)
        misnamed = why_not_gateable(report, comparison.metric)
        for reason in filter(None, [misnamed, *of_reference, *report.incomplete_reasons]):
            withhold(report.gate, reason)


def _can_slice(values: set[str]) -> bool:
    return 1 < len(values - {""}) <= _MOST_VALUES
