"""Stages and generic walkers on the sample, against its guest's own files and against Python's sort and sum."""
import json
from collections import Counter

import pytest
from support import FAILED, FIXTURES, PARTIAL, SAMPLE, USAGE, result, rows, run, truth


def column(pipeline, name, **options):
    return [row[name] for row in rows(SAMPLE, pipeline, **options)]


@pytest.fixture(scope="module")
def tasks():
    return rows(SAMPLE, "ps")


@pytest.fixture(scope="module")
def kernel_threads():
    return column("ps | where !mm", "pid")


def test_mounts_to_superblocks():
    expected = [line.split()[0].removeprefix("/dev/") for line in truth(FIXTURES, "mounts").splitlines()
                if line.split()[2] == "xfs"]
    assert expected
    assert column('mounts | where fstype == "xfs" | member mnt.mnt_sb | print s_id', "value") == expected


def test_devices_by_mtu():
    assert rows(SAMPLE, "list init_net.dev_base_head net_device dev_list | select name, mtu | sort mtu") == \
        [{"name": "dummy0", "mtu": 1500}, {"name": "lo", "mtu": 65536}]


@pytest.mark.parametrize("condition, expected", [
    ('state == "S"', lambda task: task["state"] == "S"),
    ('state != "I" && pid > 100', lambda task: task["state"] != "I" and task["pid"] > 100),
    ('comm == "sleep" || ppid == 0', lambda task: task["comm"] == "sleep" or task["ppid"] == 0),
    ("(pid | 1) == 3", lambda task: task["pid"] in (2, 3)),
    ("pid & 1 | pid & 2", lambda task: task["pid"] & 3),
    ("real_parent == &init_task", lambda task: task["ppid"] == 0),
    ("task->pid == 2 || $.pid == 1", lambda task: task["pid"] in (1, 2)),
    ('comm == "a | count"', lambda task: False),
])
def test_where(tasks, condition, expected):
    assert rows(SAMPLE, f"ps | where {condition}") == [task for task in tasks if expected(task)]


def test_where_feeds_a_command(tasks):
    assert column('ps | where comm == "sleep" | bt', "pid") == [t["pid"] for t in tasks if t["comm"] == "sleep"]


@pytest.mark.parametrize("keys, key, reverse", [
    ("comm", lambda task: task["comm"], False),
    ("-state", lambda task: task["state"], True),
    ("state --reverse", lambda task: task["state"], True),
    ("-cpu, comm", lambda task: (-task["cpu"], task["comm"]), False),
    ("task", lambda task: int(task["task"], 16), False),
    ("50 - pid", lambda task: 50 - task["pid"], False),
])
def test_sort_is_stable(tasks, keys, key, reverse):
    expected = sorted(tasks, key=key, reverse=reverse)
    assert rows(SAMPLE, f"ps | sort {keys}") == expected
    for count in (0, 1, 7):
        assert rows(SAMPLE, f"ps | sort {keys} | head {count}") == expected[:count]


def test_sort_keeps_cells_that_need_the_walk():
    mounts = rows(SAMPLE, "mounts")
    assert rows(SAMPLE, "mounts | sort target") == sorted(mounts, key=lambda mount: mount["target"])


def test_stages_after_head_and_sort_still_finish(tasks):
    pids = sorted((task["pid"] for task in tasks[:5]), reverse=True)
    assert rows(SAMPLE, "ps | head 5 | sort -pid | head 2 | sum pid") == [{"sum": pids[0] + pids[1]}]
    assert rows(SAMPLE, "ps | tail 3") == tasks[-3:]


def test_select_names_columns_and_keeps_the_object():
    assert rows(SAMPLE, "ps 1 | select comm, pid + 1, -pid as negative, pid / 2.0 as half") == \
        [{"comm": "init", "pid + 1": 2, "negative": -1, "half": 0.5}]
    assert rows(SAMPLE, "ps | select comm, real_parent | where real_parent->pid == 0 | select tgid") == \
        [{"tgid": 1}, {"tgid": 2}]


def test_sums(tasks):
    total = sum(task["pid"] for task in tasks)
    assert rows(SAMPLE, "ps | sum pid") == [{"sum": total}]
    assert rows(SAMPLE, "ps | sum -pid as down, pid * 0.5 as half") == [{"down": -total, "half": total / 2}]
    assert rows(SAMPLE, "ps | head 4 | sum 1ULL << 63") == [{"sum": 2.0**65}]
    assert rows(SAMPLE, "ps | where 0 | sum pid") == [{"sum": 0}]


