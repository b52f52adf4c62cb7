"""Binding, on simulated topologies through --dry-run and on the real one through /proc."""

import os
import re
from itertools import chain
from pathlib import Path

import pytest

from harness import job
from harness.needs import need

SMT = "package:2 [numa] l3:1 l2:4 l1i:1 core:1 pu:2"
SUB_NUMA = "package:2 group:2 [numa] core:2 pu:1"
# As on many servers, the second threads of all cores are numbered after the first ones.
INTERLEAVED = "package:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)"


def described(cores, *, allowed=None, devices=((), ())):
    """hwloc's XML for two packages, each a list of cores and each core a list of CPUs."""

    def node(kind, index, cpus, memory, inside="", more=""):
        cpuset = hex(sum(1 << cpu for cpu in cpus))
        sets = f'cpuset="{cpuset}" complete_cpuset="{cpuset}"'
        sets += f' nodeset="{memory:#x}" complete_nodeset="{memory:#x}"'
        return f'<object type="{kind}" os_index="{index}" {sets}{more}>\n{inside}</object>\n'

    def package(index):
        cpus, memory = list(chain(*cores[index])), 1 << index
        inside = node("NUMANode", index, cpus, memory)
        for core in cores[index]:
            inside += node("Core", core[0], core, memory, "".join(node("PU", c, [c], memory) for c in core))
        return node("Package", index, cpus, memory, inside + "".join(devices[index]))

    cpus = list(chain(*chain(*cores)))
    mask = f' allowed_cpuset="{sum(1 << cpu for cpu in allowed or cpus):#x}" allowed_nodeset="0x3"'
    machine = node("Machine", 0, cpus, 3, package(0) + package(1), mask)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n{machine}</topology>\n'


def pci(bus, identity, name=None, kind=None):
    named = f'<object type="OSDev" name="{name}" osdev_type="{kind}"/>\n' if name else ""
    address = f'pci_busid="0000:{bus:02x}:00.0" pci_type="{identity} [0000:0000] 00"'
    return f'<object type="PCIDev" {address}>\n{named}</object>\n'


GPU, CONSOLE, NIC = "0302 [10de:20b0]", "0300 [1a03:2000]", "0207 [15b3:101b]"
# Cores with two threads beside cores with one.
UNEVEN = described([[[0, 1], [2, 3]], [[4], [5], [6], [7]]])
PARTLY_ALLOWED = described([[[0, 1], [2, 3]], [[4, 5], [6, 7]]], allowed=[1, 2, 3, 6])
DEVICES = described(
    [[[0], [1], [2], [3]], [[4], [5], [6], [7]]],
    devices=(
        [pci(1, CONSOLE), pci(2, GPU), pci(3, GPU), pci(4, NIC, "eth0", 2), pci(5, NIC, "hfi1_0", 3)],
        [pci(0x81, GPU), pci(0x82, GPU), pci(0x83, NIC, "mlx5_0", 3), pci(0x84, NIC, "hsn0", 2)],
    ),
)


@pytest.fixture
def dry_run(obelia, tmp_path):
    """Gives the CPUs and the command of each rank or, if it is to be refused, the message."""

    def run(topology, options, refused=False, **env):
        if topology.startswith("<"):
            (tmp_path / "node.xml").write_text(topology)
            env["HWLOC_XMLFILE"] = tmp_path / "node.xml"
        else:
            env["HWLOC_SYNTHETIC"] = topology
        result = obelia.run("--dry-run", *options.split(), "app", env=env, status=None, cwd=tmp_path)
        assert (result.returncode != 0) == refused, result.stderr
        ranks = [re.split(" {2,}", line)[2:] for line in result.stdout.splitlines() if line[:1].isdigit()]
        return result.stderr if refused else ranks

    return run


