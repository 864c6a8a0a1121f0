"""GDB's tracepoints on a live kernel: real GDB inside a guest, against workloads whose numbers are known."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROGRAM, ROOT, guest

PAGE = (ROOT / "docs/tracepoints.md").read_text()
FILE = "((struct file *)$rdi)"
CONNECT = "target remote | inquest --live gdbserver"
RUNNING = f"{CONNECT}\ndelete\ntrace *vfs_read\ntstart\n"

# Each is what follows `trace`, an action, and what the refusal must say.
REFUSALS = {
    "stepping": ("*vfs_read", "while-stepping 2\ncollect $rax\nend", "vfs_read.*: while-stepping is not supported"),
    "two-values": ("*vfs_read", "collect *(char *)($rsi + $rdx)", "depends on two run-time values"),
    "steered": ("*vfs_read", "collect *(long *)$total", "depends on a trace state variable"),
    "large": ("*vfs_read", "collect init_task", r"it collects \d+ bytes"),
    "vector": ("*vfs_read", "collect $xmm0", "cannot fetch the register xmm0"),
    "built-in": ("*vfs_read", "teval $cpu_id = 1", "cpu_id cannot be assigned to"),
    "series": ("*vfs_read", "teval $per_cpu_lone0 = 1", "define per_cpu_lone1 with tvariable"),
    "unmapped": ("*vfs_read", "collect *(long *)0x7000000", "7000000"),
    "blacklisted": ("*do_int3", "collect $rax", "do_int3.*: blacklisted"),
    "mid-instruction": ("*vfs_read + 1", "collect $rax", r"vfs_read\+0x1: the kernel refused"),
}

# One GDB runs these in order. An error ends only its own script.
SCRIPTS = {
    "example": re.search(r"```gdb\n(.*?)```", PAGE, re.S)[1],
    "collect": f"""
        tvariable $total = 1000
        trace *vfs_read if $rdx == 777 && {FILE}->f_inode->i_size == 14
        actions
          collect $regs, $clock, $current_task_pid, $cpu_number, init_uts_ns.name.nodename
          collect {FILE}->f_inode->i_ino, {FILE}->f_pos, *(void **)$rsp
          collect/s {FILE}->f_inode->i_sb->s_type->name
          teval $total = $total + $rdx
        end
        trace *vfs_write if $rdx == 14
        actions
          collect *(char *)$rsi@5, $total
        end
        shell echo before $(cut -d ' ' -f 1 /proc/uptime)
        tstart my notes
        shell reads 0 777 3; sh -c 'echo pid $$; exec dd if=greeting of=/dev/null bs=777 2>/dev/null'
        printf "running total %d\\n", $total
        tstatus
        tstop
        shell echo after $(cut -d ' ' -f 1 /proc/uptime); probes
        tsave collect.tf
        tfind start
        tdump
        printf "frame %d %d %lu\\n", $current_task_pid, $cpu_number, {FILE}->f_inode->i_ino
        info symbol *(void **)$rsp
        print {FILE}->f_flags
        tfind
        tdump
        print $rbx
        tfind
        printf "position %d\\n", {FILE}->f_pos
    """,
    "tfind": """
        trace *vfs_read if $rdx == 501
        set $first = $tpnum
        trace *vfs_write if $rdx == 501
        tstart
        shell reads 1 501 3
        tstop
        """ + "".join(f'tfind {how}\nprintf "at %d\\n", $trace_frame\n' for how in (
        "start", "", "3", "-", "tracepoint $first", "none", "pc vfs_write", "pc", "range vfs_read, vfs_read + 1",
        "0", "outside vfs_read, vfs_read + 1", "5", "", "end")),
    "passcount": """
        trace *vfs_read if $rdx == 502
        passcount 7
        tstart
        shell reads 0 502 50
        shell for i in $(seq 100); do probes | grep -q inquest && sleep 0.3 || break; done; probes
        tstatus
    """,
    "unreadable": f"""
        trace *vfs_read if $rdx == 503 && *(long *)$rdx
        trace *vfs_read if $rdx == 503
        actions
          collect *(long *)$rdx, {FILE}->f_pos
        end
        tstart
        shell reads 0 503 4
        tstop
        tstatus
        tfind start
        tdump
    """,
    "oversized": """
        trace *vfs_write if $rdx == 6000
        actions
          collect *(char *)$rsi@4
        end
        tstart
        shell dd if=letters of=/dev/null bs=6000 2>/dev/null; reads 0 6000 2
        tstop
        tstatus
    """,
    **{name: f"""
        set trace-buffer-size 8192
        set circular-trace-buffer {circular}
        trace *read_zero
        actions
          collect $clock
        end
        tstart
        shell reads 0 1 5000
        tstop
        tstatus
        tsave {name}.tf
        set trace-buffer-size unlimited
        set circular-trace-buffer off
    """ for name, circular in (("overrun", "off"), ("circular", "on"))},
    "quiet": """
        trace *vfs_read
        actions
          collect $current_task_pid
        end
        tstart
        shell reads 0 1 1
        tstatus
        tstop
        shell echo server $(pidof inquest)
        tfind start
        while $trace_frame >= 0
          printf "reader %d\\n", $current_task_pid
          tfind
        end
    """,
    **{name: f"tvariable $per_cpu_lone0\ntrace *vfs_write\ntrace {place}\nactions\n{action}\nend\ntstart"
       for name, (place, action, _) in REFUSALS.items()},
    "refused": "shell probes",
    "neighbour": """
        trace *vfs_read
        tstart
        shell inquest --live gdbserver </dev/null; probes
    """,
    "detach": "detach\nshell probes",
    "terminate": RUNNING + "shell kill $(pidof inquest); await-servers; probes\ndisconnect",
    "kill": RUNNING + "shell kill -9 $(pidof inquest); await-servers; probes\ndisconnect",
    "next": f"{CONNECT}\nshell probes\ndisconnect",
    "gdb-dies": RUNNING + "shell probes; kill -9 $(pidof gdb)",
}
NOTHING_OF_OURS = "probes: p:other/probe\ninstances: other\n"


def python_for_gdb():
    """GDB does not start without these few files of its Python, as {path: text}."""
    question = "python import encodings; print(*encodings.__path__)"
    folder = subprocess.check_output(["gdb", "-nx", "-batch", "-ex", question], text=True).strip()
    paths = (Path(folder, f"{name}.py") for name in ("__init__", "aliases", "ascii", "utf_8"))
    return {path: path.read_text() for path in paths}


def guest_script():
    reset = "delete\ntfind none\n"
    connected = range(1, list(SCRIPTS).index("detach"))
    files = {Path(f"/tmp/scripts/{index:02}-{name}"): (reset if index in connected else "") + script
             for index, (name, script) in enumerate(SCRIPTS.items())} | python_for_gdb()
    return "".join([*(f"mkdir -p {folder}\n" for folder in {path.parent for path in files}),
                    *(f"cat >{path} <<'END'\n{text}\nEND\n" for path, text in files.items()),
                    (ROOT / "tests/guests/tracepoints.sh").read_text()])


class Session:
    def __init__(self, folder):
        self.folder = folder
        parts = re.split(r"\n== \d+-(\S+)\n", self.text("gdb.log"))
        self.printed = dict(zip(parts[1::2], parts[2::2]))

    def text(self, name):
        return (self.folder / name).read_text(errors="replace")

    def numbers(self, script, pattern):
        found = re.search(pattern, self.printed[script])
        assert found, self.printed[script]
        return [float(group) if "." in group else int(group) for group in found.groups()]

    def read_elsewhere(self, file, *commands):
        """What this machine's GDB prints from a trace file."""
        words = [word for command in (f"target tfile {file}", *commands) for word in ("-ex", command)]
        return subprocess.run(["gdb", "-nx", "-batch", "kernel.sym", *words], cwd=self.folder, text=True, check=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


@pytest.fixture(scope="module", params=["x86_64-6.1", "x86_64-new", "x86_64-5.10"])
def session(request, tmp_path_factory):
    """With $LIVE_RESULTS, each guest's results are kept in that folder and used again."""
    guest(request.param)  # its kernel has then been fetched
    work = tmp_path_factory.mktemp("tracepoints")
    folder = Path(os.environ.get("LIVE_RESULTS", work)) / f"tracepoints-{request.param}"
    if not folder.exists():
        (work / "script").write_text(guest_script())
        subprocess.run([ROOT / "tests/vm/mkdump", request.param, folder, "--state", "none", "--program", PROGRAM,
                        "--program", shutil.which("gdb"), "--run", work / "script"], check=True)
    return Session(folder)


def test_the_pages_example_counts_reads_on_each_cpu(session):
    expected = re.search(r"```text\n(.*?)```", PAGE, re.S)[1].splitlines()
    assert [line for line in session.printed["example"].splitlines() if line in expected] == expected
    assert expected[0] == "300 reads on CPU 0, 200 on CPU 1"


def test_saved_file_opens_elsewhere(session):
    printed = session.read_elsewhere("reads.tf", "tstatus", "tfind 299", "tdump", "tfind", "tdump", "print $xmm0")
    assert "Collected 500 trace frames" in printed
    assert re.findall(r"\$cpu_id = (\d)", printed) == ["0", "1"]
    assert printed.count("$rdx = 12345") == printed.count('"devtmpfs"') == 2
    assert "<unavailable>" in printed.splitlines()[-1]


def test_registers_globals_and_chains_of_pointers(session):
    printed = session.printed["collect"]
    clock, pid, cpus, inode = session.numbers("collect", r"(?s)\$clock = (\d+).*\nframe (\d+) (\d+) (\d+)")
    assert [pid, cpus, inode] == [*session.numbers("collect", r"(?m)^pid (\d+)"), 2, int(session.text("inode"))]
    before, after = session.numbers("collect", r"(?s)before (\S+).*after (\S+)")
    assert before < clock / 1e9 < after
    address = re.search(r"(\w+) . vfs_read", session.text("symbols"))[1]
    assert re.search(rf"rip +0x{address} ", printed) and re.search(r"rdx +0x309 ", printed)
    assert re.search(r"cs +0x10 ", printed)
    assert 'nodename = "lab"' in printed and '"rootfs"' in printed and "f_pos = 0\n" in printed
    assert re.search(r"ksys_read \+ \d+ in section", printed)
    assert '@5 = "hello"' in printed and "position 14\n" in printed


def test_what_was_not_collected_is_unavailable(session):
    assert re.search(r"in section.*\n\$\d+ = <unavailable>", session.printed["collect"])


def test_variables_and_status_while_running(session):
    printed = session.printed["collect"]
    assert f"running total {1000 + 2 * 777}\n" in printed and f"$total = {1000 + 777}\n" in printed
    assert "Trace is running" in printed and "Collected 3 trace frames" in printed and "my notes" in printed
    assert NOTHING_OF_OURS in printed


def test_every_form_of_tfind(session):
    """Even frames are reads, and odd ones writes."""
    found = [int(frame) for frame in re.findall(r"(?m)^at (-?\d+)", session.printed["tfind"])]
    assert found == [0, 1, 3, 2, 4, -1, 1, 3, 4, 0, 1, 5, -1, -1]


def test_pass_count_removes_the_probes_unasked(session):
    printed = session.printed["passcount"]
    assert NOTHING_OF_OURS in printed
    assert "Trace stopped by tracepoint" in printed and "Collected 7 trace frames" in printed
    assert "incomplete" not in printed


def test_unreadable_memory_is_not_a_value(session):
    printed = session.printed["unreadable"]
    assert "4 hits could not be evaluated" in printed and "could not read 0x1f7" in printed
    assert "Collected 4 trace frames" in printed
    assert "*(long *)$rdx = <unavailable>" in printed and "f_pos = 0" in printed


def test_a_record_too_large_for_the_kernel_is_reported(session):
    assert "1 hits read a string too long" in session.printed["oversized"]
    assert "Collected 2 trace frames" in session.printed["oversized"]


@pytest.mark.parametrize("name, reason", [("overrun", "buffer was full"), ("circular", "tstop command")])
def test_overruns_are_counted(session, name, reason):
    kept, lost = session.numbers(name, r"(?s)Collected (\d+) trace.*Trace notes: .*overrun: (\d+) records")
    assert reason in session.printed[name] and kept > 100 and lost > 0
    # A full buffer ends the trace, perhaps before dd ends.
    assert kept + lost == 5000 if name == "circular" else kept + lost <= 5000
    assert f"overrun: {lost} records" in session.read_elsewhere(f"{name}.tf", "tstatus")


def test_the_server_does_not_trace_itself(session):
    readers = set(map(int, re.findall(r"reader (\d+)", session.printed["quiet"])))
    assert len(readers) >= 2 and session.numbers("quiet", r"server (\d+)")[0] not in readers


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal_names_its_cause(session, name):
    assert re.search(rf"Target returns error code '.tracepoint \d+ at .*{REFUSALS[name][2]}", session.printed[name])


@pytest.mark.parametrize("name", ["refused", "detach", "terminate", "next", "gdb-dies"])
def test_only_our_probes_are_removed(session, name):
    assert re.findall("probes:.*\n.*\n", session.printed[name])[-1] == NOTHING_OF_OURS


def test_the_next_server_cleans_up_after_a_killed_one_only(session):
    for name in ("neighbour", "kill", "gdb-dies"):
        assert "instances: inquest_gdb_" in session.printed[name]
    assert "whose server was killed" in session.printed["next"]


def test_trace_file_from_a_live_kernel(session):
    theirs = re.findall(r"-(\d+) +\[(\d+)\].* probe: ", session.text("other.trace"))
    show = 'printf "record %d %d\\n", $current_task_pid, $cpu_id'
    printed = session.read_elsewhere("other.tf", *["tfind", show] * len(theirs))
    assert len(theirs) >= 5
    assert re.findall(r"record (\d+) (\d+)", printed) == [(pid, str(int(cpu))) for pid, cpu in theirs]
