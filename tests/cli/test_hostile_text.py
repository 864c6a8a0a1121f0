"""A name with escape codes, quotes, markup, a leading = and invalid UTF-8 stays text wherever it comes out."""
import csv
import io
import json
import os
import struct
import subprocess

import pytest

from support import PROGRAM, SAMPLE
from zephyr_support import Firmware

NAME = b"=<b>\"'\x1b]0;\xc2\x9b\xff\xe2\x80\xae\nforged"
# A console log has lost its colour codes, and a line break ends the message.
LOGGED = NAME.replace(b"\x1b]0;", b"\x07").replace(b"\n", b" ")
FORMATS = ["text", "json", "csv"]


def assert_stays_text(form, *arguments):
    done = subprocess.run([PROGRAM, *arguments, "-f", form], capture_output=True, timeout=60)
    out, both = done.stdout.decode(), (done.stdout + done.stderr).decode()
    assert "<b>" in both and done.returncode in range(4)
    assert not set(both) & set("\x07\x1b\x9b\u202e\r") and "\nforged" not in both
    if form == "json":
        assert all(map(json.loads, out.splitlines()))
    if form == "csv":
        assert not any(field.startswith("=") for row in csv.reader(io.StringIO(out)) for field in row)


def log_of(path, name):
    path.write_bytes(b"[    1.0] CPU: 0 PID: 7 Comm: " + name + b" Not tainted 6.1.0 #1\n"
                     b"[    1.0] INFO: task " + name + b":7 blocked for more than 120 seconds.\n"
                     b"[    2.0] Kernel panic - not syncing: " + name + b"\n")
    return path


@pytest.mark.parametrize("form", FORMATS)
def test_titles_findings_triage_and_diff(tmp_path, form):
    log = log_of(tmp_path / os.fsdecode(NAME), LOGGED)
    assert_stays_text(form, log)
    assert_stays_text(form, "triage", log)
    assert_stays_text(form, "diff", log, SAMPLE)


@pytest.mark.parametrize("form", FORMATS)
def test_errors(tmp_path, form):
    missing = tmp_path / os.fsdecode(NAME)
    for arguments in ([missing], ["diff", missing, SAMPLE], [SAMPLE, b"--" + NAME], [SAMPLE, "slim", missing / "out"]):
        assert_stays_text(form, *arguments)


def process_core(path):
    """Of a process with that name, which ran a program of that name that is now missing."""
    def note(kind, contents):
        return struct.pack("<III8s", 5, len(contents), kind, b"CORE") + contents + bytes(-len(contents) % 4)

    start = 0x400000
    notes = (note(1, struct.pack("<12xH18xI76x128xQ88x", 11, 7, start + 16))
             + note(3, struct.pack("<40x16s80s", NAME[:15], NAME)) + note(6, struct.pack("<QQ", 9, start))
             + note(0x46494c45, struct.pack("<5Q", 1, 4096, start, start + 4096, 0) + b"/" + NAME + b"\0"))
    path.write_bytes(struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2)
                     + struct.pack("<II6Q", 4, 0, 176, 0, 0, len(notes), 0, 0)
                     + struct.pack("<II6Q", 1, 5, 0, start, 0, 0, 4096, 0) + notes)
    return path


@pytest.mark.parametrize("form", FORMATS)
def test_a_process(tmp_path, form):
    for command in ("report", "bt", "vm"):
        assert_stays_text(form, process_core(tmp_path / "core"), command)


@pytest.mark.parametrize("form", FORMATS)
def test_zephyr(tmp_path, form):
    firmware = Firmware("arm")
    for thread in (b"crasher", b"left"):
        at = firmware.ram.index(thread + b"\0")
        firmware.ram[at:at + 16] = NAME[:15] + b"\0"
    for command in ("report", "locks"):
        assert_stays_text(form, *firmware.arguments(tmp_path), command)