CASES = [
    # What Hydra does.
    (SMT, "-bind-to core", "0-1 2-3 4-5 6-7"),
    (SMT, "-bind-to core:3", "0-5 6-11 0-1,12-15 2-7"),
    (SMT, "-bind-to socket", "0-7 8-15 0-7 8-15"),
    (SMT, "-bind-to core -map-by socket", "0-1 8-9 2-3 10-11"),
    (SMT, "-bind-to socket -map-by core", "0-7 0-7 0-7 0-7"),
    (SMT, "-bind-to hwthread", "0 1 2 3"),
    (SMT, "-bind-to rr", "0 1 2 3"),
    (SMT, "-bind-to hwthread -map-by core", "0 2 4 6"),
    (SMT, "-bind-to user:0+2,1,4-6", "0,2 1 4-6 any"),
    (SMT, "-bind-to none", "any any"),
    (SMT, "-bind-to machine", "0-15 0-15"),
    (SMT, "-bind-to l3cache", "0-7 8-15"),
    (SMT, "-bind-to l2ucache:2", "0-3 4-7"),
    (SMT, "-bind-to l1icache", "0-1 2-3"),
    (SMT, "-bind-to core -map-by core:2", "0-1 4-5 8-9 12-13 2-3"),
    # Open MPI's spellings.
    (SMT, "--map-by package", "0-7 8-15 0-7"),
    (SMT, "--map-by package:PE=2", "0-3 8-11 4-7 12-15"),
    (SMT, "--map-by core:PE=2 --bind-to core", "0-3 4-7 8-11"),
    (SMT, "--map-by slot:PE=3 --use-hwthread-cpus", "0-2 3-5"),
    (SMT, "--map-by ppr:2:socket --bind-to core", "0-1 2-3 8-9 10-11"),
    (SMT, "--map-by ppr:2:socket:PE=2 --rank-by span", "0-3 8-11 4-7 12-15"),
    (SMT, "--map-by socket --bind-to core --rank-by fill", "0-1 2-3 8-9 10-11"),
    (SMT, "--cpu-set 1,6 --bind-to core:overload-allowed", "2-3 12-13 2-3"),
    (SMT, "--cpu-set 1,6 --bind-to none", "2-3,12-13"),
    # The default.
    (SMT, "", "0-15"),
    (SMT, "", "0-7 8-15"),
    (SMT, "", "0-3 4-9 10-15"),
    (SUB_NUMA, "", "any " * 9),
    (INTERLEAVED, "", "0,2,4,6 1,3,5,7"),
    (INTERLEAVED, "", "0 2,4 6 1,5 3,7"),
    # Other shapes of machine.
    (INTERLEAVED, "-bind-to hwthread", "0 4 2 6"),
    (INTERLEAVED, "-bind-to rr", "0 1 2 3"),
    (SUB_NUMA, "-bind-to numa", "0-1 2-3 4-5 6-7"),
    (SUB_NUMA, "-bind-to core -map-by numa", "0 2 4 6 1"),
    (UNEVEN, "-bind-to core", "0-1 2-3 4 5"),
    (UNEVEN, "-bind-to core -map-by socket", "0-1 4 2-3 5 6 7"),
    (PARTLY_ALLOWED, "-bind-to core", "1 2-3 6 1"),
    (PARTLY_ALLOWED, "-bind-to socket", "1-3 6"),
    (DEVICES, "-bind-to gpu", "0-3 0-3 4-7 4-7"),
    (DEVICES, "-bind-to gpu2", "4-7 4-7"),
    (DEVICES, "-bind-to gpu:2", "0-3 4-7"),
    (DEVICES, "-bind-to core:2 -map-by gpu", "0-1 2-3 4-5 6-7"),
    (DEVICES, "-bind-to core -map-by ib", "4 5"),
    (DEVICES, "-bind-to eth", "0-3"),
    (DEVICES, "-bind-to hfi", "0-3"),
    (DEVICES, "-bind-to hsn0", "4-7"),
    (DEVICES, "-bind-to pci:0000:83:00.0", "4-7"),
]


@pytest.mark.parametrize(("topology", "options", "cpus"), CASES, ids=[" ".join(case[1:]) for case in CASES])
def test_ranks_get_these_cpus(dry_run, topology, options, cpus):
    expected = cpus.split()
    assert [rank[0] for rank in dry_run(topology, f"-n {len(expected)} {options}")] == expected


def test_ppr_sets_the_number_of_ranks(dry_run):
    assert len(dry_run(SUB_NUMA, "-hosts a,b --map-by ppr:3:numa")) == 24


def test_rank_and_host_files_bind(dry_run, tmp_path):
    lines = "rank 0=a slot=1:0-2\nrank 1=b slot=2-3\nrank 2=a slot=0:*;1:3\nrank 3=b\n"
    (tmp_path / "ranks").write_text(lines)
    assert [rank[0] for rank in dry_run(SMT, "--rankfile ranks")] == ["8-13", "4-7", "0-7,14-15", "any"]
    (tmp_path / "hosts").write_text("a:2 binding=user:3,1\nb:2\n")
    assert [rank[0] for rank in dry_run(SMT, "-f hosts -bind-to core")] == ["3", "1", "0-1", "2-3"]


def test_each_rank_gets_the_cpus_per_task_of_slurm(dry_run):
    slurm = {"SLURM_NODELIST": "a", "SLURM_NNODES": 1, "SLURM_TASKS_PER_NODE": 2, "SLURM_CPUS_PER_TASK": 4}
    assert [rank[0] for rank in dry_run(SMT, "", **slurm)] == ["0-3", "8-11"]


def test_memory_comes_from_near_the_rank_or_from_the_listed_nodes(dry_run):
    def policies(options):
        return [rank[0] for rank in dry_run(SUB_NUMA, f"-n 2 {options}")]

    assert policies("-membind interleave") == ["0-3 (memory interleave:0-1)", "4-7 (memory interleave:2-3)"]
    assert policies("-bind-to none -membind bind:3") == ["any (memory bind:3)"] * 2


