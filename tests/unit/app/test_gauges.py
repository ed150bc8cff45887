import pytest
from prometheus_client import CollectorRegistry

from snellen.app.gauges import _name, read


def test_a_vendors_model_is_shown_by_its_name():
    assert _name("acme/Vision-7B (2026.1) 视觉", by_vendor=True) == "acme/Vision-7B (2026.1) 视觉"


def test_a_vendors_markup_is_taken_out_and_no_two_names_become_one():
    names = ["<!channel> a", "[!channel] a", "__channel_ a", "x" * 100 + "1", "x" * 100 + "2"]
    shown = [_name(name, by_vendor=True) for name in names]
    assert len(set(shown)) == len(names)
    assert shown[0].startswith("__channel_ a ")


@pytest.mark.parametrize("host", ["up"])
async def test_a_scorers_scores_are_shown_by_name_with_its_headline(api, tmp_path):
    (tmp_path / "checks.py").write_text("def score(item, reply):\n    return {'brief': 0.25, 'kind': 1}")
    await api.benchmark(items=2, rubrics=False, instruction="What?")
    job = await api.run(scorer=f"{tmp_path}/checks.py:score", judge=None)
    await api.LabelJob(job=job.id, label="production")
    registry = CollectorRegistry()
    async with api.node.database.connect() as connection:
        await read(connection, registry)
    values = {
        (sample.name, sample.labels["metric"]): sample.value
        for family in registry.collect()
        for sample in family.samples
        if sample.labels.get("bound") == "value"
    }
    assert values == {
        ("snellen_model_score", "brief"): 0.25,
        ("snellen_model_score", "kind"): 1,
        ("snellen_model_headline", "brief"): 0.25,
    }
