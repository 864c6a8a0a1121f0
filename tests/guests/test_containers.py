"""Real files of each container: they must agree with each other, with the guest, and with other readers."""
import itertools
import os
import shutil
import subprocess

import pytest

from support import COMPLETE, FAILED, GUESTS, PARTIAL, PROGRAM, ROOT, guest, result, rows, run, truth, truth_blocks

COMMANDS = ["-c", "sys", "-c", "log", "-c", "mod", "-c", "mounts", "-c", "ps", "-c", "bt --all", "-c", "bt --running"]


def answers(*arguments):
    return run("--json", *arguments, *COMMANDS).stdout


def peer(folder, *command):
    """Runs one of Debian unstable's tools, which sees `folder` and the lab."""
    if not (GUESTS.parent / "peers").is_dir():
        pytest.skip("the lab has no peers: run tests/vm/peer true")
    return subprocess.run([ROOT / "tests/vm/peer", *command], cwd=folder, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Three parts of like size. By default makedumpfile puts all of a small machine into the first."""
    folder = tmp_path_factory.mktemp("parts")
    peer(folder, "makedumpfile", "-l", "-d", "31", "--splitblock-size", "1024", "--split",
         guest("x86_64-6.1") / "vmcore.zstd", "a", "b", "c")
    return [folder / name for name in "abc"]


def joined(first, *others):
    return [first, *(word for other in others for word in ("--part", other))]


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
])
def test_same_answers_as_the_plain_file(words):
    folder = guest("x86_64-6.1")
    arguments = [folder / word if word.startswith("vmcore") else word for word in words.split()]
    assert answers(*arguments) == answers(folder / "vmcore.zstd")


def test_compressed_whole(tmp_path):
    original = guest("x86_64-6.1") / "vmcore.elf"
    subprocess.run(["zstd", "-q", "-1", original, "-o", tmp_path / "vmcore.zst"], check=True)
    assert answers(tmp_path / "vmcore.zst") == answers(original)


def test_parts_in_any_order(parts):
    expected = answers(guest("x86_64-6.1") / "vmcore.zstd")
    for order in itertools.permutations(parts):
        assert answers(*joined(*order)) == expected
    assert answers(*joined(*parts), "--reader", "libkdumpfile") == expected


def test_missing_part(parts):
    (whole,) = rows(*joined(*parts), "dump")
    for missing in parts:
        (alone,) = rows(missing, "dump", status=PARTIAL)
        (rest,) = rows(*joined(*(part for part in parts if part != missing)), "dump", status=PARTIAL)
        assert 0 < alone["stored_bytes"] == rest["lost_bytes"] == whole["stored_bytes"] - rest["stored_bytes"]
        assert "--part" in rest["damage"] and ("physical 0x0-" in rest["damage"]) == (missing == parts[0])


def test_flattened_elf(tmp_path):
    original = guest("x86_64-6.1") / "vmcore.elf"
    (tmp_path / "flat").write_bytes(peer(tmp_path, "makedumpfile", "-F", "-E", "-d", "1", original))
    assert answers(tmp_path / "flat") == answers(original)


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
    run(folder / "vmcore.zstd", "slim", tmp_path / "slim")
    assert truth(folder, "version").split()[2] in peer(tmp_path, *command).decode()