def test_each_rank_sees_its_own_gpus(dry_run):
    def seen(variable, options, **env):
        return [re.search(rf"{variable}=(\S+)", rank[1])[1] for rank in dry_run(DEVICES, options, **env)]

    assert seen("CUDA_VISIBLE_DEVICES", "-n 5 -gpus-per-proc 1") == ["0", "1", "2", "3", "0"]
    assert seen("HIP_VISIBLE_DEVICES", "-n 2 -g auto") == ["0,1", "2,3"]
    assert seen("CUDA_VISIBLE_DEVICES", "-n 2 -g 1", CUDA_VISIBLE_DEVICES="3,GPU-ab") == ["3", "GPU-ab"]
    assert seen("ZE_AFFINITY_MASK", "-n 3 -gpu-subdevs-per-proc 1") == ["0.0", "0.1", "1.0"]


REFUSALS = [
    (SMT, "-bind-to l4cache", "has no l4cache"),
    (SMT, "-bind-to ib", "has no ib"),
    (SMT, "--cpu-set 8", "has no core 8"),
    (SMT, "-membind bind:2", "has no memory node 2"),
    (PARTLY_ALLOWED, "-bind-to user:0-1", "CPUs 0-1: the job may use only 1-3,6"),
    (DEVICES, "-g 5", "5 GPUs: the job has 4"),
    ("nonsense:x", "-bind-to core", "HWLOC_SYNTHETIC=nonsense:x"),
    ("<nonsense", "-bind-to core", "HWLOC_XMLFILE="),
]


@pytest.mark.parametrize(("topology", "options", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_what_cannot_be_bound_is_refused(dry_run, topology, options, message):
    assert message in dry_run(topology, options, refused=True)


def test_report_bindings_draws_each_rank(obelia):
    options = ["-n", 2, "--report-bindings", "--map-by", "socket:PE=1"]
    drawn = obelia.run(*options, "true", env={"HWLOC_SYNTHETIC": SMT}).stderr
    assert re.search("rank 0 .*" + re.escape("[##/../../..][../../../..] CPUs 0-1"), drawn)
    assert re.search("rank 1 .*" + re.escape("[../../../..][##/../../..] CPUs 8-9"), drawn)


def cpus_in(mask):
    bits = int(mask.replace(",", ""), 16)
    return {cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1}


def real_masks(obelia, *options, within=(), **more):
    """The CPUs that each rank finds itself on."""
    report = "echo $PMI_RANK $(grep Cpus_allowed: /proc/self/status | cut -f2)"
    taskset = ["taskset", "-c", ",".join(map(str, within))] if within else []
    lines = job.run(*taskset, obelia.mpiexec, *options, "sh", "-c", report, **more).stdout.splitlines()
    return [cpus_in(line.split()[1]) for line in sorted(lines)]


@pytest.fixture
def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    need(len(cpus) >= 2, "two CPUs")
    return cpus[0], cpus[-1]


def test_ranks_run_on_the_cpus_that_were_asked_for(obelia, two_cpus):
    first, second = two_cpus
    both = {first, second}

    def masks(*options):
        return real_masks(obelia, *options, within=two_cpus)

    assert masks("-n", 3, "-bind-to", f"user:{second},{first}") == [{second}, {first}, both]
    assert masks("-n", 3, "-bind-to", "rr") == [{first}, {second}, {first}]
    assert masks("-n", 2, "-bind-to", "none") == [both, both]
    assert masks("-n", 2, "-bind-to", "hwthread") == [{first}, {second}]
    assert masks("-n", 2) == [{first}, {second}]
    assert masks("-n", 1) == [both]
    assert masks("-n", 3) == [both] * 3


def test_a_rank_bound_to_a_core_has_its_threads(obelia):
    for mask in real_masks(obelia, "-n", 2, "-bind-to", "core"):
        siblings = Path(f"/sys/devices/system/cpu/cpu{min(mask)}/topology/thread_siblings").read_text()
        assert mask == cpus_in(siblings) & os.sched_getaffinity(0)


@pytest.mark.parametrize("what", ["auto", "core", "socket", "rr", "numa", "machine"])
def test_ranks_stay_inside_the_inherited_mask(obelia, two_cpus, what):
    assert real_masks(obelia, "-n", 2, "-bind-to", what, within=two_cpus[1:]) == [{two_cpus[1]}] * 2


def test_ranks_on_other_hosts_are_bound(obelia, cluster, two_cpus):
    first, second = two_cpus
    masks = real_masks(obelia, "-hosts", "n1:2,n2", "-bind-to", f"user:{second},{first}", on=cluster)
    assert masks == [{second}, {first}, {second}]


def test_the_memory_policy_reaches_the_kernel(obelia):
    need(Path("/proc/self/numa_maps").exists(), "a kernel with NUMA")
    assert "interleave:" in obelia.run("-membind", "interleave", "cat", "/proc/self/numa_maps").stdout


def test_ranks_do_not_inherit_our_setting_of_hwloc(obelia):
    assert "HWLOC" not in obelia.run("-bind-to", "core", "env").stdout
