"""Standard input reaches the ranks that are to read it, and no others."""

import hashlib
import random
from subprocess import PIPE

import pytest

from harness import job
from harness.site import sh


@pytest.mark.parametrize(("choice", "readers"), [(0, [0]), (1, [1]), ("all", [0, 1, 2]), ("none", [])])
def test_input_of_any_size_reaches_the_chosen_ranks_and_others_get_its_end(site, choice, readers):
    data = random.Random(2).randbytes(5_000_000)
    done = site.run("--stdin", choice, "-l", "-n", 3, "md5sum", input=data, text=False)
    sums = [hashlib.md5(data if rank in readers else b"").hexdigest() for rank in range(3)]
    assert sorted(done.stdout.decode().splitlines()) == [f"[{rank}] {sums[rank]}  -" for rank in range(3)]


def test_a_reader_that_leaves_does_not_hold_up_the_others(site):
    script = "[ $rank != 1 ] || exec wc -c"
    assert site.run("--stdin", "all", "-n", 3, *sh(script), input="x" * 2_000_000).stdout == "2000000\n"


def test_a_job_ends_though_its_input_has_not(site):
    with site.start("-n", 2, *sh('read -r line; echo "$rank:$line"'), stdin=PIPE) as running:
        running.process.stdin.write("hello\n")
        running.process.stdin.flush()
        assert running.process.wait(60) == 0
        assert sorted(running.finish().stdout.split()) == ["0:hello", "1:"]


def test_endless_input_that_nobody_reads_is_not_taken_in(site):
    with open("/dev/zero", "rb") as endless, open(site.folder / "sparse", "wb+") as sparse:
        site.run("-n", 2, "true", stdin=endless)
        sparse.truncate(10**9)
        site.run("-n", 2, "sleep", 0.3, stdin=sparse)
        assert sparse.tell() < 2_000_000


def test_a_shell_loop_keeps_its_input(obelia):
    loop = 'seq 3 | while read x; do "$0" -n 1 echo $x; done'
    assert job.run("sh", "-c", loop, obelia.mpiexec).stdout == "1\n2\n3\n"
