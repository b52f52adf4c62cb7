"""Signals reach the ranks, and however a job is ended, nothing of it stays behind."""

import os
import signal

import pytest

from harness.job import wait_until
from harness.site import FAMILY, parent, python, sh, state

NO_GRACE = {"OBELIA_GRACE_SECONDS": 0}
LONG_GRACE = {"OBELIA_GRACE_SECONDS": 600}


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_mpiexec_ends_every_descendant(site, sent):
    with site.start("-n", 2, *python(FAMILY), env=NO_GRACE) as job:
        site.announced("member", 8)
        job.process.send_signal(sent)
        job.finish(status=-sent if sent == signal.SIGKILL else 128 + sent)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, 255), (signal.SIGTERM, 143)])
def test_a_signal_to_a_proxy_ends_every_descendant(site, sent, status):
    with site.start("-n", 2, *python(FAMILY), env=NO_GRACE) as job:
        site.announced("member", 8)
        os.kill(parent(site.announced("rank", 2)[0]), sent)
        assert "proxy" in job.finish(status=status).stderr


def test_ranks_get_time_to_handle_a_signal_and_their_output_arrives(site):
    script = """
def save(*_):
    time.sleep(0.3)
    print("saved")
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
announce("rank")
time.sleep(600)
"""
    with site.start("-n", 2, *python(script), env=LONG_GRACE) as job:
        site.announced("rank", 2)
        job.process.terminate()
        done = job.finish(status=143)
    assert (done.stdout, done.stderr) == ("saved\n" * 2, "mpiexec: the job was ended by SIGTERM\n")


def test_a_second_interrupt_does_not_wait(site):
    script = 'signal.signal(signal.SIGINT, lambda *_: announce("deaf")); announce("rank"); time.sleep(600)'
    with site.start("-n", 2, *python(script), env=LONG_GRACE) as job:
        for role in ("rank", "deaf"):
            site.announced(role, 2)
            job.process.send_signal(signal.SIGINT)
        job.finish(status=130)


def test_user_signals_are_passed_on_and_end_nothing(site):
    script = """
for sent in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM):
    signal.signal(sent, lambda number, _: announce(number))
announce("rank")
await_file("go")
"""
    with site.start("-n", 2, *python(script)) as job:
        site.announced("rank", 2)
        for sent in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM):
            job.process.send_signal(sent)
            site.announced(sent.value, 2)
        site.touch("go")
        job.finish()


def test_a_job_can_be_suspended_and_resumed(site):
    with site.start("-n", 2, *python('announce("rank"); await_file("go")')) as job:
        everyone = [job.process.pid, *site.announced("rank", 2)]
        job.process.send_signal(signal.SIGTSTP)
        assert wait_until(lambda: all(state(pid) == "T" for pid in everyone))
        site.touch("go")
        job.process.send_signal(signal.SIGCONT)
        job.finish()


def test_nohup_is_respected(local):
    def ignore_hangup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    script = 'signal.signal(signal.SIGUSR1, lambda *_: sys.exit(0)); announce("rank"); time.sleep(600)'
    with local.start(*python(script), preexec_fn=ignore_hangup) as job:
        local.announced("rank", 1)
        job.process.send_signal(signal.SIGHUP)
        job.process.send_signal(signal.SIGUSR1)
        job.finish()


def test_what_a_rank_leaves_in_the_background_ends_with_the_job(site):
    done = site.run("-n", 1, *sh("setsid sleep 600 & echo done"), env=NO_GRACE)
    assert done.stdout == "done\n" and done.stderr.startswith("mpiexec: killed what ranks left running on ")


def test_a_filter_that_outlives_its_rank_gets_the_grace_time_to_finish(local):
    done = local.run("bash", "-c", "exec > >(sleep 0.3; cat); echo late", env=LONG_GRACE)
    assert (done.stdout, done.stderr) == ("late\n", "")
