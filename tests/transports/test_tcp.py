"""TCP on real networks: two hosts made of namespaces, joined by wires that can be cut."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from harness.job import wait_until
from harness.needs import need, need_program

HERE = Path(__file__).parent
VERBOSE = {"OBELIA_VERBOSE": "on"}
IMPATIENT = {"OBELIA_LINK_TIMEOUT": 4}


class Hosts:
    """Rank 0 runs on host 0 and rank 1 on host 1. Each wire passes through a bridge of its own."""

    def __init__(self, obelia):
        self.obelia = obelia
        self.prefix = f"wires-{uuid.uuid4().hex[:8]}-"
        self.ip = need_program("ip")

    def command(self, host, words):
        return f"{self.ip} -n {self.prefix}{host} {words}"

    def configure(self, host, *lines):
        subprocess.run(self.command(host, "-batch -").split(), input="\n".join(lines), text=True, check=True)

    def attach(self, host, name, address):
        port = f"{name}-{host}"
        veth = f"link add name {port} up master {name} type veth peer name {name} netns {self.prefix}{host}"
        self.configure("switch", veth)
        no_delay = "nodad" if ":" in address else ""
        self.configure(host, f"addr add {address} dev {name} {no_delay}", f"link set dev {name} up")

    def wire(self, name, *addresses):
        """Join the hosts that are given an address. With one, the wire leads nowhere."""
        self.configure("switch", f"link add name {name} up type bridge")
        for host, address in enumerate(addresses):
            if address:
                self.attach(host, name, address)
        is_up = self.command("switch", f"link show dev {name}").split()
        assert wait_until(lambda: b"state UP" in subprocess.check_output(is_up))

    def cut(self, *names):
        """A command that makes these wires drop everything, in silence."""
        return " && ".join(self.command("switch", f"link set dev {name}-1 nomaster") for name in names)

    def heal(self, name):
        return self.command("switch", f"link set dev {name}-1 master {name}")

    def sent(self, name):
        statistics = subprocess.check_output(self.command(0, f"-j -s link show dev {name}").split())
        return json.loads(statistics)[0]["stats64"]["tx"]["bytes"]

    def run(self, source, *arguments, flags=(), env=None, **options):
        enter = f'exec {self.ip} netns exec {self.prefix}$PMI_RANK "$0" "$@"'
        placement = ["-launcher", "fork", "-hosts", "a,b", "-n", 2, *flags, "sh", "-c", enter]
        env = {"OBELIA_TRANSPORTS": "tcp", **(env or {})}
        return self.obelia.run(*placement, self.obelia.compile(HERE / source), *arguments, env=env, **options)


@pytest.fixture
def hosts(obelia):
    need(os.geteuid() == 0, "root, to make namespaces")
    made = Hosts(obelia)
    with contextlib.ExitStack() as stack:
        for host in (0, 1, "switch"):
            subprocess.run([made.ip, "netns", "add", f"{made.prefix}{host}"], check=True)
            stack.callback(subprocess.run, [made.ip, "netns", "delete", f"{made.prefix}{host}"], check=True)
            made.configure(host, "link set dev lo up")
        yield made


@pytest.fixture
def two_wires(hosts):
    hosts.wire("red", "10.1.0.1/24", "10.1.0.2/24")
    hosts.wire("blue", "10.2.0.1/24", "10.2.0.2/24")
    return hosts


def test_two_wires_share_large_messages(two_wires):
    told = two_wires.run("stream.c", 20, "true", env=VERBOSE).stderr
    assert re.search(r"rank \d: to rank \d: tcp, 2 lane\(s\): 10.1.0.\d:\d+, 10.2.0.\d:\d+", told)
    assert min(two_wires.sent("red"), two_wires.sent("blue")) > 4 << 20


@pytest.mark.parametrize("wire, lane", [("red", 0), ("blue", 1)])
def test_a_cut_wire_loses_and_repeats_nothing(two_wires, wire, lane):
    told = two_wires.run("stream.c", 20, two_wires.cut(wire), env=IMPATIENT).stderr
    assert f"lost tcp lane {lane} to rank" in told


@pytest.mark.parametrize("wire, lane", [("red", 0), pytest.param("blue", 1, marks=pytest.mark.soak)])
def test_a_flush_survives_a_cut_wire_and_repeats_no_accumulate(two_wires, wire, lane):
    assert (
        f"lost tcp lane {lane} to rank"
        in two_wires.run("flushes.c", two_wires.cut(wire), env=IMPATIENT).stderr
    )


def test_a_flush_to_a_lost_peer_is_an_error(two_wires):
    result = two_wires.run(
        "flushes.c", two_wires.cut("red", "blue"), env={"OBELIA_LINK_TIMEOUT": 2}, status=None
    )
    assert result.returncode != 0
    assert re.search(r"MPI_Win_flush.*lost the connection to rank 1", result.stderr)


def test_a_wire_that_never_worked_is_left_out(two_wires):
    subprocess.run(two_wires.cut("red"), shell=True, check=True)
    two_wires.run("stream.c", 4, "true", env=IMPATIENT)


def test_with_every_wire_cut_the_job_ends_and_names_the_peer(two_wires):
    cut = two_wires.cut("red", "blue")
    result = two_wires.run("stream.c", 20, cut, env={"OBELIA_LINK_TIMEOUT": 2}, status=None)
    assert result.returncode != 0
    assert re.search(r"lost the connection to rank \d", result.stderr)


def test_a_cut_under_libfabric_ends_a_quiet_job_too(hosts):
    hosts.wire("red", "10.1.0.1/24", "10.1.0.2/24")
    env = {
        "OBELIA_TRANSPORTS": "fabric",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "red",
        "OBELIA_LINK_TIMEOUT": 3,
    }
    result = hosts.run("question.c", hosts.cut("red"), env=env, status=None)
    assert result.returncode != 0
    assert re.search(r"lost the connection to rank \d", result.stderr)


def test_a_short_outage_is_no_loss(hosts):
    hosts.wire("red", "10.1.0.1/24", "10.1.0.2/24")
    outage = f"{hosts.cut('red')} && (sleep 1.5 && {hosts.heal('red')} &)"
    assert hosts.run("stream.c", 20, outage).stderr == ""


def test_a_stopped_peer_is_no_loss(hosts):
    hosts.wire("red", "10.1.0.1/24", "10.1.0.2/24")
    # A small window fills, so the kernel has to probe it.
    small = "echo 4096 4096 4096 > /proc/sys/net/ipv4/tcp_rmem"
    subprocess.run([hosts.ip, "netns", "exec", f"{hosts.prefix}1", "sh", "-c", small], check=True)
    stop = f"peer=$({hosts.ip} netns pids {hosts.prefix}1); kill -STOP $peer; (sleep 3; kill -CONT $peer) &"
    assert hosts.run("stream.c", 2, stop, env={"OBELIA_LINK_TIMEOUT": 2}).stderr == ""


def test_an_address_that_every_host_has_does_not_mislead(hosts):
    hosts.wire("docker0", "172.17.0.1/16")
    hosts.wire("docker1", None, "172.17.0.1/16")
    hosts.wire("red", "192.168.0.1/24", "192.168.0.2/24")
    assert re.search(r"1 lane\(s\): 192.168.0.\d:\d+\n", hosts.run("exchange.c", env=VERBOSE).stderr)


def test_a_routed_peer_is_found_behind_a_network_that_only_seems_shared(hosts):
    hosts.wire("pods0", "10.244.0.1/16")
    hosts.wire("pods1", None, "10.244.0.2/16")
    hosts.wire("red", "10.1.0.1/24", "10.2.0.1/24")
    hosts.configure(0, "route add 10.2.0.0/24 dev red")
    hosts.configure(1, "route add 10.1.0.0/24 dev red")
    assert hosts.run("exchange.c").stderr == ""


def test_ipv6_alone_is_enough(hosts):
    hosts.wire("red", "fd00::1/64", "fd00::2/64")
    assert re.search(r"\[fd00::\d\]:\d+", hosts.run("exchange.c", env=VERBOSE).stderr)


def test_the_named_interface_and_port_range_are_used(two_wires):
    env = {**VERBOSE, "MPIEXEC_PORT_RANGE": "21000:21000"}
    told = two_wires.run("stream.c", 2, "true", flags=["-iface", "blue"], env=env).stderr
    assert re.search(r"1 lane\(s\): 10.2.0.\d:21000\n", told)
    assert two_wires.sent("red") < 10_000 < two_wires.sent("blue")


@pytest.mark.parametrize(
    "variable, value, message",
    [
        ("OBELIA_IFACE", "green", "no such interface is up and has an address; this host has lo, red, blue"),
        ("OBELIA_TRANSPORTS", "shm,tpc", "`tpc` is none of shm, tcp"),
        ("OBELIA_TRANSPORTS", "shm", "OBELIA_TRANSPORTS allows none"),
        ("OBELIA_LANES", "0", "OBELIA_LANES=0"),
    ],
)
def test_a_bad_setting_is_named(two_wires, variable, value, message):
    result = two_wires.run("exchange.c", env={variable: value}, status=None)
    assert result.returncode != 0
    assert message in result.stderr


STRANGER = """
import os, socket, sys, time
port, held = int(sys.argv[1]), []
while True:
    for length in (0, 1, 64, 100_000):
        try:
            held.append(socket.create_connection(("127.0.0.1", port)))
            held[-1].sendall(os.urandom(length))
        except OSError:
            pass
    del held[:-400]
    if len(held) > 100:
        open(sys.argv[2], "w").close()
    time.sleep(0.005)
"""


def test_garbage_and_silence_on_a_data_port_change_nothing(hosts, tmp_path):
    hosts.wire("red", "10.1.0.1/24", "10.1.0.2/24")
    has_called = tmp_path / "has-called"
    command = [
        hosts.ip,
        "netns",
        "exec",
        f"{hosts.prefix}1",
        sys.executable,
        "-c",
        STRANGER,
        "21000",
        has_called,
    ]
    with subprocess.Popen(command) as stranger:
        try:
            pause = f"until [ -e {has_called} ]; do sleep 0.05; done"
            result = hosts.run("stream.c", 40, pause, env={"MPIEXEC_PORT_RANGE": "21000:21000"})
        finally:
            stranger.kill()
    assert result.stderr == ""


def test_a_port_range_that_is_taken_is_named(obelia):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        env = {"MPIEXEC_PORT_RANGE": f"{port}:{port}", "OBELIA_TRANSPORTS": "tcp"}
        result = obelia.run("-n", 2, obelia.compile(HERE / "exchange.c"), env=env, status=None)
    assert result.returncode != 0
    assert "every port is in use" in result.stderr
