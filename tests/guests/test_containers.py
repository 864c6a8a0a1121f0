"""Real files of each container: they must agree with each other, with the guest, and with other readers."""
import os
import shutil
import subprocess

import pytest

from support import COMPLETE, FAILED, GUESTS, PARTIAL, PROGRAM, ROOT, guest, result, rows, run, truth, truth_blocks

COMMANDS = ["-c", "sys", "-c", "log", "-c", "mod", "-c", "mounts", "-c", "ps", "-c", "bt --all", "-c", "bt --running"]


def answers(*arguments):
    return run("--json", *arguments, *COMMANDS).stdout


def cut(source, copy, share):
    shutil.copyfile(source, copy)
    os.truncate(copy, int(source.stat().st_size * share))
    return copy


@pytest.mark.parametrize("words", [
    "vmcore.lzo.flat",
    "vmcore.elf",
    "vmcore.split1 --part vmcore.split2",
    "vmcore.split2 --part vmcore.split1",
    "vmcore.zstd --reader libkdumpfile",
    "vmcore.elf --reader libkdumpfile",
    "vmcore.split2 --part vmcore.split1 --reader libkdumpfile",
])
def test_same_answers_as_the_plain_file(words):
    folder = guest("x86_64-6.1")
    arguments = [folder / word if word.startswith("vmcore") else word for word in words.split()]
    assert answers(*arguments) == answers(folder / "vmcore.zstd")


def test_compressed_whole(tmp_path):
    original = guest("x86_64-6.1") / "vmcore.elf"
    subprocess.run(["zstd", "-q", "-1", original, "-o", tmp_path / "vmcore.zst"], check=True)
    assert answers(tmp_path / "vmcore.zst") == answers(original)


def test_missing_part():
    folder = guest("x86_64-6.1")
    (whole,) = rows(folder / "vmcore.split1", "--part", folder / "vmcore.split2", "dump")
    (first,), (second,) = (rows(folder / f"vmcore.split{part}", "dump", status=PARTIAL) for part in (1, 2))
    assert (first["stored_bytes"], first["lost_bytes"]) == (second["lost_bytes"], second["stored_bytes"])
    assert first["stored_bytes"] + second["stored_bytes"] == whole["stored_bytes"]
    assert "physical 0x0-" in second["damage"] and "--part" in first["damage"]


@pytest.mark.parametrize("name", ["vmcore.zstd", "vmcore.lzo.flat", "vmcore.elf", "qemu.flat"])
def test_cut_file(name, tmp_path):
    """Whatever can still be read is right, and whatever cannot is called lost."""
    source = guest("x86_64-6.1") / name
    (whole,) = rows(source, "dump")
    tasks, stored = rows(source, "ps"), []
    for share in (0.3, 0.7, 0.999):
        copy = cut(source, tmp_path / "cut", share)
        (row,) = rows(copy, "dump", status=PARTIAL)
        assert row["stored_bytes"] + row["lost_bytes"] == whole["stored_bytes"] and row["lost_bytes"]
        stored.append(row["stored_bytes"])
        listed = result(copy, "ps", status=(COMPLETE, PARTIAL, FAILED))
        assert {fault["kind"] for fault in listed["faults"]} <= {"truncated"}
        assert all(task in tasks for task in listed["rows"] if None not in task.values())
    assert 0 < stored[0] < stored[1] < stored[2]


@pytest.mark.parametrize("name", ["x86_64-6.1", "x86_64-6.12", "x86_64-new", "paging"])
def test_qemu_dumps(name):
    """Both were taken while the guest was paused. /proc leaves out the scheduler's own frames."""
    folder = guest(name)
    assert answers(folder / "qemu.elf") == answers(folder / "qemu.flat")
    found = {row["pid"]: [f"{frame['function']}+{frame['offset']:#x}" for frame in row["frames"]]
             for row in rows(folder / "qemu.elf", "bt --all")}
    printed = {pid: [line.split("] ")[1].split("/")[0] for line in lines]
               for pid, lines in truth_blocks(folder, "stacks").items() if lines}
    same = [pid for pid, frames in printed.items() if found.get(pid, [])[-len(frames):] == frames]
    assert len(same) >= 0.85 * len(printed) > 30

    for task in rows(folder / "qemu.elf", "bt --running"):
        functions = [frame["function"] for frame in task["frames"]]
        assert not any(frame["guessed"] for frame in task["frames"])
        assert task["pid"] or "do_idle" in functions


def run_unit_test(name, *arguments):
    program = PROGRAM.parent / "tests/unit" / name
    if not program.exists():
        pytest.skip(f"{program} is not built: run make check")
    subprocess.run([program, *arguments], check=True)


@pytest.mark.parametrize("name, file", [
    ("x86_64-6.1", "vmcore.zstd"),
    ("x86_64-6.1", "vmcore.elf"),
    ("x86_64-6.12", "vmcore.zstd"),
    ("x86_64-5.10", "vmcore.zstd"),
])
def test_pages_and_translations_against_libkdumpfile(name, file):
    run_unit_test("test_libkdumpfile", guest(name) / file)


@pytest.mark.parametrize("name, module", [("x86_64-6.1", ["xfs"]), ("x86_64-6.12", []), ("x86_64-6.12", ["xfs"])])
def test_types_against_bpftool(name, module):
    run_unit_test("test_bpftool", guest(name) / "vmcore.zstd", *module)


@pytest.mark.parametrize("command", [
    ["drgn", "-q", "--no-default-symbols", "-c", "slim", "-e", "print(prog['UTS_RELEASE'])"],
    ["crash", "--osrelease", "slim"],
], ids=["drgn", "crash"])
def test_peers_open_a_slim_file(command, tmp_path):
    folder = guest("x86_64-6.1")
    if not (GUESTS.parent / "peers").is_dir():
        pytest.skip("the lab has no peers: run tests/vm/peer true")
    run(folder / "vmcore.zstd", "slim", tmp_path / "slim")
    printed = subprocess.run([ROOT / "tests/vm/peer", *command], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert truth(folder, "version").split()[2] in printed.stdout
