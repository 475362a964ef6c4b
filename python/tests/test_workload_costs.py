"""Guards what the benchmarks' times rest on."""

import re

import pytest
from timing import PRECISIONS
from workloads import WORKLOADS

# The most rounds, megabytes and kernel calls, narrow and wide.
CEILINGS = {
    "dot1000": [(4, 35.1, 80), (4, 69.44, 80)],
    "chain10": [(103, 0.47, 10510), (103, 1.02, 10500)],
    "chain100": [(201, 28.6, 11310), (201, 56.94, 11310)],
    "mul": [(4, 35.73, 80), (4, 70.07, 80)],
    "less": [(5, 27.4, 90), (5, 57.32, 90)],
    "div": [(14, 26.29, 700), (17, 66.04, 1040)],
    "sigmoid": [(6, 9.99, 510), (11, 38.41, 1070)],
    "softmax": [(37, 19.07, 1780), (43, 52.37, 2460)],
    "logreg128": [(997, 14.02, 120660), (1597, 30.01, 186220)],
    "logreg2048": [(97, 20.56, 12220), (157, 44.28, 18740)],
    "mlp": [(14, 4.42, 670), (14, 8.94, 670)],
    "sort": [(53, 81.55, 4710), (97, 177.44, 9390)],
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_rounds_bytes_and_calls(name):
    workload = WORKLOADS[name](1)
    for dtype, ceiling in zip(PRECISIONS.values(), CEILINGS[name], strict=True):
        report = workload.computation(dtype).cost(workload.inputs(dtype))
        rounds, *sent = map(int, re.search(r"^Total(.*)", report, re.M)[1].split())
        calls = sum(map(int, re.findall(r"^ +(\d+) x ", report, re.M)))
        cost = rounds, sum(sent) / 1e6, calls
        assert all(own <= most for own, most in zip(cost, ceiling, strict=True)), cost
        assert ("are repeated" in report) == name.startswith("logreg")
