"""The same programs over every transport that needs no hardware. test_guest.py has the others."""

import subprocess

import pytest

from harness import job
from harness.mpi import Layout
from harness.needs import cached

LOOPBACK = {"OBELIA_IFACE": "lo", "FI_TCP_IFACE": "lo"}
# The settings of each, and what the verbose report then says.
TRANSPORTS = {
    "tcp": ({"OBELIA_TRANSPORTS": "tcp"}, "tcp, 1 lane(s): 127.0.0.1:"),
    "gni": ({"OBELIA_TRANSPORTS": "gni"}, "gni, 1 lane(s): the software NIC"),
    "gni-faults": ({"OBELIA_TRANSPORTS": "gni", "OBELIA_GNI_FAULT_SEED": 7}, "the software NIC"),
    "fabric-tcp": ({"OBELIA_TRANSPORTS": "fabric", "FI_PROVIDER": "tcp"}, "fabric, 1 lane(s): tcp"),
    "fabric-shm": ({"OBELIA_TRANSPORTS": "fabric", "FI_PROVIDER": "shm"}, "fabric, 1 lane(s): shm"),
}
HEADLINE_CASES = [
    *(f"pingpong-{size}" for size in ("8", "1k", "32k", "1m")),
    *(f"stream-{size}" for size in ("8", "4k", "256k", "16m")),
    *(f"allreduce-{size}" for size in ("8", "32k", "4m")),
    *("deep-queue", "strided-64k", "barrier", "bcast-256k", "alltoall-4k", "comm-split", "fetch-add"),
]


def settings(name):
    return {**LOOPBACK, **TRANSPORTS[name][0]}


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


def test_all_ranks_call_each_other_at_once(obelia, programs, transport):
    told = obelia.run("-n", 5, *programs.exchange, env={**settings(transport), "OBELIA_VERBOSE": "on"}).stderr
    assert TRANSPORTS[transport][1] in told
    assert len(told.splitlines()) == 5 * 4


def test_remapped_memory_and_fork_are_safe(obelia, programs, transport):
    obelia.run("-n", 2, *programs.remap, env=settings(transport))


def test_one_sided_operations_pass(obelia, programs, transport):
    # Two ranks share a node with the target of the common counter, and one does not.
    env = settings(transport)
    env["OBELIA_TRANSPORTS"] += ",shm"
    obelia.run(*Layout(2).options(3), *programs.windows, env=env)


def test_netpipe_finds_its_data_intact(obelia, transport, tmp_path):
    netpipe = [cached("debian/usr/bin/NPmpich2"), "-i", "-n", 2, "-u", 1 << 20, "-o", tmp_path / "out"]
    result = obelia.run_prebuilt("-n", 2, *netpipe, env=settings(transport))
    assert (result.stdout + result.stderr).count("Integrity check passed") == 36


@pytest.mark.parametrize(
    "cases",
    [["stream-4k", "fetch-add"], pytest.param(HEADLINE_CASES, marks=pytest.mark.soak)],
    ids=["some", "all"],
)
def test_mpibench_finds_its_data_intact(obelia, programs, transport, cases):
    result = obelia.run("-n", 2, *programs.mpibench, *cases, env=settings(transport), timeout=600)
    assert set(cases) <= set(result.stdout.split())


@pytest.mark.parametrize("count", [2_000, pytest.param(100_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("name, length", [("tcp", 65_537), ("gni", 8_193), ("fabric-shm", 16_385)])
def test_switches_from_reading_to_frames_leave_nothing_alive(obelia, programs, name, length, count):
    obelia.run("-n", 2, *programs.switches, count, length, env=settings(name), timeout=600)


@pytest.mark.parametrize("provider", ["tcp", "shm"])
def test_fabric_conforms(conformance, provider):
    # Within one process the shm provider uses a peer's memory directly, and crashes once that is freed.
    unfit = ["--skip", "dead_peer"] if provider == "shm" else []
    env = {**settings(f"fabric-{provider}"), "OBELIA_LINK_TIMEOUT": 2}
    job.run(conformance["fabric"], "--test-threads", 1, *unfit, env=env)


def test_by_default_tcp_is_chosen_and_the_report_says_why(obelia, programs):
    two_nodes = ["-launcher", "fork", "-hosts", "a,b", "-n", 2]
    env = {**LOOPBACK, "OBELIA_VERBOSE": "on", "FI_PROVIDER": "tcp", "LD_DEBUG": "libs"}
    told = obelia.run(*two_nodes, *programs.exchange, env=env).stderr
    assert "; not fabric: there is no Slingshot, EFA or Omni-Path device; not verbs: there is no RDMA" in told
    assert "libmpi" in told and "libfabric" not in told and "libibverbs" not in told


def test_the_report_names_shared_memory_too(obelia, programs):
    told = obelia.run("-n", 2, *programs.exchange, env={"OBELIA_VERBOSE": "on"}).stderr
    assert "rank 0: to rank 1: shm" in told


def test_the_library_links_to_no_network_library(obelia):
    needed = subprocess.check_output(["ldd", obelia.lib / "libmpi.so.12"], text=True)
    assert "libc.so" in needed
    assert not any(name in needed for name in ("libibverbs", "libfabric", "libugni"))
