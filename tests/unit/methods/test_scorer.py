from snellen.methods.registry import METHODS
from snellen.v1.jobs_pb2 import JobSpec


def test_a_scorers_version_covers_a_folder_beside_it_that_is_no_package(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "checks.py").write_text("from rules.words import score\n")
    versions = set()
    for value in (0, 1):
        (tmp_path / "rules/words.py").write_text(f"def score(item, reply):\n    return {value}\n")
        versions.add(METHODS["scorer"].settle(JobSpec(scorer=f"{tmp_path}/checks.py:score")))
    assert len(versions) == 2
