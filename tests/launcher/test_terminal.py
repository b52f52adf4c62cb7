"""Jobs at a terminal, under a shell with job control."""

import contextlib
import fcntl
import os
import select
import shlex
import termios

import pytest

from harness import job
from harness.site import python, sh, state


class Terminal:
    def __init__(self, site, keyboard):
        self.site = site
        self.keyboard = keyboard
        self.screen = b""

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def run(self, *arguments, then=""):
        words = [self.site.mpi.mpiexec, *self.site.options, *arguments]
        self.site.script("job", f"#!/bin/sh\nexec {shlex.join(map(str, words))}\n")
        self.type(f"./job {then}\n")

    def expect(self, text):
        while text.encode() not in self.screen:
            assert select.select([self.keyboard], [], [], 60)[0], f"no {text!r} in {self.screen!r}"
            self.screen += os.read(self.keyboard, 4096)
        before, _, self.screen = self.screen.partition(text.encode())
        return before.decode()


@pytest.fixture
def terminal(site):
    def take_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, line = os.openpty()
    options = {"stdin": line, "stdout": line, "stderr": line, "preexec_fn": take_terminal}
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, keyboard)
        stack.callback(os.close, line)
        env = site.env | {"PS1": "ready> ", "OBELIA_GRACE_SECONDS": 600}
        stack.enter_context(job.start("sh", "-i", on=site.cluster, cwd=site.folder, env=env, **options))
        yield Terminal(site, keyboard)


def test_a_rank_reads_what_is_typed(terminal):
    terminal.run("-n", 2, *sh('[ $rank = 1 ] || { printf "name? "; read -r name; echo "hello $name"; }'))
    terminal.expect("name? ")
    terminal.type("polyp\n")
    terminal.expect("hello polyp")


def test_ctrl_c_reaches_each_rank_once_and_its_output_arrives(terminal):
    script = """
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
announce("rank")
while not got: time.sleep(0.01)
time.sleep(0.3)
print("interrupts:", len(got))
"""
    terminal.run("-n", 2, *python(script))
    terminal.site.announced("rank", 2)
    terminal.type("\x03")
    assert terminal.expect("ended by SIGINT").count("interrupts: 1") == 2


def test_ctrl_z_stops_the_ranks_and_fg_resumes_them(terminal):
    terminal.run("-n", 2, *python('announce("rank"); await_file("go"); print("went", "on")'))
    ranks = terminal.site.announced("rank", 2)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert job.wait_until(lambda: all(state(pid) == "T" for pid in ranks))
    terminal.site.touch("go")
    terminal.type("fg\n")
    terminal.expect("went on")


def test_a_background_job_leaves_the_terminal_to_the_shell_until_it_is_brought_forward(terminal):
    terminal.run(*python('announce("rank"); print("read", input().upper())'), then="&")
    terminal.site.announced("rank", 1)
    terminal.type("jobs; echo $((6 * 7)).\n")
    assert "Running" in terminal.expect("42.")
    terminal.type("fg\n")
    terminal.expect("./job")
    terminal.type("typed\n")
    terminal.expect("read TYPED")


@pytest.mark.parametrize("site", ["local"], indirect=True)
def test_a_rank_that_is_stopped_for_opening_the_terminal_is_named(terminal):
    terminal.run("-n", 2, *sh("[ $rank = 0 ] || read -r password < /dev/tty"))
    terminal.expect("rank 1 is stopped: it used the terminal")
    terminal.type("\x03")
    terminal.expect("ended by SIGINT")


def test_a_slow_start_shows_which_hosts_it_waits_for(terminal):
    if terminal.site.cluster is None:
        terminal.run("-launcher", "manual", "-iface", "lo", "-hosts", "n1,n2", "-n", 2, "true")
    else:
        slow = terminal.site.script("slow-ssh", '#!/bin/sh\n[ "$2" = n1 ] || exec sleep 600\nexec ssh "$@"\n')
        terminal.run("-launcher-exec", slow, "-n", 2, "true")
    terminal.expect("of 2 hosts are up; waiting for")
    terminal.expect("n2\r\n")
    terminal.type("\x03")
    terminal.expect("ended by SIGINT")
