"""Inside allocations of a real Slurm."""

import collections
import shlex

import pytest

from harness import job
from harness.site import FAMILY, Site, python, sh


@pytest.fixture
def head(obelia, slurm, tmp_path):
    return Site(obelia, tmp_path, slurm)


def submit(head, command, script, **options):
    """Start `script`, which finds mpiexec in its PATH, under `command`."""
    path = head.script("job.sh", f"#!/bin/sh\nPATH={head.mpi.prefix}/bin:$PATH\n{script}\n")
    return job.start(*command.split(), path, on=head.cluster, cwd=head.folder, **options)


def salloc(head, shape, script, status=0, **options):
    with submit(head, f"salloc --quiet {shape}", script, **options) as running:
        return running.finish(status=status)


def test_an_uneven_allocation_is_filled_as_slurm_would_by_one_step(head):
    report = shlex.join(sh("echo $(hostname) $SLURMD_NODENAME $SLURM_STEP_ID ${OBELIA_PROXY_SECRET:-hidden}"))
    lines = salloc(head, "-N3 -n8", f"mpiexec {report} && srun hostname > expected").stdout.splitlines()
    hosts = (head.folder / "expected").read_text().split()
    assert collections.Counter(lines) == collections.Counter(f"{host} {host} 0 hidden" for host in hosts)


def test_a_batch_script_runs_several_jobs_at_once(head):
    meet = shlex.join(
        python(
            'announce("rank"); await_file("go"); print(os.uname().nodename, os.environ["SLURM_CPUS_PER_TASK"])'
        )
    )
    script = f"for job in 1 2 3; do mpiexec {meet} & done; wait"
    with submit(head, "sbatch --quiet -N2 -n2 -c2 -o out", script) as submission:
        submission.process.wait()
        head.announced("rank", 6)
        head.touch("go")
        submission.finish()
    assert sorted((head.folder / "out").read_text().splitlines()) == ["n1 2"] * 3 + ["n2 2"] * 3


def test_scancel_leaves_nothing(head):
    with submit(head, "sbatch --parsable -N2 -n2", f"mpiexec {shlex.join(python(FAMILY))}") as submission:
        number = submission.process.stdout.readline().strip()
        head.announced("member", 8)
        job.run(*head.cluster.enter(), "scancel", number)
        submission.finish()


def test_proxies_start_further_steps_past_the_fan_out(head):
    done = salloc(head, "-N4 -n4", "mpiexec -v hostname", env={"OBELIA_FAN_OUT": 2})
    assert sorted(done.stdout.split()) == ["n1", "n2", "n3", "n4"]
    assert done.stderr.count("running srun") == 3


def test_a_failing_rank_and_a_killed_proxy_are_named(head):
    script = shlex.join(sh("[ $rank = 0 ] || kill -KILL $0; sleep 600"))
    assert (
        "rank 1 on n2 was killed" in salloc(head, "-N2", f"mpiexec {script.replace('$0', '$$')}", 137).stderr
    )
    assert "lost the host n2" in salloc(head, "-N2", f"mpiexec {script.replace('$0', '$PPID')}", 255).stderr


def test_a_failing_srun_is_quoted(head):
    said = salloc(head, "-N1", "mpiexec -launcher slurm -hosts n4 true", status=255).stderr
    assert "on n4: srun exited with status" in said and "srun: error" in said
