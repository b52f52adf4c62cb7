"""Output arrives whole, exact and in time, and a slow reader slows the ranks."""

import os
import random
import re
import signal

from harness.job import read_proc, wait_until
from harness.site import python, sh


def test_lines_stay_whole_and_in_order_when_ranks_write_in_blocks(site):
    script = """
text = b"".join(b"%d %05d %s\\n" % (rank, line, b"x" * 191) for line in range(5000))
for start in range(0, len(text), 4096):
    os.write(1, text[start : start + 4096])
"""
    lines = site.run("-n", 4, *python(script)).stdout.splitlines()
    expected = [f"{rank} {line:05} {'x' * 191}" for rank in range(4) for line in range(5000)]
    assert sorted(lines, key=lambda line: line[0]) == expected


def test_binary_output_and_long_lines_are_exact(site):
    data = random.Random(1).randbytes(1_000_000) + b"x" * 6_000_000 + b"\r\n\0no newline"
    (site.folder / "data").write_bytes(data)
    assert site.run("-n", 2, *sh("[ $rank = 0 ] || cat data"), text=False).stdout == data


def test_output_before_a_crash_arrives_and_the_verdict_starts_a_line(site):
    script = "[ $rank = 0 ] || { seq 30000; printf last-out; printf last-err >&2; kill -SEGV $$; }"
    done = site.run("-n", 2, *sh(script), status=139)
    assert done.stdout == "".join(f"{line}\n" for line in range(1, 30001)) + "last-out"
    assert done.stderr.startswith("last-err\nmpiexec: rank 1")


def test_a_prompt_shows_while_its_rank_waits_and_keeps_its_one_label(site):
    script = 'if rank == 1: write(b"name? "); await_file("go"); write(b"thanks\\n")'
    with site.start("-l", "-n", 2, *python(script)) as job:
        assert os.read(job.process.stdout.fileno(), 100) == b"[1] name? "
        site.touch("go")
        assert job.finish().stdout == "thanks\n"


def test_every_line_gets_a_label_even_after_one_left_open(site):
    done = site.run("-prepend-pattern", "%g.%r: ", "-n", 2, *sh("printf 'a\\nb'; echo e >&2"))
    assert sorted(done.stdout.splitlines()) == ["0.0: a", "0.0: b", "0.1: a", "0.1: b"]
    assert sorted(done.stderr.splitlines()) == ["0.0: e", "0.1: e"]


def test_files_by_pattern_replace_old_ones_and_may_be_shared(site):
    (site.folder / "errors").write_text("of an earlier run\n")
    patterns = ["-outfile-pattern", "logs/out.%r", "-errfile-pattern", "errors"]
    done = site.run(*patterns, "-n", 3, *sh("echo out $rank; echo err $rank >&2"))
    assert done.stdout + done.stderr == ""
    assert [(site.folder / f"logs/out.{rank}").read_text() for rank in (0, 2)] == ["out 0\n", "out 2\n"]
    assert sorted((site.folder / "errors").read_text().splitlines()) == ["err 0", "err 1", "err 2"]


def test_two_names_of_one_file_lose_nothing_and_a_silent_rank_leaves_no_old_file(local):
    local.run("-outfile-pattern", "both", "-errfile-pattern", "./both", *sh("echo out; echo err >&2"))
    assert sorted((local.folder / "both").read_text().split()) == ["err", "out"]
    local.run("-outfile-pattern", "both", "true")
    assert (local.folder / "both").read_text() == ""


def test_more_files_than_are_kept_open_lose_nothing(local):
    local.run("-outfile-pattern", "out.%r", "-n", 300, *sh("echo one; sleep 0.5; echo two"))
    assert [path.read_text() for path in local.folder.glob("out.*")] == ["one\ntwo\n"] * 300


def test_one_rank_can_be_chosen_and_stderr_merged(site):
    options = ["-output-from", 1, "--merge-stderr-to-stdout"]
    done = site.run(*options, "-n", 3, *sh("echo out $rank; echo err $rank >&2"))
    assert (sorted(done.stdout.splitlines()), done.stderr) == (["err 1", "out 1"], "")


def test_a_stalled_reader_holds_the_ranks_back_and_then_gets_everything(site):
    script = 'announce("rank")\nfor _ in range(500): write((b"x" * 99 + b"\\n") * 1000)\nannounce("done")'
    with site.start("-n", 2, *python(script), text=False) as job:
        ranks = site.announced("rank", 2)
        assert not wait_until(lambda: list(site.folder.glob("done.*")), 1)
        for pid in job.pids() - set(ranks):
            assert int(re.search(rb"VmHWM:\s+(\d+)", read_proc(pid, "status"))[1]) < 40_000
        assert len(job.finish().stdout) == 100_000_000


def test_a_stalled_reader_does_not_keep_a_signal_from_ending_the_job(site):
    script = 'announce("rank")\nwhile True: write(b"line\\n" * 1000)'
    with site.start("-n", 2, *python(script), env={"OBELIA_GRACE_SECONDS": 0}) as job:
        site.announced("rank", 2)
        job.process.terminate()
        assert job.process.wait(60) == 128 + signal.SIGTERM
        job.finish(status=None)


def test_a_reader_that_leaves_ends_the_job_quietly(site):
    with site.start("-n", 2, "yes") as job:
        assert job.process.stdout.readline() == "y\n"
        job.process.stdout.close()
        assert job.finish(status=128 + signal.SIGPIPE).stderr == ""


def test_output_that_cannot_be_written_fails_the_job(site):
    with open("/dev/full", "w") as full:
        assert "No space left" in site.run("-n", 2, "echo", "result", stdout=full, status=1).stderr
    assert "/dev/null/out" in site.run("-outfile-pattern", "/dev/null/out", "sleep", 600, status=1).stderr
