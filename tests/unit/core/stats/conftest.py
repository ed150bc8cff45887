import pytest

from snellen.core import limits
from snellen.core.stats import betting
from snellen.core.stats.intervals import Metric


@pytest.fixture
def verdicts_only(monkeypatch):
    """Leave out two searches that take most of a gate's time, and that no verdict depends on.

    One is for the items that would decide it, and the other for the ends of its confidence sequence.
    """
    monkeypatch.setattr(limits, "ITEMS", 0)
    monkeypatch.setattr(betting, "interval", lambda values, weights, bounds: Metric(0, *bounds))