def test_groups(tasks):
    counts = Counter((task["state"], task["cpu"]) for task in tasks)
    assert rows(SAMPLE, "ps | group state, cpu --sum pid") == [
        {"state": state, "cpu": cpu, "count": count,
         "sum": sum(task["pid"] for task in tasks if (task["state"], task["cpu"]) == (state, cpu))}
        for (state, cpu), count in counts.most_common()]
    assert column("ps | group state | where count > 5 | sort state", "state") == \
        sorted(state for state, count in Counter(task["state"] for task in tasks).items() if count > 5)


def test_grep(tasks):
    workers = [task for task in tasks if task["comm"].startswith(("kworker", "sleep"))]
    assert rows(SAMPLE, 'ps | grep -i "^(KWORKER|sleep)"') == workers
    assert rows(SAMPLE, 'ps | grep -v "^(kworker|sleep)"') == [task for task in tasks if task not in workers]


def test_inverted_grep_says_that_an_unreadable_row_may_match(tasks):
    outcome = result(SAMPLE, "ps | select mm->total_vm | grep -v x | count", status=PARTIAL)
    assert outcome["rows"] == [{"count": len(tasks)}] and "may match" in outcome["faults"][0]["message"]


def test_a_time_that_is_typed_back_matches():
    last = rows(SAMPLE, "log")[-1]
    assert last in rows(SAMPLE, f"log | where time == {last['time']}")


@pytest.mark.parametrize("stage", ["where mm->total_vm", "sort mm->total_vm", "sum mm->total_vm",
                                   "group mm->total_vm"])
def test_each_unreadable_row_is_reported(kernel_threads, stage):
    faults = result(SAMPLE, f"ps | {stage}", status=PARTIAL)["faults"]
    assert len([fault for fault in faults if fault["kind"] == "null" and not fault["column"]]) == len(kernel_threads)
    assert "row 2 of ps" in faults[0]["message"]


def test_unreadable_is_never_zero(kernel_threads):
    count = len(kernel_threads)
    assert column("ps | where mm->total_vm == 0", "pid", status=PARTIAL) == []
    assert column("ps | sort mm->total_vm", "pid", status=PARTIAL)[-count:] == kernel_threads
    assert column("ps | sort -mm->total_vm", "pid", status=PARTIAL)[-count:] == kernel_threads
    assert rows(SAMPLE, "ps | where !mm | sum mm->total_vm", status=PARTIAL) == [{"sum": None}]
    assert rows(SAMPLE, "ps | group mm->total_vm as pages | head 1", status=PARTIAL) == \
        [{"pages": None, "count": count}]
    assert rows(SAMPLE, "ps 2 | select mm->total_vm as pages", status=PARTIAL) == [{"pages": None}]


@pytest.mark.parametrize("pipeline, complaint", [
    ("ps | where stae == 1", "did you mean 'state'"),
    ("ps | select pid, mm->totl_vm", "did you mean 'total_vm'"),
    ("mounts | member mnt.mnt_sp", "did you mean 'mnt_sb'"),
    ("ps | count | where pid", "pid"),
    ("ps | select pid, pid", "two columns"),
    ("ps | select pid,", "missing"),
    ("ps | sum comm", "not a number"),
    ("ps | grep (", "Usage: grep"),
    ("ps | member mm | bt", "takes a struct task_struct"),
    ("where 1", "needs rows"),
    ("list init_task task_struct tasks", "must be a struct list_head"),
    ("list init_task.tasks task_struct pid", "must be a struct list_head"),
    ("list init_task.tasks task_struct mm.mmlist", "inside struct task_struct"),
    ("list init_task.tasks task_struct taskss", "did you mean 'tasks'"),
    ("ps | where stat == 1", "did you mean 'state'"),
    ("ps | where pid > 1 | cuont", "no command 'cuont': did you mean 'count'"),
    ("list task_struct tasks", "missing"),
    ("rbtree init_task.tasks task_struct tasks", "must be a struct rb_root"),
    ("xarray init_pid_ns.idr.idr_base.x", "has no members"),
    ("percpu init_task", "not known to be per-CPU"),
    ("array init_task.mm", "give a count"),
    ("array init_task.pid", "neither an array nor a pointer"),
    ("set 1", "set $name = EXPRESSION"),
    ("watch ps", "never changes"),
    ("watch --times 1 --interval soon ps", "number of seconds"),
    ("watch --times 1 ps | where stae", "did you mean 'state'"),
])
def test_mistakes_are_found_before_anything_runs(pipeline, complaint):
    outcome = run(SAMPLE, pipeline, status=USAGE)
    assert complaint in outcome.stderr and not outcome.stdout


