"""--pid, on processes that the tests start."""
import subprocess
import time
from pathlib import Path

import pytest

from process_support import build, column, gdb, own_frames
from support import FAILED, USAGE, result, rows, run


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    return build(tmp_path_factory.mktemp("live") / "victim", "victim.c")


@pytest.fixture
def start():
    started = []

    def start(program, way):
        started.append(subprocess.Popen([program, way], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        assert started[-1].stdout.readline() == b"ready\n"
        while "State:\tS" not in status(started[-1].pid):
            time.sleep(0.01)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def status(pid):
    return Path(f"/proc/{pid}/status").read_text()


def count_up(process):
    process.stdin.write(b"x")
    return int(process.stdout.readline())


def test_memory_is_read_without_waking_the_process(victim, start):
    process = start(victim, "wait")
    switches = [line for line in status(process.pid).splitlines() if "ctxt_switches" in line]
    assert rows("--pid", process.pid, "print setting")[0]["value"] == 42
    assert switches == [line for line in status(process.pid).splitlines() if "ctxt_switches" in line]
    assert count_up(process) == rows("--pid", process.pid, "print setting")[0]["value"] == 43


def test_threads_and_stacks_and_the_process_goes_on(victim, start):
    process = start(victim, "threads")
    threads = rows("--pid", process.pid, "ps")
    assert [(row["comm"], row["state"], row["tgid"]) for row in threads] == [
        ("victim", "S", process.pid), ("spin) ner", "R", process.pid)]
    waiting, spinning = rows("--pid", process.pid, "bt --all")
    own = ["wait_for_input", "wait_with_thread", "main"]
    assert own_frames(waiting["frames"], own) == own
    assert spinning["frames"][0]["function"] == "spin"
    assert column(rows("--pid", process.pid, "ps | bt"), "pid") == column(threads, "pid")
    assert "TracerPid:\t0" in status(process.pid) and count_up(process) == 43


def test_mappings_are_those_of_proc(victim, start):
    process = start(victim, "wait")
    lines = [line.split() for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()]
    assert [(int(row["start"], 16), int(row["end"], 16), row["perms"], row["path"]) for row in
            rows("--pid", process.pid, "vm")] == [
        (*(int(end, 16) for end in line[0].split("-")), line[1], " ".join(line[5:]) or None) for line in lines]


def test_deleted_program_is_still_read(tmp_path, start):
    process = start(build(tmp_path / "victim", "victim.c"), "wait")
    (tmp_path / "victim").unlink()
    assert rows("--pid", process.pid, "print motto")[0]["value"] == "text that no core holds"


def test_healthy_process_and_its_core_are_no_crash(victim, start, tmp_path):
    process = start(victim, "wait")
    live = result("--pid", process.pid)
    gdb(f"attach {process.pid}", f"gcore {tmp_path}/core", "detach")
    taken = result(tmp_path / "core")
    assert live["kind"] == taken["kind"] == "none"
    assert live["sections"]["bt"]["rows"] == taken["sections"]["bt"]["rows"]
    assert live["sections"]["sys"]["rows"][0]["cmdline"] == f"{victim} wait"


def test_process_that_has_ended(victim, start):
    process = start(victim, "wait")
    process.kill()
    while "State:\tZ" not in status(process.pid):
        time.sleep(0.01)
    assert "has ended" in run("--pid", process.pid, status=FAILED).stderr
    assert "there is no process" in run("--pid", 2**31 - 1, status=FAILED).stderr


@pytest.mark.parametrize("words", [["--pid"], ["--pid", "x"], ["--pid", "0"], ["--pid", "99999999999"],
                                   ["dump", "--pid", "2147483647"]])
def test_wrong_usage(words):
    assert "--pid" in run(*words, status=USAGE).stderr
