from types import SimpleNamespace

import pytest

from snellen.core.errors import InvalidArgument
from snellen.jobs.spec_checks import check_spec, request_hash
from snellen.v1.jobs_pb2 import JobSpec


@pytest.mark.parametrize("host", ["embedded", ""])
@pytest.mark.parametrize("field", ["scorer", "model", "baseline"])
def test_an_edit_to_a_jobs_code_makes_another_request_but_a_served_stack_reads_no_file(tmp_path, field, host):
    file = tmp_path / "code.py"
    spec = JobSpec(**{field: f"{file}:f" if field == "scorer" else {"function": f"{file}:f"}})
    hashes = []
    for value in (0, 0, 1):
        file.write_text(f"def f(*_):\n    return {value}\n")
        hashes.append(request_hash(SimpleNamespace(host=host), spec))
    assert hashes[0] == hashes[1]
    assert (hashes[1] != hashes[2]) == bool(host)


def test_a_function_whose_name_holds_a_nul_is_refused_before_its_file_is_read():
    with pytest.raises(InvalidArgument, match=r"`model\.function` holds a NUL"):
        check_spec(JobSpec(benchmark="world", model={"function": "a\0.py:answer"}))
