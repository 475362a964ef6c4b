"""The benchmarks have a case for every operator, and their small cases are right."""

import pathlib
import re

import applications
import operator_cases
import pytest
from timing import measure

import pymoose as pm

REFERENCE = pathlib.Path(__file__).parents[2] / "docs/operators.md"


@pytest.fixture(scope="module")
def small_cases():
    return [
        (name, workload, dtype)
        for _, dtypes, cases in operator_cases.tables()
        for name, workload in cases
        if sum(x.size for x in workload.alices) < 2000
        for dtype in dtypes.values()
    ]


def test_each_small_case_is_right(small_cases):
    with pm.local_cluster() as cluster:
        for name, workload, dtype in small_cases:
            assert measure(cluster, workload, dtype, runs=1).count > 0, name


def test_each_operator_is_timed_wherever_it_can_be_placed(small_cases, tmp_path):
    others = [
        applications.decryption(1),
        applications.forest(2, 2, 1, {"carole": tmp_path}),
        applications.shares_as_arguments(1),
        *applications.secret_state(1),
    ]
    programs = [each.computation for each in others]
    programs += [workload.computation(dtype) for _, workload, dtype in small_cases]
    text = "".join(program.to_textual() for program in programs)
    on_a_host = set(re.findall(r"^\S+ = (\w+).*@(?:Host|Mirrored3)", text, re.M))
    on_shares = set(re.findall(r"^\S+ = (\w+).*@(?:Replicated|Additive)", text, re.M))
    on_a_host |= {"Send", "Receive", "Load", "Save"}  # In each message, and in features.py.
    on_shares |= {"Constant", "Loop", "LoopOver"}  # Public, wherever they are placed.

    # The operators after this heading are steps of the others.
    written_by_users = REFERENCE.read_text().split("## In compiled programs")[0]
    rows = re.findall(r"^\| `(\w+).* \| (.*) \| (.*) \|.*\|$", written_by_users, re.M)
    assert len(rows) > 100
    assert {name for name, host, _ in rows if host != "no"} - on_a_host == set()
    assert {name for name, _, shares in rows if shares != "no"} - on_shares == set()
