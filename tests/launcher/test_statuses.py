"""The exit status and the verdict."""

import json
import re
import signal

import pytest

from harness.needs import need_program
from harness.site import python, sh


def test_a_job_that_succeeds_says_nothing(site):
    done = site.run("-n", 4, *sh("echo $rank $PMI_SIZE"))
    assert (sorted(done.stdout.splitlines()), done.stderr) == (["0 4", "1 4", "2 4", "3 4"], "")


def test_the_verdict_names_the_rank_its_host_the_cause_and_its_last_lines(site):
    script = '[ $rank = 1 ] || exec sleep 600; echo "$PMI_HOSTNAME"; seq 20 >&2; kill -SEGV $$'
    done = site.run("-n", 4, *sh(script), status=139)
    verdict = done.stderr[done.stderr.index("mpiexec:") :].split("\n    ")
    cause = f"rank 1 on {done.stdout.strip()} was killed by signal 11 (SIGSEGV)"
    assert verdict == [f"mpiexec: {cause}. Its last lines:", "16", "17", "18", "19", "20\n"]


def test_ranks_that_fail_alike_all_have_their_say_and_get_one_verdict(site):
    done = site.run("-n", 4, *sh("echo usage; exit 42"), status=42)
    assert (done.stdout, done.stderr.count("mpiexec:")) == ("usage\n" * 4, 1)


def test_a_rank_that_fails_outside_mpi_ends_the_others(local):
    assert "rank 1 " in local.run("-n", 2, *sh("[ $rank = 0 ] || exit 3; sleep 600"), status=3).stderr


def test_a_rank_that_fails_after_finalizing_leaves_the_others_to_finish(local):
    script = 'pmi_init(); pmi("finalize"); time.sleep(2.5 * rank); print("saved"); sys.exit(0 if rank else 5)'
    assert local.run("-n", 2, *python(script), status=5).stdout == "saved\n" * 2


@pytest.mark.parametrize(
    ("deed", "status", "words"),
    [
        ("", 1, "exited before MPI_Init"),
        ("pmi_init()", 1, "exited with status 0 without calling MPI_Finalize"),
        ('pmi_init(); pmi("finalize")', 1, "has exited, while rank 0 waits"),
        ('pmi_init(); pmi("abort exitcode=7")', 7, "called MPI_Abort with code 7"),
        ('pmi_init(); pmi("abort exitcode=256")', 1, "called MPI_Abort with code 256"),
    ],
)
def test_a_rank_that_leaves_while_another_waits_ends_the_job(site, deed, status, words):
    script = f'if rank == 0:\n pmi_init(); pmi("barrier_in")\nelse:\n pass; {deed}'
    assert re.search(f"rank 1 on .* {words}", site.run("-n", 2, *python(script), status=status).stderr)


def test_a_rank_that_skips_mpi_init_is_missed_by_one_that_enters_no_barrier(local):
    script = 'if rank == 0: pmi_init(); pmi("get key=obelia-segment"); time.sleep(600)'
    assert "before MPI_Init" in local.run("-n", 2, *python(script), status=1).stderr


def test_a_spawned_program_that_never_calls_mpi_init_ends_the_job(local):
    request = "mcmd=spawn nprocs=1 execname=true totspawns=1 spawnssofar=1 argcnt=0 info_num=0"
    request += " preput_num=1 preput_key_0=PARENT_ROOT_PORT_NAME preput_val_0=port endcmd "
    script = f'pmi_init(); os.write(int(os.environ["PMI_FD"]), b"{request}".replace(b" ", b"\\n"))'
    said = local.run(*python(f"{script}; time.sleep(600)"), status=1).stderr
    assert re.search("rank 0 of spawned job 1 on .* exited before MPI_Init", said)


@pytest.mark.parametrize(
    ("content", "mode", "status", "words"),
    [
        (None, 0, 127, "no such file"),
        ("#!/bin/sh\n", 0o644, 126, "Permission denied"),
        ("#!/bin/sh\r\necho\r\n", 0o755, 126, "carriage return"),
        ("#!/no/where\n", 0o755, 126, "interpreter is missing: /no/where"),
        ("\x7fELF\0\0", 0o755, 126, "Exec format error"),
    ],
)
def test_a_program_that_cannot_run_gets_one_message(site, content, mode, status, words):
    if content is not None:
        site.script("program", content).chmod(mode)
    (message,) = site.run("-n", 4, "./program", status=status).stderr.splitlines()
    assert "./program" in message and words in message


def test_a_missing_name_or_directory_is_named(local):
    assert "no-such-name: not found in PATH" in local.run("no-such-name", status=127).stderr
    assert "/no/where" in local.run("-wdir", "/no/where", "true", status=1).stderr


def test_a_script_without_an_interpreter_line_is_run_by_the_shell(site):
    site.script("plain", 'echo "ran $1"\n')
    assert site.run("-n", 3, "plain", "so").stdout == "ran so\n" * 3


def test_the_time_limit_ends_the_job_and_says_what_ranks_were_doing(local):
    done = local.run("--timeout", 1, "-n", 2, "sleep", 600, status=124)
    assert re.search(r"\n    0\b.* before MPI_Init\n", done.stderr)
    assert "time limit of 1 s" in done.stderr


@pytest.mark.soak
def test_the_time_limit_can_show_stacks(local):
    need_program("gdb")
    done = local.run("--timeout", 1, "--get-stack-traces", "sleep", 600, status=124)
    assert re.search(r"the stack of rank 0 .*#0 .*nanosleep", done.stderr, re.DOTALL)


def test_the_report_has_the_verdict_and_every_rank(site):
    script = """
ballast = b"x" * (50_000_000 if rank == 0 else 0)
announce("rank")
await_file("go")
sys.exit("broken") if rank == 1 else None
"""
    with site.start("--report", "report.json", "-print-all-exitcodes", "-n", 3, *python(script)) as job:
        site.announced("rank", 3)
        site.touch("go")
        assert "rank 1: 1" in job.finish(status=1).stderr
    report = json.loads((site.folder / "report.json").read_text())
    failure, ranks = report["failure"], report["ranks"]
    assert (report["status"], failure["cause"], failure["rank"]) == (1, "exit", 1)
    assert (failure["host"], failure["last_lines"]) == (ranks[1]["host"], ["broken"])
    assert [(rank["rank"], rank["status"]) for rank in ranks] == [(0, 0), (1, 1), (2, 0)]
    assert ranks[0]["peak_memory_kib"] > 48_000 > ranks[2]["peak_memory_kib"]
    assert 0 < ranks[0]["seconds"] <= report["seconds"]


def test_a_report_that_cannot_be_written_stops_the_job_before_it_starts(local):
    done = local.run("--report", "/no/where/report", "echo", "ran", status=1)
    assert done.stdout == "" and "/no/where/report" in done.stderr


def test_survivors_can_be_kept_and_are_told_who_died(site):
    script = """
signal.signal(signal.SIGUSR1, lambda *_: announce("told"))
pmi_init()
pmi("barrier_in")
if rank == 1:
    os.kill(os.getpid(), signal.SIGKILL)
await_file("go")
write(pmi("get key=PMI_dead_processes"))
pmi("finalize")
"""
    with site.start("-disable-auto-cleanup", "-n", 3, *python(script)) as job:
        site.announced("told", 2)
        site.touch("go")
        assert job.finish(status=128 + signal.SIGKILL).stdout.count("value=1") == 2
