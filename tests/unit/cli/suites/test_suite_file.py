"""Reading a suite file."""

import json

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from snellen.cli.flags.model_flags import ModelFlags
from snellen.cli.main import app_with
from snellen.cli.suites.suite_file import FLAGS, read_suite_file
from snellen.core.errors import InvalidArgument

ROLES = """
[model]
url = "http://model/v1"
name = "candidate"
api_key_env = "MODEL_KEY"

[judge]
url = "http://judge/v1"
name = "oss"
api_key_env = "JUDGE_KEY"
"""
ONE = '[benchmarks.one]\nbenchmark = "data/one.jsonl"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, *overrides, encoding="utf-8"):
        (tmp_path / "snellen.toml").write_bytes(text.encode(encoding))
        return read_suite_file(tmp_path / "snellen.toml", overrides)

    return read


def test_every_option_of_eval_that_describes_a_job_is_a_key():
    flags = {each.opts[0] for each in typer.main.get_command(app_with(["eval"])).commands["eval"].params}
    assert flags - set(FLAGS) == {"benchmark", "--request-id", "--dry-run", "--detach", "--json"}


def test_paths_start_from_the_files_folder_and_names_stay_names(read, tmp_path):
    text = ROLES + ONE + 'against = "one.jsonl.gz"\njudge_prompt = "prompt.txt"\n'
    suite = read(text + '[benchmarks.stored]\nagainst = "production"\n[benchmarks.hub]\nbenchmark = "hf:a/b"')
    one, stored, hub = suite.benchmarks.values()
    assert (one.benchmark, one.given.against) == (
        str(tmp_path / "data/one.jsonl"),
        str(tmp_path / "one.jsonl.gz"),
    )
    assert one.given.judge_prompt == [tmp_path / "prompt.txt"]
    assert (stored.benchmark, stored.given.against, hub.benchmark) == ("stored", "production", "hf:a/b")


def test_keys_at_the_top_hold_where_they_have_a_use(read):
    text = "tolerance = 0.02\nstop_early = true\nvary = 'temperature'\nmax_cost = 5\n" + ROLES
    text += '[benchmarks.a]\nagainst = "x"\n[benchmarks.b]\nagainst = "y"\ntolerance = 0\n'
    suite = read(text + "[benchmarks.c]\nmin_score = 0.5\n[benchmarks.d]\n")
    gates = [(each.given.tolerance, each.given.stop_early) for each in suite.benchmarks.values()]
    assert gates == [(0.02, True), (0, True), (None, True), (None, False)]
    assert [each.given.vary for each in suite.benchmarks.values()] == [["temperature"]] * 2 + [None] * 2
    assert suite.max_cost == 5


def test_a_benchmarks_own_settings_add_to_a_role_and_its_own_endpoint_gets_no_shared_key(read):
    text = ROLES + ONE + 'max_tokens = 16\n[benchmarks.one.judge]\nurl = "http://other/v1"\nname = "other"\n'
    one = read(text).benchmarks["one"]
    assert (one.model.max_tokens, one.model.api_key_env) == (16, "MODEL_KEY")
    assert (one.judge.url, one.judge.api_key_env) == ("http://other/v1", None)


def test_the_commands_flags_go_before_the_files_keys(read):
    one = read(
        ROLES + ONE, ModelFlags("model", model="next"), ModelFlags("judge", endpoint="local")
    ).benchmarks["one"]
    assert (one.model.url, one.model.model, one.model.api_key_env) == ("http://model/v1", "next", "MODEL_KEY")
    assert one.judge == ModelFlags("judge", endpoint="local")


