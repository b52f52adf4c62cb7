"""A host that is cut off ends the job; an outage or a pause does not."""

import os
import signal
import time

import pytest

from harness.site import FAMILY, parent, python

WAITING = python('announce("rank"); await_file("go"); print("finished")')
IMPATIENT = {"OBELIA_LOST_SECONDS": 7, "OBELIA_GRACE_SECONDS": 0}


@pytest.mark.parametrize(
    "env",
    [IMPATIENT | {"OBELIA_FAN_OUT": 1}, pytest.param({}, marks=pytest.mark.soak)],
    ids=["inner-node", "defaults"],
)
def test_a_host_that_is_cut_off_is_named_and_its_ranks_end_themselves(head, env):
    with head.start("-hosts", "n1,n2,n3", *python(FAMILY), env=env) as job:
        head.announced("member", 12)
        with head.cluster.cut("n2"):
            assert "lost the host n2: nothing was heard" in job.finish(status=255).stderr


def test_an_outage_of_five_seconds_is_no_loss(head):
    with head.start("-hosts", "n1,n2", *WAITING) as job:
        head.announced("rank", 2)
        with head.cluster.cut("n2"):
            head.touch("go")
            time.sleep(5)
        assert job.finish().stdout == "finished\n" * 2


@pytest.mark.soak
@pytest.mark.parametrize("stopped", ["mpiexec", "everything"])
def test_a_long_suspension_is_no_loss(head, stopped):
    with head.start("-hosts", "n1,n2", *WAITING, env=IMPATIENT) as job:
        head.announced("rank", 2)
        pids = job.pids() if stopped == "everything" else {job.process.pid}
        for sent, pause in ((signal.SIGSTOP, 10), (signal.SIGCONT, 2)):
            for pid in pids:
                os.kill(pid, sent)
            time.sleep(pause)
        head.touch("go")
        assert job.finish().stdout == "finished\n" * 2


def test_ranks_die_with_a_host_whose_proxy_and_warden_are_both_killed(head):
    script = "announce(os.uname().nodename); time.sleep(600)"
    with head.start("-hosts", "n1,n2", *python(script)) as job:
        head.announced("n1", 1)
        proxy = parent(head.announced("n2", 1)[0])
        warden = parent(proxy)
        os.kill(proxy, signal.SIGSTOP)
        os.kill(warden, signal.SIGKILL)
        os.kill(proxy, signal.SIGKILL)
        assert "lost the host n2" in job.finish(status=255).stderr
