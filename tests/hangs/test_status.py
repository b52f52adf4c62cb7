"""`--jobs` and `--status`."""

import json
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import job
from harness.needs import need
from harness.site import Site, python

WAITING = python('announce("rank"); await_file("go")')


@pytest.fixture
def local(obelia, tmp_path):
    return Site(obelia, tmp_path)


def status(site, running):
    return json.loads(site.run("--status", running.process.pid, "--json").stdout)


def test_the_status_shows_each_ranks_call_peer_and_tag(local, layout):
    waits = local.mpi.compile(Path(__file__).with_name("waits.c"))
    with local.start(*layout.options(3), waits, "receives") as running:
        states = ["waiting", "waiting", "computing"]
        assert job.wait_until(lambda: str(running.process.pid) in local.run("--jobs").stdout.split())
        assert job.wait_until(lambda: [rank["state"] for rank in status(local, running)["ranks"]] == states)
        first = status(local, running)["ranks"][0]
        assert first["call"] == "MPI_Recv" and first["waiting_seconds"] > 0 and first["memory_kib"] > 0
        assert first["transfers"] == [
            {"is_send": False, "peer": 1, "tag": 5, "communicator": "MPI_COMM_WORLD"}
        ]
        assert b"PMI_RANK=0" in job.read_proc(first["pid"], "environ")
        row = rf"\n0 +{first['host']} +{first['pid']} .* s +in MPI_Recv, receiving from rank 1, tag 5"
        assert re.search(row, local.run("--status", running.process.pid).stdout)


def test_ranks_of_other_mpis_are_folded_with_the_odd_ones_first(local):
    script = """
say() { echo "cmd=$1 pmi_version=1 pmi_subversion=1" >&$PMI_FD; read -r _ <&$PMI_FD; }
[ $PMI_RANK != 17 ] || kill -STOP $$
say init; say barrier_in
"""
    with local.start("-launcher", "fork", "-hosts", "a:20,b:20", "sh", "-c", script) as running:

        def rows():
            lines = local.run("--status", running.process.pid, status=None).stdout.splitlines()
            return [(*line.split()[:2], line.rpartition("  ")[2]) for line in lines if line[0].isdigit()]

        expected = [
            ("17", "a", "stopped, before MPI_Init"),
            ("0-16,18-39", "a,b", "sleeping, in a PMI barrier"),
        ]
        assert job.wait_until(lambda: rows() == expected), rows()


def test_jobs_are_listed_and_watched_until_they_end(obelia, cluster, tmp_path):
    """Sockets belong to a network, so the cluster's head has no jobs but these."""
    head = Site(obelia, tmp_path, cluster)

    def ask(*options, status=0):
        return job.run(*cluster.enter(), obelia.mpiexec, *options, status=status)

    assert "no job on this host" in ask("--status", status=1).stderr
    with head.start("-hosts", "n1,n2", *WAITING) as first:
        head.announced("rank", 2)
        assert "n1" in ask("--status").stdout
        with head.start(*WAITING) as second:
            head.announced("rank", 3)
            listed = {
                each["job"]: (each["size"], each["hosts"])
                for each in json.loads(ask("--jobs", "--json").stdout)
            }
            assert listed == {first.process.pid: (2, 2), second.process.pid: (1, 1)}
            assert str(second.process.pid) in ask("--status", status=1).stderr
            with head.start("--status", first.process.pid, "--watch", "--json") as watcher:
                times = [json.loads(watcher.process.stdout.readline())["seconds"] for _ in range(2)]
                assert times[0] < times[1]
                head.touch("go")
                for each in (first, second, watcher):
                    each.finish()


def test_a_suspended_job_is_still_listed(local):
    with local.start(*WAITING) as running:
        local.announced("rank", 1)
        running.process.send_signal(signal.SIGSTOP)
        assert re.search(rf"\n{running.process.pid} .*does not answer", local.run("--jobs").stdout)


def test_another_user_sees_nothing(local):
    need(os.geteuid() == 0, "root, to become another user")
    with local.start(*WAITING) as running, tempfile.TemporaryDirectory(dir="/tmp") as public:
        local.announced("rank", 1)
        os.chmod(public, 0o755)
        mpiexec = shutil.copy(local.mpi.mpiexec, public)
        done = job.run(mpiexec, "--status", running.process.pid, user="nobody", cwd=public, status=1)
        assert f"you have no job {running.process.pid}" in done.stderr
