"""Disks, network devices, sockets, BPF and the configuration, against each guest's /proc."""
import ipaddress
import re

import pytest

from kernels import Kernel
from support import FAILED, run

TCP_STATES = {"01": "ESTABLISHED", "07": "CLOSE", "0A": "LISTEN"}


def test_disks(kernel):
    sizes = {words[3]: int(words[2]) for words in map(str.split, kernel.truth("partitions").splitlines()[2:])}
    expected = [(words[2], f"{words[0]}:{words[1]}", sizes[words[2]], int(words[3]), 0)
                for words in map(str.split, kernel.truth("diskstats").splitlines()) if re.fullmatch("vd.", words[2])]
    assert expected == [(row["name"], row["device"], row["size_kib"], row["reads"], row["in_flight"])
                        for row in kernel.rows("disks") if row["name"].startswith("vd")]


def test_a_request_that_never_ends():
    kernel = Kernel("crash-stuck-io-x86_64-6.1", "vmcore.zstd")
    name = kernel.facts("planted")["disk"]
    (disk,) = [row for row in kernel.rows("disks") if row["in_flight"]]
    (request,) = kernel.rows("requests")
    assert (disk["name"], disk["in_flight"], disk["oldest"]) == (name, 1, request["age"])
    assert (request["disk"], request["operation"], request["state"]) == (name, "write", "issued")
    (blocked,) = re.findall(r"blocked for more than (\d+) seconds", (kernel.folder / "console.log").read_text())
    assert int(blocked) <= request["age"] < int(blocked) + 5


@pytest.mark.parametrize("folder", ["", "namespace/"])
def test_network_devices(kernel, folder):
    pid = kernel.facts("holder")["namespace_pid"] if folder else 1
    expected = {}
    for name, mtu, rest in re.findall(r"(?m)^\d+: (\w+).* mtu (\d+).*\n((?: .*\n)*)", kernel.truth(folder + "ip-addr")):
        expected[name] = (int(mtu), re.search(r"link/\S+ (\S+)", rest)[1], re.findall(r"inet6? (\S+)", rest))
    devices = kernel.rows(f"net --pid {pid}")
    assert {row["name"]: (row["mtu"], row["mac"], row["addresses"]) for row in devices} == expected
    assert f"net:[{devices[0]['namespace']}]" in kernel.truth("namespaces")
    assert all(row in kernel.rows("net") for row in devices)
    counters = {line.split(":")[0].strip(): line.split(":")[1].split()
                for line in kernel.truth(folder + "dev").splitlines()[2:]}
    for row in devices:
        assert [row["rx_bytes"], row["rx_packets"], row["tx_bytes"], row["tx_packets"]] == \
            [int(counters[row["name"]][column]) for column in (0, 1, 8, 9)]


def endpoint(text, byte_order):
    address, port = text.split(":")
    packed = b"".join(int(address[i:i + 8], 16).to_bytes(4, byte_order) for i in range(0, len(address), 8))
    form = "{}:{}" if len(packed) == 4 else "[{}]:{}"
    return form.format(ipaddress.ip_address(packed), int(port, 16)) if int(port, 16) else None


def test_sockets(kernel):
    byte_order = "big" if kernel.name.startswith("mips-") else "little"
    sockets = {row["inode"]: row for row in kernel.rows("sockets --pid 1")}
    for protocol in filter(kernel.has_truth, ("tcp", "tcp6", "udp", "udp6")):
        for words in map(str.split, kernel.truth(protocol).splitlines()[1:]):
            row = sockets.pop(int(words[9]))
            assert (row["protocol"], row["state"], row["local"], row["remote"]) == \
                (protocol, TCP_STATES[words[3]], endpoint(words[1], byte_order), endpoint(words[2], byte_order))
            assert f"{row['send_queue']:08X}:{row['recv_queue']:08X}" == words[4]
    expected = {int(words[6]): (words[7:] or [None])[0]
                for words in map(str.split, kernel.truth("unix").splitlines()[1:])}
    assert len(expected) == 5
    assert {inode: row["local"] for inode, row in sockets.items()} == expected
    assert [row["recv_queue"] for row in sockets.values() if row["local"] == "@lab"] == [13]


def test_bpf(kernel):
    holder = kernel.facts("holder")
    found = {(row["kind"], row["name"]): row for row in kernel.rows("bpf")}
    program, table = found["program", holder["bpf_program_name"]], found["map", holder["bpf_map_name"]]
    assert (program["id"], program["type"]) == (int(holder["bpf_program_id"]), "socket_filter")
    assert (table["id"], table["type"]) == (int(holder["bpf_map_id"]), "hash")
    assert program["maps"] == [table["id"]]


def test_configuration(kernel):
    config = re.sub(r"(?m)^# (CONFIG_\w+) is not set$", r"\1=n", kernel.truth("config"))
    if "CONFIG_IKCONFIG=y" not in config:
        assert "not in this kernel" in run(*kernel.arguments, "config", status=FAILED).stderr
        return
    expected = re.findall(r"(?m)^(CONFIG_\w+)=(.*)$", config)
    assert [(row["name"], row["value"]) for row in kernel.rows("config")] == expected
    assert kernel.rows("config IKCONFIG") == [{"name": "CONFIG_IKCONFIG", "value": "y"}]
