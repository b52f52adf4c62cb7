"""What a rank is given, and how many can be started."""

import contextlib
import os
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import job
from harness.site import python, sh


def limit_descriptors(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_arguments_environment_and_directory_arrive_as_they_are(site):
    arguments = [b"a b", b"", b"it's", b'"q"', b"$PWD", b"*", b"a\\b", b"a\nb", b"caf\xe9", b""]
    value = "one\ntwo=2; " + os.fsdecode(b"\xff") + "0123456789" * 10_000
    folder = site.folder / os.fsdecode(b"two  words \xfe")
    folder.mkdir()
    script = sh('printf "<%s>" "$@" "$PROBE" "$(pwd -P)" > seen.$rank')
    site.run("-n", 2, *script, "name", *arguments, env={"PROBE": value}, cwd=folder)
    expected = b"".join(b"<%s>" % word for word in [*arguments, os.fsencode(value), bytes(folder)])
    assert [path.read_bytes() for path in folder.glob("seen.*")] == [expected] * 2


def test_the_variables_of_an_outer_launcher_do_not_reach_the_ranks(site):
    outer = {"PMI_RANK": 9, "PMI_PORT": "outer:1", "PMIX_RANK": 9}
    seen = site.run("-n", 1, "env", env=outer).stdout.splitlines()
    assert [line for line in seen if line.split("=")[0] in outer] == ["PMI_RANK=0"]


def test_a_rank_inherits_only_its_pmi_socket_and_no_signal_settings(site):
    def spoil_signals():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD])

    status = site.run("-n", 1, "cat", "/proc/self/status", preexec_fn=spoil_signals).stdout
    # The C library keeps signals 32 and 33 to itself.
    assert [int(mask, 16) % 2**31 for mask in re.findall(r"Sig(?:Blk|Ign):\s+(\w+)", status)] == [0, 0]
    assert len(site.run("-n", 6, *sh("ls /proc/$$/fd")).stdout.split()) == 6 * 4


def test_a_local_rank_can_read_a_process_substitution(obelia):
    assert job.run("bash", "-c", '"$0" cat <(echo fed)', obelia.mpiexec).stdout == "fed\n"


def test_no_port_is_opened_and_no_file_is_made(site):
    scratch = site.folder / "scratch"
    scratch.mkdir()
    with site.start(
        "-n", 2, *python('announce("rank"); await_file("go")'), env={"TMPDIR": scratch}
    ) as running:
        site.announced("rank", 2)
        for pid in running.pids():
            tables = job.read_proc(pid, "net/tcp") + job.read_proc(pid, "net/tcp6")
            rows = [row.split() for row in tables.decode().splitlines()]
            listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
            for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
                with contextlib.suppress(FileNotFoundError):
                    assert os.readlink(descriptor) not in listening
        assert not list(scratch.iterdir())
        site.touch("go")
        running.finish()


@pytest.mark.parametrize("ranks", [400, pytest.param(2000, marks=pytest.mark.soak)])
def test_many_ranks_run_at_once_under_a_soft_limit_of_1024_descriptors(local, ranks):
    limit = limit_descriptors(1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    meet = "for command in init barrier_in finalize; do"
    meet += ' echo "cmd=$command pmi_version=1 pmi_subversion=1" >&$PMI_FD; read -r _ <&$PMI_FD; done'
    done = local.run("-n", ranks, *sh(f"{meet}; ulimit -n"), preexec_fn=limit)
    assert done.stdout == "1024\n" * ranks


def test_a_hard_limit_that_is_too_low_is_named(local):
    done = local.run("-n", 100, "sleep", 600, preexec_fn=limit_descriptors(64, 64), status=1)
    assert "(ulimit -Hn) is 64" in done.stderr


def test_50_jobs_run_at_once(local):
    with contextlib.ExitStack() as stack:
        script = sh("until [ -e go ]; do sleep 0.2; done; echo $rank")
        jobs = [stack.enter_context(local.start("-n", 2, *script)) for _ in range(50)]
        local.touch("go")
        assert [sorted(each.finish().stdout.split()) for each in jobs] == [["0", "1"]] * 50
