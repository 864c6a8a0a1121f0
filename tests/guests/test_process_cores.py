"""The cores that the guests' kernels wrote, held against what the program printed and against gdb."""
import re
import subprocess
from collections import defaultdict

import pytest

from process_support import DEATHS, assert_same_stack, build, column, gdb, gdb_stacks, own_frames, tool
from support import COMPLETE, PARTIAL, guest, result, rows

NAMES = ["x86_64-5.10", "x86_64-6.1", "x86_64-6.12", "x86_64-new", "arm64-6.1", "arm64-6.12-16k", "arm64-new",
         "mipsel-6.1", "mips64el-6.1", "mips-6.1-btf"]


@pytest.fixture(params=NAMES)
def folder(request):
    return guest(request.param) / "process"


def opened(folder):
    return folder / "core", "--sysroot", folder / "sysroot"


def printed(folder, key):
    lines = (folder / "printed").read_text().splitlines()
    return [line.split(" ", 1)[1] for line in lines if line.startswith(key + " ")]


def pairs(folder, key):
    return dict(line.split(" ", 1) for line in printed(folder, key))


def test_report(folder):
    report = result(*opened(folder))
    sections = {name: section["rows"] for name, section in report["sections"].items()}
    (signal,), threads = sections["signal"], pairs(folder, "thread")
    assert (report["kind"], report["title"]) == ("signal", "SIGSEGV in ledger_post")
    assert [str(signal["number"])] == printed(folder, "signal")
    assert [signal["address"]] == printed(folder, "fault_address")
    assert signal["pid"] == sections["bt"][0]["pid"] == int(threads["worker"])
    assert sorted(column(sections["ps"], "pid")) == sorted(map(int, threads.values()))
    assert [str(sections["sys"][0]["pid"])] == printed(folder, "pid")
    assert column(sections["bt"][0]["frames"], "function")[:3] == printed(folder, "stack")[0].split()[1:]
    assert {"crasher", "libledger.so", "libc.so.6", "vdso"} <= set(column(sections["mod"], "name"))


def test_globals_of_the_program_and_its_library(folder):
    for name, address in pairs(folder, "address").items():
        assert rows(*opened(folder), "sym", name)[0]["address"] == address
    for expression, text in pairs(folder, "value").items():
        cast = "(int)" if expression == "settings.mood" else ""
        assert str(rows(*opened(folder), "print", cast + expression)[0]["value"]) == text
    assert rows(*opened(folder), "print entries->next->amount")[0]["value"] == -700


def test_mappings(folder):
    ours = {int(row["start"], 16): (int(row["end"], 16), row["perms"], row["path"])
            for row in rows(folder / "core", "vm")}
    for line in map(str.split, printed(folder, "map")):
        start, end = (int(number, 16) for number in line[0].split("-"))
        path = line[5] if line[5:] and line[5] not in ("[heap]", "[vvar]", "[vvar_vclock]") else None
        assert ours[start] == (end, line[1][:3], path)


def test_stacks_and_registers_are_gdbs(folder):
    sysroot = folder / "sysroot"
    theirs = gdb_stacks(sysroot / "bin/crasher", folder / "core", sysroot, "gdb-multiarch")
    threads = rows(*opened(folder), "bt --all")
    assert sorted(column(threads, "pid")) == sorted(theirs)
    for thread in threads:
        assert_same_stack(thread["frames"], theirs[thread["pid"]], ["ledger_post", "settle", "work", "idle", "main"])
    ours = rows(*opened(folder), "regs")[:15]
    output = gdb(f"file {sysroot}/bin/crasher", f"core-file {folder}/core", *(f"p/x ${row['name']}" for row in ours),
                 program="gdb-multiarch")
    assert column(ours, "value") == re.findall(r"^\$\d+ = (\S+)", output, re.M)


def test_without_the_files_the_signal_is_still_told(folder):
    report = result(folder / "core", "--sysroot", folder, status=PARTIAL)
    assert report["title"].startswith("SIGSEGV in libledger.so+0x")


MACHINES = {
    "arm64-6.1": ("aarch64-linux-gnu", "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on", "ttyAMA0"),
    "mipsel-6.1": ("mipsel-linux-gnu", "qemu-system-mipsel -M malta -cpu 24Kf", "ttyS0"),
    "mips64el-6.1": ("mips64el-linux-gnuabi64", "qemu-system-mips64el -M malta -cpu 5KEc", "ttyS0"),
}


def cores_from_guest(name, root):
    """Boots the guest's kernel with nothing but victim.c, and gives the core of each of its deaths."""
    prefix, qemu, console = MACHINES[name]
    signing = ["-mbranch-protection=pac-ret"] if "arm64" in name else []
    build(root / "victim", "victim.c", "-static", *signing, compiler=f"{prefix}-gcc")
    build(root / "init", "core-printer.c", "-static", compiler=f"{prefix}-gcc")
    subprocess.run([tool("cpio"), "-o", "-H", "newc", "-O", "initrd"], input=b"init\nvictim\n", cwd=root, check=True)
    tool(qemu.split()[0])
    cores = defaultdict(bytearray)
    with subprocess.Popen(["timeout", "200", *qemu.split(), "-accel", "tcg", "-m", "256", "-nodefaults", "-nic", "none",
                           "-display", "none", "-serial", "stdio", "-kernel", guest(name) / "vmlinuz",
                           "-initrd", "initrd",
                           "-append", f"console={console} loglevel=0 -- {' '.join(DEATHS)}"],
                          cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as machine:
        for line in machine.stdout:
            if line.startswith(b"all cores printed"):
                machine.terminate()
            elif line.startswith(b"core "):
                _, way, offset, contents = line.decode().split()
                cores[way] += bytes(int(offset) - len(cores[way])) + bytes.fromhex(contents)
    return cores


@pytest.mark.parametrize("name", MACHINES)
def test_signal_frames_and_bad_calls(name, tmp_path):
    cores = cores_from_guest(name, tmp_path)
    bare = tmp_path / "bare"  # on MIPS, this takes away the unwinding information too
    subprocess.run([f"{MACHINES[name][0]}-strip", "--strip-debug", "-o", bare, tmp_path / "victim"], check=True)
    for way, (title, own) in DEATHS.items():
        (tmp_path / way).write_bytes(cores[way])
        report = result(tmp_path / way, "--sysroot", tmp_path)
        assert report["title"] == title
        frames = report["sections"]["bt"]["rows"][0]["frames"]
        assert own_frames(frames, own) == own
        beyond_us = way == "large-frame" and "mips" in name
        (thread,) = rows(tmp_path / way, "--elf", bare, "bt", status=PARTIAL if beyond_us else COMPLETE)
        assert column(thread["frames"], "address") == column(frames, "address")[:2 if beyond_us else None]