def test_tables_and_lists_stand_for_the_text_of_an_option(read):
    text = "metadata = {team = 'vision'}\nprices = [2.5, 10]\nextra_body = {seed = 1}\n" + ROLES + ONE
    one = read(text).benchmarks["one"]
    assert (one.given.metadata, one.model.prices) == (["team=vision"], "2.5,10")
    assert json.loads(one.model.extra_body) == {"seed": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(read, encoding):
    assert read((ROLES + ONE).replace("\n", "\r\n"), encoding=encoding) == read(ROLES + ONE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROLES + ONE + "tolerence = 0.1", r"\[benchmarks.one\]: there is no key 'tolerence'.* 'tolerance'"),
        (ROLES + ONE + "min-score = 0.1", "nearest is 'min_score'"),
        (ROLES + ONE + "benchmrak = 'x'", "nearest is 'benchmark'"),
        (ROLES.replace("[judge]", "[jugde]") + ONE, "nearest is 'judge'"),
        (ROLES + "nmae = 'x'\n" + ONE, r"\[judge\]: .*nearest is 'name'"),
        (ROLES + ONE.replace("benchmarks", "benchmraks"), "nearest is 'benchmarks'"),
        (ROLES + ONE.replace("benchmarks", "benchmark"), r"Write \[benchmarks.NAME\]"),
        (ROLES + "stop_early = true\n" + ONE, "belongs above the first table"),
        (ROLES, "names no benchmark"),
        (ROLES + ONE + "tolerance = '2%'", "tolerance must be a number"),
        (ROLES + ONE + "tolerance = nan", "finite"),
        (ROLES + ONE + "limit = true", "limit must be a whole number"),
        (ROLES + ONE + "limit = 0", "at least 1"),
        (ROLES + ONE + "orders = 3", "from 1 to 2"),
        (ROLES + ONE + "stop_early = 'yes'", "stop_early must be a boolean"),
        (ROLES + ONE + "max_cost = 3", "one max_cost"),
        ("request_id = 'x'\n" + ROLES + ONE, "--request-id"),
        (ROLES + ONE + "tolerance = 0,02", "not valid TOML.*line 13"),
        (ROLES + ONE + "against = \u201cproduction\u201d", "curly quotes"),
        (ROLES + ONE + ONE, "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(InvalidArgument, match=message):
        read(text)


@pytest.mark.parametrize(
    "line", ["api_key = 'sk-1'", "header = 'Authorization: Bearer sk-1'", "proxy = 'http://me:sk-1@proxy'"]
)
def test_a_secret_in_the_file_is_refused_and_not_repeated(read, line):
    with pytest.raises(InvalidArgument, match="in the file") as raised:
        read(ROLES + line + "\n" + ONE)
    assert "sk-1" not in str(raised.value)


VALUES = [
    "1",
    "-1",
    "0.5",
    "inf",
    "true",
    "''",
    "'x'",
    '"\\u0000"',
    "[]",
    "[1]",
    "['x']",
    "{a=1}",
    "2026-01-01",
]


@given(st.sampled_from(FLAGS), st.sampled_from(VALUES))
def test_any_value_of_any_key_is_read_or_refused_in_plain_words(read, flag, value):
    key = flag.removeprefix("--").replace("-", "_")
    try:
        suite = read(f"{ROLES}{ONE}{key} = {value}")
    except InvalidArgument as error:
        assert "[benchmarks.one" in str(error)
    else:
        assert list(suite.benchmarks) == ["one"]


@pytest.mark.parametrize(
    "override", [{"url": "http://other/v1"}, {"proxy": "http://proxy:3128"}, {"header": ["Host:other"]}]
)
def test_an_option_that_changes_who_receives_the_files_key_drops_it(read, override):
    assert read(ROLES + ONE, ModelFlags("model", **override)).benchmarks["one"].model.api_key_env is None
    with_key = ModelFlags("model", api_key_env="OTHER_KEY", **override)
    assert read(ROLES + ONE, with_key).benchmarks["one"].model.api_key_env == "OTHER_KEY"


def test_a_key_from_the_command_line_goes_to_one_endpoint_only(read):
    text = ROLES + ONE + '[benchmarks.two.judge]\nurl = "http://elsewhere/v1"\nname = "other"\n'
    with pytest.raises(InvalidArgument, match="several URLs for the judge"):
        read(text, ModelFlags("judge", api_key_env="KEY"))


@pytest.mark.parametrize(
    "line",
    [
        "system_prompt = 'You are ${PERSONA}.'",
        "system_prompt = '${PERSONA:-kind} and $TONE'",
        "prompt = 'Speak $LANGUAGE. It costs $5.'",
        "model_version = '${{ github.sha }}'",
        "extra_body = {user = '${user}'}",
        "against = '${HOME}/one.jsonl.gz'",
    ],
)
def test_a_variable_that_nothing_expands_is_refused(read, line):
    with pytest.raises(InvalidArgument, match=rf"benchmarks.one\]: {line.split()[0]} holds \$.*no variables"):
        read(ROLES + ONE + line)


@pytest.mark.parametrize("text", ["Write ${ab}^2$ or ${x}$.", "In $ABC$, is $AB = 2$?", "Under $5 or US$ 10"])
def test_maths_and_prices_are_no_variables(read, text):
    assert read(f"{ROLES}{ONE}system_prompt = '{text}'").benchmarks["one"].model.system_prompt == text


def test_a_scorers_file_is_beside_the_suite_and_an_installed_one_keeps_its_name(read, tmp_path):
    suite = read(ROLES + ONE + 'scorer = "checks.py:score"\n[benchmarks.two]\nscorer = "installed"\n')
    assert [each.given.scorer for each in suite.benchmarks.values()] == [
        f"{tmp_path}/checks.py:score",
        "installed",
    ]


def test_a_part_of_a_suite_that_weighs_nothing_has_no_overall_gate(read):
    benchmarks = '[benchmarks.a]\nagainst = "x"\n[benchmarks.b]\nagainst = "y"\nweight = 0\n'
    suite = read("overall_tolerance = 0.02\n" + ROLES + benchmarks)
    suite.keep_only(["b"])
    assert (suite.overall_tolerance, suite.weights, suite.benchmarks["b"].given.tolerance) == (None, {}, 0.02)


def test_the_overall_tolerance_is_each_references_own_too_and_saving_takes_out_every_gate(read):
    text = "overall_tolerance = 0.02\nmin_coverage = 0.9\n" + ROLES
    suite = read(text + '[benchmarks.a]\nagainst = "x"\nweight = 2\nvary = "temperature"\n[benchmarks.b]\n')
    assert ([each.given.tolerance for each in suite.benchmarks.values()], suite.weights) == (
        [0.02, None],
        {"a": 2},
    )
    suite.take_out_gates()
    assert (suite.overall_tolerance, suite.benchmarks["a"].given) == (None, suite.benchmarks["b"].given)
    assert suite.benchmarks["a"].given.min_coverage == 0.9
    with pytest.raises(InvalidArgument, match="overall_tolerance must be a number"):
        read('overall_tolerance = "2%"\n' + ROLES + ONE)
