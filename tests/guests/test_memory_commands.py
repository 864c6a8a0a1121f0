"""print, type, read, dis and search on real kernels, against what they said, objdump and pahole."""
import re
import shutil
import subprocess

import pytest

from support import FAILED, PARTIAL, guest, result, rows, run, truth

KERNELS = ["x86_64-5.10", "x86_64-6.1", "x86_64-6.12", "x86_64-new", "arm64-6.12-16k", "arm64-new"]


def value(dump, expression):
    return rows(dump, f"print {expression}")[0]["value"]


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def address_of(folder, name):
    return int(re.search(rf"^(\w+) . {name}$", truth(folder, "kallsyms"), re.M)[1], 16)


@pytest.mark.parametrize("kernel", KERNELS)
def test_globals_hold_what_the_kernel_said(kernel):
    folder = guest(kernel)
    dump = folder / "qemu.elf"
    assert value(dump, "linux_banner").split()[:3] == truth(folder, "version").split()[:3]
    assert value(dump, "((struct net) init_net).loopback_dev->name") == "lo"
    assert value(dump, "init_net.loopback_dev->mtu") == 65536
    assert value(dump, "system_state") == "SYSTEM_RUNNING"
    assert value(dump, "per_cpu(runqueues, 1).cpu") == 1
    assert value(dump, 'container_of(init_task.tasks.next, struct task_struct, tasks)->pid') == 1
    assert "per_cpu(runqueues, 0)" in run(dump, "print runqueues.nr_running", status=FAILED).stderr
    assert "no CPU 64" in run(dump, "print per_cpu(runqueues, 64)", status=FAILED).stderr


@pytest.mark.parametrize("kernel", KERNELS)
def test_plain_char_is_the_kernels(kernel):
    signed = kernel in ("x86_64-5.10", "x86_64-6.1")  # since 6.2 the kernel is built with -funsigned-char
    assert value(guest(kernel) / "qemu.elf", "(char)255") == (-1 if signed else 255)
    assert value(guest(kernel) / "qemu.elf", "(s8)255") == -1


def test_a_modules_types_and_variables():
    dump = guest("x86_64-6.1") / "vmcore.zstd"
    mounts = rows(dump, 'mounts | where fstype == "xfs" | print ((struct xfs_mount *)mnt.mnt_sb->s_fs_info)->m_sb')
    assert {row["value"]["sb_magicnum"] for row in mounts} == {int.from_bytes(b"XFSB", "big")}
    assert rows(dump, "print ((struct file_system_type) xfs_fs_type).name")[0]["string"] == "xfs"


def test_a_name_that_several_statics_have_is_refused():
    folder = guest("x86_64-6.1")
    assert len(re.findall(r" [dbr] formats$", truth(folder, "kallsyms"), re.M)) > 1
    assert len(re.findall(r" d __this_module\t", truth(folder, "kallsyms"))) > 1
    for name in ("formats", "__this_module"):
        assert "several symbols" in run(folder / "vmcore.zstd", f"print &{name}", status=FAILED).stderr


@pytest.mark.parametrize("name", ["task_struct", "sk_buff", "net_device", "inode"])
def test_layouts_are_paholes(name):
    folder = guest("x86_64-6.1")
    listing = tool("pahole", "-F", "btf", "-C", name, folder / "truth/vmlinux.btf")
    ours = rows(folder / "vmcore.zstd", f"type {name}")
    members = {row["name"]: (row["offset"], row["size"]) for row in ours if row["kind"] == "member"}
    theirs = re.findall(r"(\w+)(?:\[\d*\])*(?: __attribute__\S*)?; +/\* +(\d+) +(\d+) \*/", listing)
    outer = {member for member in re.findall(r"^\t\S.* \*?(\w+)(?:\[\d*\])*;", listing, re.M)}
    expected = {member: (int(offset), int(size)) for member, offset, size in theirs if member in outer}
    assert len(expected) > 10 and expected.items() <= members.items()
    assert ours[0]["size"] == int(re.findall(r"/\* size: (\d+)", listing)[-1])
    holes = re.findall(r"^\t/\* XXX (\d+) (bit|byte)s? hole", listing, re.M)
    assert sum(row["bit_size"] or 8 * row["size"] for row in ours if row["kind"] == "hole" and row["depth"] == 1) == \
        sum(int(count) * (8 if unit == "byte" else 1) for count, unit in holes)


@pytest.mark.parametrize("kernel, dump, objdump", [("x86_64-6.1", "vmcore.zstd", "x86_64-linux-gnu-objdump"),
                                                   ("mips-6.1-kdump", "vmcore.elf", "mips-linux-gnu-objdump")])
def test_calls_are_where_objdump_has_them(kernel, dump, objdump):
    folder = guest(kernel)
    if not (folder / "vmlinux").exists():
        pytest.skip("the lab has no vmlinux for this kernel")
    ours = rows(folder / dump, "dis vfs_open")
    start = int(re.search(r"^(\w+) T vfs_open$", tool("nm", "-g", folder / "vmlinux"), re.M)[1], 16)
    size = int(ours[-1]["address"], 16) - int(ours[0]["address"], 16) + 1
    listing = tool(objdump, "-d", "--no-show-raw-insn", f"--start-address={start}", f"--stop-address={start + size}",
                   folder / "vmlinux")
    theirs = {int(address, 16) - start: name
              for address, name in re.findall(r"^ *(\w+):\t(?:call|jmp|jal|j)\s+\w+ <([a-z]\w+)>", listing, re.M)
              if name != "ftrace_caller"}  # which the kernel patches out as it boots
    found = {int(row["address"], 16) - int(ours[0]["address"], 16): row["symbol"] for row in ours}
    assert "do_dentry_open" in theirs.values() and theirs.items() <= found.items()


def test_arm64_calls_are_named():
    folder = guest("arm64-new")
    calls = {row["symbol"]: row["target"] for row in rows(folder / "qemu.elf", "dis vfs_open") if row["target"]}
    assert int(calls["do_dentry_open"], 16) == address_of(folder, "do_dentry_open")


@pytest.mark.parametrize("kernel, file", [("x86_64-6.1", "vmcore.zstd"), ("x86_64-6.1", "vmcore.elf"),
                                          ("arm64-6.12-16k", "qemu.flat")])
def test_search_finds_what_is_known_to_be_there(kernel, file):
    dump = guest(kernel) / file
    found = rows(dump, "search init_task")
    places = {row["address"] for row in found}
    assert value(dump, "&init_task.group_leader") in places
    assert value(dump, "&container_of(init_task.tasks.next, task_struct, tasks)->real_parent") in places
    assert {row["value"] for row in rows(dump, "search init_task | head 50 | read $ 1")} == {found[0]["value"]}
    assert "linux_banner" in [row["symbol"] for row in rows(dump, 'search "Linux version "')]


def test_search_counts_as_a_plain_scan_of_the_file_does():
    folder = guest("mips-6.1-btf")
    memory = (folder / "ram.raw").read_bytes()
    found = rows("--raw", "mips", folder / "ram.raw", 'search "swapper"')
    assert [int(row["physical"], 16) for row in found] == [match.start() for match in re.finditer(b"swapper", memory)]


def test_search_says_what_a_cut_dump_has_lost(tmp_path):
    whole = (guest("x86_64-6.1") / "vmcore.zstd").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:len(whole) // 2])
    assert result(tmp_path / "cut", "search 0x1234567812345678", status=PARTIAL)["faults"][0]["kind"] == "truncated"