def test_a_type_that_the_target_lacks():
    assert "did you mean 'task_struct'" in run(SAMPLE, "list init_task.tasks task_strcut tasks", status=FAILED).stderr


@pytest.mark.parametrize("pipeline", [
    "list init_task.children task_struct sibling",
    "list &init_task.children struct task_struct sibling",
    "list (unsigned long) &init_task + offsetof(struct task_struct, children) task_struct sibling",
    "print init_task | list children task_struct sibling",
    "print &init_task | member children | list task_struct sibling",
])
def test_ways_to_name_a_head(pipeline):
    assert column(f"{pipeline} | select pid", "pid") == [1, 2]


def test_idr_holds_every_pid(tasks):
    found = rows(SAMPLE, "idr init_pid_ns.idr struct pid | hlist tasks[0] task_struct pid_links[0] | ps")
    assert found == sorted(tasks, key=lambda task: task["pid"])
    assert column("xarray init_pid_ns.idr.idr_rt | head 2", "value") == \
        column("ps 1 2 | member thread_pid", "value")


def test_arrays():
    for pipeline in ("array init_task.comm 4", "array init_task.comm[0]@4", "array (char *) init_task.comm (2 + 2)",
                     "print init_task.comm | array | head 4"):
        assert rows(SAMPLE, pipeline) == [{"index": i, "value": byte} for i, byte in enumerate(b"swap")]


def test_percpu_variable_and_column_behind_a_member():
    assert rows(SAMPLE, "percpu runqueues | select cpu, $cpu as walked, idle->comm as idle") == \
        [{"cpu": cpu, "walked": cpu, "idle": f"swapper/{cpu}"} for cpu in (0, 1)]


def test_variables_last_from_command_to_command():
    lines = run("--json", SAMPLE, "-c", "ps 1 | set $init", "-c", 'set $name = "kthreadd"',
                "-c", "ps | where comm == $name || pid == $init.pid", "-c", "set").stdout.splitlines()
    assert [row["pid"] for row in json.loads(lines[2])["rows"]] == [1, 2]
    assert [row["name"] for row in json.loads(lines[3])["rows"]] == ["$init", "$name"]
    assert "more than one row" in run(SAMPLE, "ps | set $task", status=FAILED).stderr
    assert "nothing came in" in run(SAMPLE, "ps | where 0 | set $task", status=FAILED).stderr


def test_watch_gives_a_line_of_json_each_round(tasks):
    lines = run("--json", SAMPLE, "watch --interval 0 --times 3 ps | count").stdout.splitlines()
    assert [json.loads(line)["rows"] for line in lines] == [[{"count": len(tasks)}]] * 3


LAST_RECORDS = "trace --crashed --last 10"


def test_part_of_a_record_column():
    texts = [row["fields"].get("text") for row in rows(SAMPLE, LAST_RECORDS)]
    assert "lab marker" in texts and None in texts
    assert column(f"{LAST_RECORDS} | select fields.text", "fields.text") == texts
    assert column(f"{LAST_RECORDS} | select fields.text as t | where t", "t") == [text for text in texts if text]
    assert column(f'{LAST_RECORDS} | where fields.text == "lab marker" | count', "count") == [1]
    assert column(f"{LAST_RECORDS} | where fields.text == NULL | count", "count") == [texts.count(None)]


@pytest.mark.parametrize("stage", ["where fields.text == 1", "where fields.text + 1", "member fields.text",
                                   "list fields.text task_struct sibling"])
def test_part_that_is_text_is_never_taken_for_a_number(stage):
    assert "a string" in run(SAMPLE, f"{LAST_RECORDS} | {stage}", status=FAILED).stderr


def test_misspelt_part_gets_a_notice():
    assert "no row that was looked at has fields.txet" in run(SAMPLE, f"{LAST_RECORDS} | where fields.txet").stderr
    assert not run(SAMPLE, f"{LAST_RECORDS} | where fields.text").stderr
