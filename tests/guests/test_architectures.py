"""Translation, registers and stacks on each architecture, against what each guest's kernel said."""
import re

import pytest

from kernels import DEBIAN_MIPS, Kernel
from support import FAILED, guest, result, rows, run, truth_blocks

# The architecture's name and the levels of its page tables, by dump.
MACHINES = {
    ("x86_64-6.1", "qemu.elf"): ("x86_64", "pgd pud pmd pte"),
    ("x86_64-6.12", "qemu.elf"): ("x86_64", "pgd p4d pud pmd pte"),
    ("arm64-6.1", "qemu.elf"): ("arm64", "pgd pud pmd pte"),
    ("arm64-6.12-16k", "vmcore.elf"): ("arm64", "pgd pud pmd pte"),
    ("arm64-6.12-16k", "qemu.flat"): ("arm64", "pgd pud pmd pte"),
    ("arm64-new", "vmcore.elf"): ("arm64", "pgd p4d pud pmd pte"),
    ("mips-6.1-kdump", "vmcore.elf"): ("mips", "pgd pte"),
    ("mips-6.1-btf", "ram.raw", "--raw", "mips"): ("mips", "pgd pte"),
    ("mipsel-6.1", "ram.raw", "--raw", "mipsel", *DEBIAN_MIPS): ("mipsel", "pgd pte"),
    ("mips64el-6.1", "ram.raw", "--raw", "mips64el", *DEBIAN_MIPS): ("mips64el", "pgd pmd pte"),
    ("mips64el-6.1", "ram.raw", "--btf", "vmlinux.btf", "--raw", "mips64el"): ("mips64el", "pgd pmd pte"),
}

on_every_machine = pytest.mark.parametrize("words", MACHINES, ids=lambda words: "/".join(words[:3]))


def describe(frame):
    return f"{frame['function']}+{frame['offset']:#x}/{frame['size']:#x}" if frame["function"] else frame["address"]


@on_every_machine
def test_a_users_page_is_where_pagemap_said(words):
    dump = Kernel(*words)
    holder = dump.facts("holder")
    (row,) = dump.rows(f"vtop --pid {holder['pid']} {int(holder['marked_virtual'], 16) + 5:#x}")
    assert int(row["physical"], 16) == int(holder["marked_physical"], 16) + 5
    assert (row["page_size"], row["contents"]) == (int(holder["page_size"]), "present")
    assert (dump.rows("sys")[0]["arch"], " ".join(level["level"] for level in row["levels"])) == MACHINES[words]

    (row,) = dump.rows(f"vtop --pid {holder['pid']} {holder['swapped_virtual']}")
    assert (row["mapped"], row["physical"]) == (False, None)
    assert int(row["levels"][-1]["entry"], 16) != 0


@on_every_machine
def test_the_kernels_code_is_where_iomem_said(words):
    dump = Kernel(*words)
    start, end = (int(number, 16) for number in re.search(r"(\w+)-(\w+) : Kernel code", dump.truth("iomem")).groups())
    (address,) = re.findall(r"(?m)^(\w+) T schedule$", dump.truth("kallsyms"))
    (row,) = dump.rows(f"vtop {address}")
    assert start < int(row["physical"], 16) < end


@on_every_machine
def test_a_slim_dump_gives_the_same_answers(words, tmp_path):
    dump = Kernel(*words)
    dump.rows(f"slim {tmp_path / 'slim'}")
    options = [word for i, word in enumerate(dump.arguments) if i and "--raw" not in dump.arguments[i - 1:i + 1]]
    for command in ("sys", "mod", "mounts", "log", "bt --all", "bt --running"):
        assert rows(tmp_path / "slim", *options, command) == dump.rows(command), command


def test_vtop_says_what_it_cannot_do():
    dump = guest("arm64-6.1") / "vmcore.zstd"
    holder = Kernel("arm64-6.1").facts("holder")
    assert rows(dump, f"vtop --pid {holder['pid']} {holder['marked_virtual']}")[0]["contents"] == "excluded"
    assert "--pid" in run(dump, "vtop", holder["marked_virtual"]).stderr
    assert "kernel thread" in run(dump, "vtop --pid 2 0x1000", status=FAILED).stderr


@pytest.mark.parametrize("name", ["arm64-6.1", "arm64-6.12-16k", "arm64-new"])
@pytest.mark.parametrize("file", ["vmcore.elf", "qemu.elf", "qemu.flat"])
def test_every_arm64_cpu_has_a_whole_stack(name, file):
    tasks = rows(guest(name) / file, "bt --running")
    assert [task["cpu"] for task in tasks] == [0, 1]
    for task in tasks:
        outermost = {"el0t_64_sync", "ret_from_fork"} if task["pid"] else {"__primary_switched", "__secondary_switched"}
        assert task["frames"][-1]["function"] in outermost


@pytest.mark.parametrize("cause", ["bug", "null-member", "null-call", "null-in-irq", "soft-lockup", "stack-overflow"])
def test_arm64_crashes_unwind_as_the_kernel_printed_them(cause):
    """The kernel follows only frame records, so it misses a caller that is in x30, which it prints as `lr`."""
    dump = guest(f"crash-{cause}-arm64-6.1") / "vmcore.zstd"
    log = "\n".join(row["text"] for row in rows(dump, "log"))
    trace = re.match(r"(\n .*)+", log[log.rindex("Call trace:") + len("Call trace:"):]).group()
    printed = [line.split()[0] for line in trace.strip("\n").split("\n")]
    pc, link = re.findall(r"(?m)^pc : (\S+).*\nlr : (\S+)", log)[-1]
    (task,) = result(dump, "bt")["rows"]
    (stopped,) = [i for i, frame in enumerate(task["frames"]) if frame["interrupted"] and describe(frame) == pc]
    unwound = [describe(frame) for frame in task["frames"]]
    assert unwound[stopped + 1] == link
    if cause != "soft-lockup":  # the others stopped in a function that had no record
        del unwound[stopped + 1]
    if unwound[0].startswith("__crash_kexec"):  # it went on from where it printed the stack
        unwound = unwound[2:]
    assert printed[-len(unwound):] == unwound


@pytest.mark.parametrize("name", ["graph-x86_64-5.10", "graph-x86_64-6.1", "graph-arm64-6.1"])
def test_return_addresses_that_the_graph_tracer_replaced(name):
    folder = guest(name)
    pid = int(Kernel(name, "vmcore.zstd").facts("planted")["hooked_pid"])
    expected = [line.split()[1] for line in truth_blocks(folder, "stacks")[pid]]
    (task,) = rows(folder / "vmcore.zstd", "bt", pid)
    assert len(expected) > 3
    assert [describe(frame) for frame in task["frames"]][-len(expected):] == expected
