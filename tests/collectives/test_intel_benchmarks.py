"""Intel's binaries for nonblocking collectives, exchanges and threads, unchanged, on our library."""

import re

import pytest

from harness.needs import cached

NONBLOCKING = (
    "Ibcast Iallgather Iallgatherv Igather Igatherv Iscatter Iscatterv Ialltoall Ialltoallv "
    "Ireduce Ireduce_scatter Iallreduce Ibarrier"
).split()
EXCHANGES = "PingPong PingPing Unirandom Birandom Corandom Stencil2D SendRecv_Replace".split()
THREADED = "PingPongMT PingPingMT SendRecvMT ExchangeMT BarrierMT BcastMT ReduceMT AllReduceMT".split()


def finished(result):
    return set(re.findall(r"^# Benchmarking (\w+)", result.stdout, re.MULTILINE))


@pytest.mark.parametrize(("ranks", "powers"), [(3, "16:16"), pytest.param(5, "0:22", marks=pytest.mark.soak)])
def test_imb_nbc_runs(obelia, layout, ranks, powers):
    sizes = ["-msglog", powers, "-iter", 2, "-npmin", ranks, "-warm_up", "off"]
    result = obelia.run_prebuilt(*layout.options(ranks), cached("intel/bin/IMB-NBC"), *sizes, timeout=600)
    assert finished(result) >= set(NONBLOCKING)


def test_imb_p2p_runs(obelia, layout):
    sizes = ["-msglog", "13:17", "-iter", 3, "-pause", 0]
    result = obelia.run_prebuilt(*layout.options(4), cached("intel/bin/IMB-P2P"), *sizes)
    assert finished(result) >= set(EXCHANGES)


@pytest.mark.parametrize("count", [4, 20000])
def test_imb_mt_runs_and_finds_its_data_intact(obelia, layout, count):
    openmp = {
        "LD_PRELOAD": cached("intel/lib/libiomp5.so"),
        "OMP_NUM_THREADS": 2,
        "OMP_WAIT_POLICY": "passive",
    }
    options = ["-thread_level", "multiple", "-count", count, "-repeat", 20, "-warmup", 2, "-check", "on"]
    result = obelia.run_prebuilt(*layout.options(2), cached("intel/bin/IMB-MT"), *options, env=openmp)
    assert finished(result) >= set(THREADED)
    assert "CHECK FAILED" not in result.stdout
