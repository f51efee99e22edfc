"""Seeded properties of the parsers and of the gate."""

import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from harness.diagnose.live.record import parse_record
from harness.diagnose.logs import read_log
from harness.investigate.triage import scaffold, triage
from harness.judge.gate import decide
from harness.judge.merging import merge
from harness.judge.statistics import interval
from harness.model.errors import BadInput
from harness.model.identity import VERSION, Identity
from harness.model.plan import Project
from harness.model.results import Cell, Column, Failure, Part, Results
from harness.model.vocabulary import SIGNAL_NAMES, ExitCode, Outcome, Verdict
from harness.spec.document import dump_document, parse_document
from harness.spec.scenario import read_scenario
from tests.logs import CRASHES
from tests.support import ROOT

LOGS = [log for log, _ in CRASHES.values()]
SCENARIOS = [file.read_text() for file in sorted((ROOT / "harness/cli/starters").rglob("scenarios/*.yaml"))]
SCENARIOS.append("steps:\n- {new: 'int[2]', value: [1, 2], as: a}\n- run: [a, '${here}']\n- python: x = 1\nmemory: 1G")
PROJECT = Project(ROOT)


def spliced(samples):
    """Pieces of valid input with noise between them, which reaches deeper than noise alone."""
    piece = st.builds(
        lambda text, start, size: text[start % len(text) :][:size], st.sampled_from(samples), *[st.integers(0, 999)] * 2
    )
    return st.lists(piece | st.sampled_from(samples) | st.text(max_size=8), max_size=6).map("".join)


@given(spliced(LOGS))
def test_any_text_triages_and_gives_a_valid_scaffold(text):
    for finding in triage(read_log(text), None):
        document = parse_document(scaffold(finding, PROJECT).encode(), "new.yaml")
        assert read_scenario(ROOT / "new.yaml", "new", PROJECT, document).expect


@given(spliced(SCENARIOS))
def test_any_text_is_a_scenario_or_an_error_with_a_line(text):
    try:
        assert read_scenario(ROOT / "x.yaml", "x", PROJECT, parse_document(text.encode(), "x.yaml")).steps
    except BadInput as error:
        assert str(error).split(":")[1].isdigit()


@given(
    spliced(["signal b\nthread 1f\nmain x\npc 10\nframe 20\n10-20 r-xp 0 0:0 1 /a\nformer 1 2 1 /b\nregister a 1\n"])
)
def test_a_damaged_record_keeps_its_signal(text):
    assert parse_record(1, f"signal b\n{text}").signal


def plain(node):
    if isinstance(node.value, dict):
        return {key: plain(item) for key, item in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else node.typed


@given(
    st.recursive(
        st.text(st.characters(max_codepoint=0x2100)) | st.integers() | st.none(),
        lambda v: st.lists(v) | st.dictionaries(st.text("ab: #"), v),
    )
)
def test_a_document_that_is_written_reads_the_same(value):
    document = parse_document(json.dumps({"key": value}).encode(), "")
    assert plain(parse_document(dump_document(document).encode(), "")) == plain(document)


failures = st.builds(
    Failure,
    st.sampled_from([Outcome.CRASH, Outcome.HANG, Outcome.ERROR]),
    count=st.integers(1, 3),
    identity=st.sampled_from("ab").map(lambda message: Identity(VERSION, Outcome.CRASH, message=message)),
    expected=st.booleans(),
)
# Verdicts and counts are free, so these include files that no honest run would write.
cells = st.builds(
    Cell,
    st.sampled_from("xy"),
    st.sampled_from("ef"),
    st.sampled_from(["linux-x86_64", "macos-arm64"]),
    st.sampled_from(Outcome),
    st.sampled_from(Verdict),
    runs=st.integers(0, 9),
    failures=st.lists(failures, max_size=2).map(tuple),
)
results = st.builds(
    Results,
    plan=st.tuples(st.builds(Part, st.just("linux-x86_64"), shard=st.sampled_from([(1, 1), (1, 2), (2, 2)]))),
    environments=st.tuples(st.builds(Column, st.sampled_from("ef"), st.just("linux-x86_64"), optional=st.booleans())),
    cells=st.lists(cells, max_size=4, unique_by=lambda cell: cell.key).map(tuple),
)


@given(st.lists(results, min_size=2, max_size=4), st.randoms())
def test_merging_does_not_depend_on_order(several, random):
    assert merge(several) == merge(random.sample(several, len(several)))


@given(st.lists(results, max_size=3), st.none() | results, cells, st.sampled_from(["a", "unseen"]))
def test_no_results_with_an_unexpected_crash_pass_the_gate(others, baseline, cell, message):
    crash = Failure(Outcome.CRASH, expected=False, identity=Identity(VERSION, Outcome.CRASH, message=message))
    merged = merge([*others, Results(cells=(replace(cell, failures=(*cell.failures, crash)),))])
    assert decide(merged, baseline if message == "unseen" else None).code is ExitCode.REGRESSION


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_an_interval_holds_the_rate_that_was_seen(runs, share):
    failed = int(runs * share)
    low, high = interval(failed, runs)
    assert low - 1e-9 <= failed / runs <= high + 1e-9


def test_a_log_of_very_many_crashes_says_that_it_was_cut():
    for log in LOGS:
        assert not read_log(log).is_cut
    assert read_log("free(): invalid pointer\nAborted (core dumped)\n" * 600).is_cut


def test_readers_finish_on_the_start_of_any_log_many_times_over():
    """It has no clock: a quadratic reader would not finish. `make bench` measures the growth."""
    for piece in [*(log[:size] for log in LOGS for size in (24, 90)), *" a0#(/<\n"]:
        crashes = read_log(piece * (50_000 // len(piece))).crashes
        assert {crash.signal for crash in crashes} <= {None, *SIGNAL_NAMES}
