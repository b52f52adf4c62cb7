"""Plain `mpiexec PROGRAM` inside batch jobs: real Slurm and Grid Engine, and stand-ins for the others."""

import re

import pytest

from harness import job
from harness.needs import REPOSITORY


@pytest.fixture
def pi(obelia):
    return obelia.compile(REPOSITORY / "examples/pi.c")


def script(path, body):
    path.write_text(f"#!/bin/bash\nset -e\n{body}\n")
    path.chmod(0o755)
    return path


def hosts_of_pi(output):
    """The hosts that the example's ranks ran on, in rank order."""
    assert "pi is about 3.14159265" in output
    places = re.findall(r"rank (\d+) of \d+ runs on (\S+)", output)
    return [host for _, host in sorted((int(rank), host) for rank, host in places)]


def test_sbatch_gives_the_ranks_the_places_that_srun_would(obelia, slurm, pi, tmp_path):
    batch = script(tmp_path / "batch", f"srun hostname >by-srun\n{obelia.mpiexec} {pi} >by-mpiexec")
    job.run("sbatch", "--wait", "-N4", "-n9", batch, on=slurm, cwd=tmp_path)
    places = sorted((tmp_path / "by-srun").read_text().split())
    assert len(places) == 9
    assert hosts_of_pi((tmp_path / "by-mpiexec").read_text()) == places


def test_ranks_in_salloc_run_in_a_step_with_their_own_nodes_variables(obelia, slurm):
    tell = ["sh", "-c", "echo $(hostname) $SLURMD_NODENAME ${SLURM_STEP_ID:+step}"]
    result = job.run("salloc", "-w", "n[2-3]", "--ntasks-per-node=2", "-c2", obelia.mpiexec, *tell, on=slurm)
    assert sorted(result.stdout.splitlines()) == ["n2 n2 step"] * 2 + ["n3 n3 step"] * 2


def test_a_part_of_the_allocation_can_be_named(obelia, slurm, pi):
    result = job.run("salloc", "-N4", obelia.mpiexec, "-hosts", "n4:2,n2", pi, on=slurm)
    assert hosts_of_pi(result.stdout) == ["n4", "n4", "n2"]


def test_several_jobs_run_at_once_in_one_allocation(obelia, slurm, tmp_path):
    # No rank ends before all twelve have started.
    meet = "touch rank.$1.$PMI_RANK\nuntil ls rank.* | wc -l | grep -x 12; do sleep 0.1; done"
    start = f"{obelia.mpiexec} {script(tmp_path / 'meet', meet)}"
    body = (
        f"for job in a b c; do {start} $job & pids+=($!); done\nfor pid in ${{pids[@]}}; do wait $pid; done"
    )
    result = job.run("salloc", "-N2", "-n4", script(tmp_path / "batch", body), on=slurm, cwd=tmp_path)
    assert result.stdout.split() == ["12"] * 12


def test_scancel_leaves_nothing(obelia, slurm, tmp_path):
    rank = script(tmp_path / "rank", "setsid sleep 600 &\ntouch started.$PMI_RANK\nsleep 600")
    batch = script(tmp_path / "batch", f"{obelia.mpiexec} {rank}")
    with job.start("sbatch", "--parsable", "-N3", "-n5", batch, on=slurm, cwd=tmp_path) as submitted:
        job_id = submitted.process.stdout.readline().strip()
        assert job.wait_until(lambda: len(list(tmp_path.glob("started.*"))) == 5, job.TIMEOUT)
        assert len(submitted.pids()) > 10
        job.run("scancel", job_id, on=slurm)
        submitted.finish()


def test_grid_engine_starts_the_proxies_itself(obelia, gridengine, pi, tmp_path):
    body = f"""cp $PE_HOSTFILE granted
        {obelia.mpiexec} {pi} >places
        {obelia.mpiexec} sh -c 'echo $(hostname) $HOSTNAME $QUEUE ${{SSH_CONNECTION:-no-ssh}}' >variables"""
    qsub = ["qsub", "-sync", "y", "-cwd", "-j", "y", "-v", "OBELIA_LEAK_CHECK", "-pe", "mpi", 6]
    job.run(*qsub, script(tmp_path / "batch", body), on=gridengine, cwd=tmp_path)
    granted = [line.split() for line in (tmp_path / "granted").read_text().splitlines()]
    expected = [host for host, slots, *_ in granted for _ in range(int(slots))]
    assert len(expected) == 6 and len(granted) > 1
    assert hosts_of_pi((tmp_path / "places").read_text()) == expected
    seen = sorted((tmp_path / "variables").read_text().splitlines())
    assert seen == sorted(f"{host} {host} all.q no-ssh" for host in expected)


# What the stand-ins share: a task on a host, with no stdin. Those of LSF and LoadLeveler pass on their
# environment, and those of PBS do not.
TASK = r"""task() { ssh -n "$1" "$exports; STARTED_BY=${0##*/}" "$(printf '%q ' "${@:2}")"; }
exports=true
"""
PBS = {"PBS_NODEFILE": "{}/nodes"}
STAND_INS = {
    "pbs_tmrsh": (PBS, 'task "$@"'),
    "pbsdsh": (PBS, '[[ $1 == -h ]] && task "${@:2}"'),
    "blaunch": (
        {"LSF_BINDIR": "{}", "LSB_MCPU_HOSTS": "n3 2 n1 1"},
        'exports=$(export -p)\n[[ $1 == -n ]] && task "${@:2}"',
    ),
    "poe": (
        {"LOADL_HOSTFILE": "{}/nodes", "MP_CHILD": "0"},
        'for host in $(uniq $LOADL_HOSTFILE); do exports=$(export -p); task $host "$@" & MP_CHILD=1; done; wait',
    ),
}


@pytest.mark.parametrize("command", STAND_INS)
def test_other_systems_start_proxies_by_their_own_command(obelia, cluster, pi, tmp_path, command):
    variables, body = STAND_INS[command]
    (tmp_path / "nodes").write_text("n3\nn3\nn1\n")
    script(tmp_path / command, TASK + body)
    env = {name: value.format(tmp_path) for name, value in variables.items()}
    env |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": tmp_path}
    result = obelia.run("sh", "-c", f"echo by=$STARTED_BY; exec {pi}", env=env, on=cluster)
    assert hosts_of_pi(result.stdout) == ["n3", "n3", "n1"]
    assert re.findall("by=.*", result.stdout) == [f"by={command}"] * 3


def test_cobalt_starts_proxies_by_ssh(obelia, cluster, pi, tmp_path):
    (tmp_path / "nodes").write_text("n3:2\nn1\n")
    result = obelia.run(pi, env={"COBALT_NODEFILE": tmp_path / "nodes"}, on=cluster)
    assert hosts_of_pi(result.stdout) == ["n3", "n3", "n1"]
