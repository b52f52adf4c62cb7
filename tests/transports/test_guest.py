"""Verbs, and libfabric over it, on the two Soft-RoCE devices of an emulated guest.

A guest is slow to start, so one runs all the cases and each test looks at what its case printed.
"""

import re
import shlex

import pytest

from harness import job
from harness.cluster import TESTBED
from harness.mpi import Layout
from harness.needs import cached, need_program

VERBS = "OBELIA_TRANSPORTS=verbs OBELIA_LINK_TIMEOUT=8"
FABRIC = "OBELIA_TRANSPORTS=fabric FI_PROVIDER=verbs FI_VERBS_IFACE=rail0 FI_UNIVERSE_SIZE=16"
FABRIC += " OBELIA_LINK_TIMEOUT=10"
# A few: all of them would keep an emulated guest busy for very long.
MPIBENCH_CASES = ["pingpong-8", "pingpong-1m", "stream-4k", "strided-64k", "allreduce-32k"]


WINDOW_CASES = "fences derived_types post_and_start one_counter requests computing_target bad_calls".split()


def line(settings, *words):
    return f"env {settings} {shlex.join(map(str, words))}"


def run_in_guest(cases, timeout):
    """Gives the exit status and output of each named shell command."""
    need_program("qemu-system-x86_64")
    script = "".join(f'echo "@@ {name}"; ({command}) 2>&1; echo "@@ $?"\n' for name, command in cases.items())
    env = {"RDMA_VM_TIMEOUT": timeout, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    printed = job.run(TESTBED / "rdma-vm", "bash", "-c", script, env=env, timeout=timeout + 120).stdout
    found = re.findall(r"@@ (\S+)\n(.*?)@@ (\d+)\n", printed, re.DOTALL)
    return {name: (int(status), output) for name, output, status in found}


def netpipe(obelia, settings, longest):
    program = [cached("debian/usr/bin/NPmpich2"), "-i", "-n", 1, "-u", longest, "-o", "/dev/null"]
    return line(
        f"{settings} LD_LIBRARY_PATH={obelia.lib} OBELIA_VERBOSE=on", obelia.mpiexec, "-n", 2, *program
    )


@pytest.fixture(scope="module")
def outcomes(obelia, programs, conformance):
    pair = [obelia.mpiexec, "-n", 2]
    two_nodes = ["-launcher", "fork", "-hosts", "a,b"]
    # Traffic within one device never reaches the wire, so here each rank has its own.
    across = ["sh", "-c", 'OBELIA_VERBS_PORTS=rxe$PMI_RANK exec "$0" "$@"']
    unprivileged = "ulimit -l 64; setpriv --bounding-set -ipc_lock"
    cases = {
        "conformance": line(f"{VERBS} OBELIA_VERBS_PORTS=rxe0", conformance["verbs"]),
        "remap": line(VERBS, *pair, *programs.remap),
        "locked-memory": f"{unprivileged} {line(VERBS, *pair, *programs.exchange)}",
        "all-cut": line(VERBS, *pair, *across, *programs.stream, 2, "ip link set dev port0 nomaster"),
        "one-cut": line(
            "OBELIA_VERBOSE=on", *pair, *two_nodes, *programs.stream, 3, "ip link set dev rail0 down"
        ),
    }
    return run_in_guest(cases, 600)


def passed(outcome):
    status, output = outcome
    assert status == 0, output
    return output


def failed(outcome):
    status, output = outcome
    assert status != 0, output
    return output


def test_verbs_conforms(outcomes):
    assert "test atomics_return_the_previous_value ... ok" in passed(outcomes["conformance"])


def test_verbs_is_chosen_by_default_with_a_lane_for_each_rail(outcomes):
    assert "verbs, 2 lane(s): rxe0:1, rxe1:1" in passed(outcomes["one-cut"])


def test_remapped_memory_and_fork_are_safe_while_pages_are_pinned(outcomes):
    passed(outcomes["remap"])


def test_a_low_limit_on_locked_memory_is_named(outcomes):
    assert "the limit on locked memory is 64 KiB" in failed(outcomes["locked-memory"])


def test_a_cut_rail_loses_and_repeats_nothing(outcomes):
    assert "lost verbs lane 0" in passed(outcomes["one-cut"])


def test_with_every_lane_cut_the_job_ends_and_names_the_peer(outcomes):
    assert re.search(r"lost the connection to rank \d", failed(outcomes["all-cut"]))


@pytest.mark.soak
@pytest.mark.parametrize("name, settings", [("verbs", VERBS), ("fabric", FABRIC)], ids=["verbs", "fabric"])
def test_the_suite_and_other_programs_pass_in_full(obelia, programs, conformance, name, settings):
    cases = {
        "conformance": line(settings, conformance[name], "--test-threads", 1),
        "netpipe": netpipe(obelia, settings, 1 << 20),
        "remap": line(settings, obelia.mpiexec, "-n", 2, *programs.remap),
        "mpibench": line(settings, obelia.mpiexec, "-n", 2, *programs.mpibench, *MPIBENCH_CASES),
    }
    outcomes = run_in_guest(cases, 1800)
    outputs = {case: passed(outcomes[case]) for case in cases}
    assert outputs["netpipe"].count("Integrity check passed") == 36
    assert re.search(rf"obelia: rank \d: to rank \d: {name}", outputs["netpipe"])
    assert set(MPIBENCH_CASES) <= set(outputs["mpibench"].split())


@pytest.mark.soak
def test_one_sided_operations_pass_on_verbs(obelia, programs):
    three = [obelia.mpiexec, *Layout(2).options(3), *programs.windows]
    cases = {case: line("OBELIA_TRANSPORTS=shm,verbs", *three, case) for case in WINDOW_CASES}
    two = [obelia.mpiexec, *Layout(2).options(2), *programs.flushes, "ip link set dev rail0 down"]
    outcomes = run_in_guest(cases | {"one-cut": line("OBELIA_TRANSPORTS=verbs", *two)}, 1800)
    for case in WINDOW_CASES:
        passed(outcomes[case])
    assert "lost verbs lane 0" in passed(outcomes["one-cut"])
