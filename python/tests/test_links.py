import re

import numpy as np
import pytest

import pymoose as pm
from parties import NAMES, Q, alice, assert_close, bob, carole, computation_on, rep

X = np.random.default_rng(0).uniform(-4, 4, (40, 3))


def relus(x):
    return pm.fori_loop(0, 3, lambda _, v: pm.relu(v - 0.5), pm.sort(x, 0))


def run_with(links):
    runtime = pm.LocalMooseRuntime(NAMES)
    runtime.links = links
    result = runtime.evaluate_computation(*computation_on(rep, relus, [X], Q))["z"]
    assert_close(result, np.maximum(np.sort(X, 0) - 1.5, 0))
    parties = runtime.last_stats.values()
    return max(party.rounds for party in parties), sum(party.bytes_sent for party in parties)


def test_long_links_spend_bytes_to_save_rounds_and_thin_ones_the_reverse():
    rounds, sent = zip(*map(run_with, [pm.Links(100, 1000), None, pm.Links(0.1, 1)]), strict=True)
    assert rounds[0] < rounds[1] < rounds[2]
    assert sent[0] > sent[1] > sent[2]


def test_links_that_no_network_has_are_refused():
    with pytest.raises(ValueError, match="latency_ms from 0"):
        run_with(pm.Links(-1, 100))


def explained(tmp_path, function, latency_ms, megabits, trio=rep):
    session = tmp_path / "session.toml"
    session.write_text(
        "[[roles]]\nname = 'alice'\nendpoint = 'a:1'\n"
        f"[links]\nlatency_ms = {latency_ms}\nmegabits_per_second = {megabits}\n"
    )
    computation = computation_on(trio, function, [X], Q)[0].traced()
    report = computation.command("explain", f"--session={session}", "--shape=in0=100000")
    assert "UNDECLARED" not in report
    total = [int(cell) for cell in re.search(r"^Total(.*)", report, re.M)[1].split()]
    return total, float(re.search(r"its messages take (\S+) s", report)[1])


def test_the_prediction_follows_rounds_and_bytes(tmp_path):
    def squares(x):
        return pm.fori_loop(0, 1000, lambda _, v: v * v, x)

    (rounds, *_), seconds = explained(tmp_path, squares, 1000, 1_000_000)
    assert 2000 <= seconds <= rounds + 3
    (_, *sent), seconds = explained(tmp_path, squares, 0, 8)
    assert max(sent) / 2e6 <= seconds <= sum(sent) / 1e6


def test_the_dealer_suits_the_program_and_not_its_placement(tmp_path):
    def formula(x):
        return x + 1

    def as_placed(trio):
        report = computation_on(trio, formula, [X], Q)[0].cost({"in0": (100_000,)})
        return re.search(r"^Total +\d+ +(\d+)", report, re.M)[1]

    orders = [(alice, bob, carole), (bob, carole, alice), (carole, alice, bob)]
    trios = [pm.replicated_placement("trio", hosts) for hosts in orders]
    totals, seconds = zip(*(explained(tmp_path, formula, 0, 8, t) for t in trios), strict=True)
    assert max(seconds) < 1.1 * min(seconds)
    assert [total[1] for total in totals] != [int(as_placed(trio)) for trio in trios]
