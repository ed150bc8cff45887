import subprocess
import sys


def test_a_command_on_jobs_loads_no_method_until_it_prints_text():
    code = (
        "import sys; from snellen.cli.jobs import evaluate, job, report; from snellen.cli.suites import run;"
        "print(*{'numpy', 'snellen.methods.registry', 'jinja2', 'pydantic_settings'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_rating_as_json_loads_nothing_that_draws_tables():
    code = "import sys; from snellen.cli.ratings import rate; print(*{'rich', 'grpc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
