"""Our programs, and our PMI libraries, under other launchers and under none."""

import sys
from pathlib import Path

import pytest

from harness import job

HERE = Path(__file__).parent
SRUN = ["srun", "--nodes=2", "--ntasks=4", "--ntasks-per-node=2", "--overcommit"]
OPEN_MPI = ["--allow-run-as-root", "--oversubscribe"]
# With no other transport allowed, a job that passes has used shared memory.
ONLY_SHARED_MEMORY = {"OBELIA_TRANSPORTS": "shm"}


@pytest.fixture
def world(obelia):
    return obelia.compile(HERE / "world.c")


@pytest.mark.parametrize(
    ("name", "options"), [("mpich", []), ("mpich", ["-pmi-port"]), ("intel", []), ("openmpi", OPEN_MPI)]
)
def test_on_one_host(peer, world, name, options):
    assert peer(name).run(*options, "-n", 3, world, 3, env=ONLY_SHARED_MEMORY).stdout == "3 3 3 Obelia\n"


def test_under_hydra_across_hosts(peer, world, cluster):
    assert peer("mpich").run("-hosts", "n1,n2", "-n", 3, world, 3, on=cluster).stdout == "2 1 2 Obelia\n"


@pytest.mark.parametrize(("name", "options"), [("mpich", []), ("openmpi", OPEN_MPI)])
def test_spawn_and_names(obelia, peer, name, options):
    result = peer(name).run(*options, "-n", 2, obelia.compile(HERE / "spawn.c"), "multiple")
    assert result.stdout == "appnums add up to 2\n"


@pytest.mark.parametrize("mode", ["pmi2", "pmix"])
def test_under_srun(world, slurm, mode):
    assert job.run(*SRUN, f"--mpi={mode}", world, 4, on=slurm).stdout == "2 2 2 2 Obelia\n"
    one_node = ["srun", "--nodes=1", "--ntasks=3", f"--mpi={mode}"]
    assert job.run(*one_node, world, 3, env=ONLY_SHARED_MEMORY, on=slurm).stdout == "3 3 3 Obelia\n"


def test_a_launcher_without_pmi_is_refused(world, on_our_library, slurm):
    for program in (world, on_our_library(2)):
        result = job.run(*SRUN, "--mpi=none", program, 1, on=slurm, status=None)
        assert result.returncode != 0
        assert "one of 4 tasks started by srun" in result.stderr


def test_a_plain_run_in_a_batch_script_is_a_singleton(world, slurm, tmp_path):
    output = tmp_path / "output"
    # `sbatch --wait` looks only every few seconds, and the job must not look like something left running.
    options = ["--nodes=2", "--ntasks=4", "--export=NONE", f"--output={output}"]
    job.run("sbatch", *options, f"--wrap={world} 1", on=slurm)
    assert job.wait_until(lambda: output.exists() and output.read_text(), timeout=job.TIMEOUT)
    assert output.read_text() == "1 Obelia\n"


def test_a_stale_descriptor_is_refused(world):
    result = job.run(world, 1, env={"PMI_FD": 0, "PMI_RANK": 0, "PMI_SIZE": 2}, status=None)
    assert result.returncode != 0
    assert "PMI_FD=0" in result.stderr


def test_a_wrapper_that_closes_descriptors_is_told_the_option_that_serves_it(obelia, world):
    wrapped = ["-n", 2, sys.executable, "-c", "import subprocess as s, sys; sys.exit(s.call(sys.argv[1:]))"]
    refused = obelia.run(*wrapped, world, 2, status=None)
    assert refused.returncode != 0
    assert "use mpiexec -pmi-port" in refused.stderr
    assert obelia.run("-pmi-port", *wrapped, world, 2).stdout == "2 2 Obelia\n"


def test_a_singleton_spawns(obelia):
    assert job.run(obelia.compile(HERE / "spawn.c"), "multiple").stdout == "appnums add up to 2\n"


def test_a_singleton_does_not_wait_for_a_spawned_rank_that_died(obelia):
    result = job.run(obelia.compile(HERE / "leave.c"), "spawn", status=None)
    assert result.returncode != 0
    assert "spawned job 1" in result.stderr


def test_our_libraries_under_srun(obelia, on_our_library, on_slurms_library, slurm):
    assert job.run(*SRUN, "--mpi=pmi2", on_our_library(1), 4, on=slurm).stdout == "ranks 0 to 1\n"
    # A program that was linked to Slurm's library takes ours in its place.
    swapped = {"LD_LIBRARY_PATH": obelia.lib}
    assert f"{obelia.lib}/libpmi2.so.0" in job.run("ldd", on_slurms_library, env=swapped).stdout
    result = job.run(*SRUN, "--mpi=pmi2", on_slurms_library, 4, env=swapped, on=slurm)
    assert result.stdout == "(vector,(0,2,2))\n"


def test_intel_mpi_loads_our_libpmi2(obelia, foreign, slurm):
    program, env = foreign("intel", "world.c", on=slurm)
    env |= {"I_MPI_PMI_LIBRARY": obelia.lib / "libpmi2.so.0"}
    for launcher in ([*SRUN, "--mpi=pmi2"], [obelia.mpiexec, "-launcher", "ssh", "-hosts", "n1:2,n2:2"]):
        result = job.run(*launcher, "env", "LD_DEBUG=files", program, 4, env=env, on=slurm)
        assert result.stdout.endswith("2 2 2 2 Intel\n")
        assert f"calling init: {obelia.lib}/libpmi2.so.0" in result.stderr


def test_our_libpmi_under_hydra(peer, on_our_library):
    assert peer("mpich").run("-n", 3, on_our_library(1), 3).stdout == "ranks 0 to 2\n"


def test_our_libraries_alone(on_our_library):
    assert job.run(on_our_library(1), 1).stdout == "ranks 0 to 0\n"
    assert job.run(on_our_library(2), 1).stdout == "(vector,(0,1,1))\n"
