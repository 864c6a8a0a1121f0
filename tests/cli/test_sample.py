"""The commands on the bundled sample, against what its guest's kernel said."""
import re

from support import FAILED, FIXTURES, SAMPLE, result, rows, run, truth, truth_blocks


def test_report_names_the_crash_and_its_task():
    report = result(SAMPLE)
    assert (report["schema"], report["command"], report["status"], report["faults"]) == (1, "report", "complete", [])
    assert (report["kind"], report["arch"]) == ("sysrq", "x86_64")
    assert report["release"] == truth(FIXTURES, "version").split()[2]
    assert {"sys", "dump", "panic", "bt", "cpus", "log", "blocked", "taints", "mod"} <= set(report["sections"])
    (task,) = report["sections"]["bt"]["rows"]
    assert f"pid {task['pid']}" in truth(FIXTURES, "planted").splitlines()
    assert [frame["function"] for frame in task["frames"][:3]] == ["__crash_kexec", "panic", "sysrq_handle_crash"]
    assert not any(frame["guessed"] for frame in task["frames"])


def test_symbols_by_name_and_by_address():
    lines = [line.split() for line in truth(FIXTURES, "some-kallsyms").splitlines()]
    expected = {(int(words[0], 16), words[1], words[2], words[3][1:-1] if words[3:] else None) for words in lines}
    everything = {(int(row["address"], 16), row["type"], row["name"], row["module"])
                  for row in rows(SAMPLE, "sym --all")}
    assert len(expected) > 400 and expected <= everything
    functions = sorted(symbol for symbol in expected if symbol[1] in "tT")
    for address, _, name, module in (functions[7], functions[-1]):
        assert (hex(address), module) in [(row["address"], row["module"]) for row in rows(SAMPLE, "sym", name)]
        (row,) = rows(SAMPLE, "sym", hex(address + 1))
        assert (row["address"], row["offset"]) == (hex(address), 1)


def test_unknown_symbol_task_and_address_fail():
    assert "no symbol no_such_thing" in run(SAMPLE, "sym no_such_thing", status=FAILED).stderr
    assert "no symbol holds" in run(SAMPLE, "sym 0xffff888000001000", status=FAILED).stderr
    assert "no task with PID 99999" in run(SAMPLE, "bt 99999", status=FAILED).stderr


def test_modules_and_mounts():
    modules = [line.split() for line in truth(FIXTURES, "modules").splitlines()]
    assert [(row["name"], row["size"], row["address"]) for row in rows(SAMPLE, "mod")] == \
        [(words[0], int(words[1]), words[5]) for words in modules]
    assert [[row["source"], row["target"].replace(" ", "\\040"), row["fstype"]] for row in rows(SAMPLE, "mounts")] == \
        [line.split()[:3] for line in truth(FIXTURES, "mounts").splitlines()]


def test_sleepers_and_their_stacks():
    sleepers = [int(pid) for pid in re.findall(r"(?m)^(\d+) \(sleep\) S", truth(FIXTURES, "threads"))]
    tasks = {row["pid"]: row for row in rows(SAMPLE, "ps")}
    assert len(sleepers) >= 10
    assert {(tasks[pid]["comm"], tasks[pid]["state"]) for pid in sleepers} == {("sleep", "S")}
    (stack,) = rows(SAMPLE, "bt", sleepers[0])
    expected = [line.split()[1] for line in truth_blocks(FIXTURES, "thread-stacks")[sleepers[0]]]
    frames = [f"{frame['function']}+{frame['offset']:#x}/{frame['size']:#x}" for frame in stack["frames"]]
    assert frames[-len(expected):] == expected
    assert rows(SAMPLE, "bt", stack["task"]) == [stack]


def test_log_reads_as_dmesg_does():
    expected = [re.sub(r"^<\d+>", "", line).expandtabs().split() for line in truth(FIXTURES, "dmesg").splitlines()]
    assert [line.split() for line in run(SAMPLE, "dmesg").stdout.splitlines()][:len(expected)] == expected
