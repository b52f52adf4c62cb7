"""Hosts, slots and CPUs from a real Slurm. tests/cluster shows how each system starts proxies."""

import re

import pytest

from harness import job
from harness.needs import REPOSITORY


@pytest.fixture
def pi(obelia):
    return obelia.compile(REPOSITORY / "examples/pi.c")


def hosts_of_pi(output):
    """The hosts that the example's ranks ran on, in rank order."""
    assert "pi is about 3.14159265" in output
    places = re.findall(r"rank (\d+) of \d+ runs on (\S+)", output)
    return [host for _, host in sorted((int(rank), host) for rank, host in places)]


def test_sbatch_gives_the_ranks_the_places_that_srun_would(obelia, slurm, pi, tmp_path):
    batch = f"srun hostname >by-srun && {obelia.mpiexec} {pi} >by-mpiexec"
    with job.start(
        "sbatch", "-N4", "-n9", "--wrap", f"{batch}; touch done", on=slurm, cwd=tmp_path
    ) as submitted:
        # sbatch --wait would look only every few seconds.
        assert job.wait_until((tmp_path / "done").exists, job.TIMEOUT)
        submitted.finish()
    places = sorted((tmp_path / "by-srun").read_text().split())
    assert len(places) == 9
    assert hosts_of_pi((tmp_path / "by-mpiexec").read_text()) == places


def test_a_part_of_the_allocation_can_be_named(obelia, slurm, pi):
    result = job.run("salloc", "-N4", obelia.mpiexec, "-hosts", "n4:2,n2", pi, on=slurm)
    assert hosts_of_pi(result.stdout) == ["n4", "n4", "n2"]


def test_each_rank_gets_the_cpus_of_a_task(obelia, slurm):
    result = job.run("salloc", "-N2", "-n2", "-c1", obelia.mpiexec, "nproc", on=slurm)
    assert result.stdout.split() == ["1", "1"]


@pytest.mark.parametrize(
    "nodes", ["b[1-2],a7", "n[08-10,15],login", "r[1-2]n[09-11]", "gpu_a[9-10],x[098-101]"]
)
def test_node_lists_expand_as_slurm_expands_them(obelia, slurm, nodes):
    names = job.run("scontrol", "show", "hostnames", nodes, on=slurm).stdout.split()
    env = {"SLURM_NODELIST": nodes, "SLURM_NNODES": len(names), "SLURM_TASKS_PER_NODE": f"1(x{len(names)})"}
    assert re.findall(r"^\d+ +(\S+)", obelia.run("--dry-run", "true", env=env).stdout, re.MULTILINE) == names
