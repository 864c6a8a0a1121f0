"""Findings on hangs from console logs. These logs were written for the tests, in the kernel's formats."""
import pytest

from support import result


def stack(cpu, top, *callers):
    return [f"CPU: {cpu} UID: 0 PID: 321 Comm: worker Not tainted 6.12.9-amd64 #1", f"RIP: 0010:{top}+0x12/0x40",
            "Call Trace:", " <TASK>", *(f" {name}+0x12/0x40" for name in callers), " </TASK>"]


STALLS = "rcu: INFO: rcu_sched detected stalls on CPUs/tasks:"
STALLED = "rcu: \t12-...!: (1 GPs behind) idle=2ef4/1/0x4000000000000000 softirq=631/631 fqs=480"
DETECTED = "rcu: \t(detected by 0, t=5252 jiffies, g=133, q=1 ncpus=16)"
SCAN = ("scan_all", "process_one_work")
OWN_STALL = "RCU stall: CPU 12 was stuck for 5252 jiffies in scan_all, running worker (PID 321)."


@pytest.mark.parametrize("lines, summary, evidence", [
    (["watchdog: Watchdog detected hard LOCKUP on cpu 3",
      *stack(3, "native_queued_spin_lock_slowpath", "_raw_spin_lock_irqsave", "take_port")],
     "Hard lockup: CPU 3 was stuck with interrupts off in take_port, running worker (PID 321), waiting for a spinlock.",
     "_raw_spin_lock_irqsave < take_port"),
    ([STALLS, STALLED, DETECTED, *stack(12, *SCAN)], OWN_STALL, "scan_all < process_one_work"),
    ([STALLS, STALLED.replace("\t", "#011"), DETECTED, *stack(12, *SCAN)], OWN_STALL, "scan_all"),
    ([STALLS, STALLED, DETECTED, *stack(0, *SCAN)], "RCU stall: CPU 12 was stuck for 5252 jiffies.", "detected stalls"),
    ([STALLS, "rcu: \tTasks blocked on level-0 rcu_node (CPUs 0-15): P77/1:b..l", DETECTED, "Call Trace:"],
     "RCU stall: there was no progress for 5252 jiffies.", "P77"),
    (["INFO: task cat:40 blocked for more than 122 seconds.", "Call Trace:", " schedule+0x1/0x9",
      " __mutex_lock.constprop.0+0x1/0x9", " read_table+0x1/0x9",
      "INFO: task cat:40 is blocked on a mutex likely owned by task cat:39."],
     "cat (PID 40) was blocked for more than 122 s in read_table, waiting for a mutex.", "owned by task cat:39"),
])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_a_log_alone_says(lines, summary, evidence, ending, tmp_path):
    (tmp_path / "log").write_text("".join(f"[  500.{index:06}] {line}{ending}" for index, line in enumerate(lines)))
    (finding,) = result(tmp_path / "log")["findings"]
    assert finding["summary"] == summary and evidence in "\n".join(finding["evidence"])
    assert result(tmp_path / "log", finding["command"])["rows"]
