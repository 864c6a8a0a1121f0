"""The static program in a kdump initramfs, on /proc/vmcore, with no library and little memory."""
import json
import subprocess

import pytest

from support import PROGRAM, ROOT, guest, result, rows, truth

SCRIPT = """
inquest-static --json /proc/vmcore >report.json; echo report $?
inquest-static /proc/vmcore slim vmcore.slim >/dev/null; echo slim $?
"""


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    guest("x86_64-6.1")
    if not (PROGRAM.parent / "Makefile").exists():
        pytest.skip("the program was not built by configure and make")
    subprocess.run(["make", "-s", "-C", PROGRAM.parent, "inquest-static"], check=True)
    folder = tmp_path_factory.mktemp("capture")
    (folder / "script").write_text(SCRIPT)
    subprocess.run([ROOT / "tests/vm/mkdump", "x86_64-6.1", folder / "out", "--state", "none", "--crash", "sysrq",
                    "--program", PROGRAM.parent / "inquest-static", "--capture", folder / "script"], check=True)
    assert (folder / "out/capture.log").read_text().splitlines() == ["report 0", "slim 0"]
    return folder / "out"


def test_the_report_names_the_crash(captured):
    report = json.loads((captured / "report.json").read_text())
    (stack,) = report["sections"]["bt"]["rows"]
    assert report["kind"] == "sysrq" and f"pid {stack['pid']}" in truth(captured, "planted").splitlines()
    assert "sysrq_handle_crash" in [frame["function"] for frame in stack["frames"]]
    assert report["sections"]["bt"] == result(captured / "vmcore.zstd")["sections"]["bt"]


@pytest.mark.parametrize("command", ["log", "ps", "bt --all", "mounts"])
def test_the_slim_dump_equals_makedumpfiles(captured, command):
    assert rows(captured / "vmcore.slim", command) == rows(captured / "vmcore.zstd", command) != []
