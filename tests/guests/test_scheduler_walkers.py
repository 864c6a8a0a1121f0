"""Tasks, run queues, timers, workqueues and interrupts, against each guest's /proc."""
import re
from collections import Counter

import pytest

from kernels import Kernel
from support import PARTIAL


def statuses(kernel):
    """The status files of the tasks that do nothing but sleep."""
    parsed = {tid: {key: value.split() for key, _, value in (line.partition(":") for line in lines)}
              for tid, lines in kernel.blocks("thread-status").items()}
    return {tid: status for tid, status in parsed.items()
            if status["Name"][0] in ("sleep", "holder", "reader", "poller", "waiter", "stopped")}


def test_memory_credentials_and_cgroups(kernel):
    found = {row["pid"]: row for row in kernel.rows("ps --memory --creds --cgroup --last-run")}
    cgroups, expected = kernel.blocks("thread-cgroups"), statuses(kernel)
    uptime = float(kernel.truth("uptime").split()[0])
    assert len(expected) > 10
    for tid, status in expected.items():
        row = found[tid]
        assert row["vsz_kib"] == int(status["VmSize"][0])
        # Some kernels show a counter without its per-CPU parts, which hold up to 32 pages each.
        assert row["rss_kib"] == pytest.approx(int(status["VmRSS"][0]), abs=0 if "6.1" in kernel.name[-3:] else 1024)
        assert [row["uid"], row["euid"], row["gid"], row["egid"]] == [*map(int, status["Uid"][:2] + status["Gid"][:2])]
        assert f"0::{row['cgroup']}" in cgroups[tid]
        assert 0 < row["since_run"] < uptime + 10
    assert found[2]["rss_kib"] is None


def test_tree(kernel):
    tree = kernel.rows("ps --tree")
    assert sorted(row["pid"] for row in tree) == sorted(row["pid"] for row in kernel.rows("ps"))
    path = []
    for row in tree:
        path[row["depth"]:] = [row["pid"]]
        assert ([0] + path)[-2] == (row["ppid"] if row["pid"] == row["tgid"] else row["tgid"])


@pytest.mark.parametrize("arguments", [("x86_64-6.1", "qemu.elf"), ("arm64-new",), ("mipsel-6.1",)])
def test_command_lines(arguments):
    kernel = Kernel(*arguments)
    expected = {pid: " ".join(lines) for pid, lines in kernel.blocks("cmdlines").items() if lines[:1] == ["sleep"]}
    assert len(expected) >= 10
    assert {row["pid"]: row["args"] for row in kernel.rows(f"ps --args {' '.join(map(str, expected))}")} == expected


def test_command_lines_that_the_filter_dropped_are_not_empty():
    assert Kernel("x86_64-6.1").rows("ps --args 1", status=PARTIAL)[0]["args"] is None


def test_stacks_are_merged(kernel):
    groups = kernel.rows("stacks")
    assert sum(group["count"] for group in groups) == len(kernel.rows("ps"))
    assert [group["count"] for group in groups] == sorted((group["count"] for group in groups), reverse=True)
    sleepers = {tid for tid, status in statuses(kernel).items() if status["Name"] == ["sleep"]}
    assert len({tuple(kernel.blocks("thread-stacks")[tid]) for tid in sleepers}) == 1
    assert sum(sleepers <= set(group["pids"]) for group in groups) == 1


def test_run_queues_hold_what_the_scheduler_counted(kernel):
    queued = Counter(row["cpu"] for row in kernel.rows("runq") if row["pid"])
    for cpu in (row["cpu"] for row in kernel.rows("cpus")):
        (counted,) = (row["value"] for row in kernel.rows(f"print per_cpu(runqueues, {cpu})"))
        # From 6.12 on, the count includes tasks that are asleep but not yet dequeued.
        fair = counted["cfs"]
        asleep = fair.get("h_nr_delayed", 0) + fair.get("h_nr_queued", 0) - fair.get("h_nr_runnable", 0)
        assert queued[cpu] == counted["nr_running"] - asleep


def test_timers(kernel):
    timers = kernel.rows("timers")
    listing = re.findall(r"#\d+: <\w+>, (\w+),.*\n # expires at \d+-(\d+) nsecs \[in (\d+)", kernel.truth("timer_list"))
    distant = {(function, int(expires)): int(due) for function, expires, due in listing if int(due) > 10**12}
    found = {(row["function"], row["expires"]): row["due_in"] for row in timers if row["unit"] == "ns"}
    assert len(distant) >= 10
    for timer, due in distant.items():
        assert found[timer] == pytest.approx(due, abs=30 * 10**9)
    wheel = [row for row in timers if row["unit"] == "jiffies"]
    assert "delayed_work_timer_fn" in {row["function"] for row in wheel}
    assert all(-10**4 < row["due_in"] < 10**9 for row in wheel)


def test_workqueues(kernel):
    queues = {row["name"]: row for row in kernel.rows("workqueues")}
    assert not queues["events"]["unbound"] and queues["events_unbound"]["unbound"]
    # A rescuer is a thread that /proc names after its workqueue.
    names = dict(re.findall(r"(?m)^(\d+) \((.*)\)", kernel.truth("threads")))
    rescued = {name: names[str(row["rescuer"])] for name, row in queues.items() if row["rescuer"]}
    assert len(rescued) > 8
    assert all(name[:5] in thread for name, thread in rescued.items())
    busy = [row for row in kernel.rows("work") if row["state"] != "inactive"]
    assert Counter(row["workqueue"] for row in busy) == +Counter({name: row["active"] for name, row in queues.items()})


def test_interrupts(kernel):
    found = {row["irq"]: row for row in kernel.rows("irqs")}
    lines = re.findall(r"(?m)^ *(\d+): +([\d ]+?) +([^\d ].*)$", kernel.truth("interrupts"))
    assert len(lines) > 4 and {int(irq) for irq, _, _ in lines} <= set(found)
    for irq, counts, rest in lines:
        row = found[int(irq)]
        assert rest.endswith(", ".join(row["names"]))
        assert row["count"] == sum(row["counts"])
        if sum(map(int, counts.split())) < 20 and not re.search("tty|uart|virtio", rest):
            assert row["counts"] == [int(count) for count in counts.split()]
