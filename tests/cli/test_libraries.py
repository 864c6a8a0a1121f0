"""The shared library: its symbols, C programs that use it, and the Python package."""
import json
import re
import subprocess
import sys

import pytest
from libraries import LIBRARY, output, python_environment, sanitizer_runtime
from support import FAILED, PROGRAM, ROOT, SAMPLE, rows

pytestmark = pytest.mark.skipif(not LIBRARY, reason="libinquest.so was not built beside the program")


def build(source, folder):
    flags = ["-fsanitize=address,undefined"] if sanitizer_runtime() else []
    output("cc", "-std=c99", "-Wall", "-Werror", *flags, "-I", ROOT / "core", source, "-o", folder / "program",
           "-L", LIBRARY.parent, "-linquest", f"-Wl,-rpath,{LIBRARY.parent}")
    return folder / "program"


def test_exactly_the_header_is_exported_and_documented():
    declared = set(re.findall(r"(?m)^\w[^(\n]*\b(inquest_\w+)\(", (ROOT / "core/inquest.h").read_text()))
    exported = set(re.findall(r" [TDBR] (\w+)", output("nm", "-D", "--defined-only", LIBRARY)))
    assert "inquest_open" in declared and exported == declared
    assert declared <= set(re.findall(r"inquest_\w+", (ROOT / "docs/c-api.md").read_text()))


def test_example_program(tmp_path):
    program = build(ROOT / "examples/tasks.c", tmp_path)
    release, *lines = output(program, SAMPLE).splitlines()
    tasks = sorted(rows(SAMPLE, "ps"), key=lambda task: task["pid"])
    assert release == "Linux " + rows(SAMPLE, "sys")[0]["release"]
    assert [line.split("\t")[:2] for line in lines] == [[str(task["pid"]), task["comm"]] for task in tasks]
    assert lines[:2] == ["1\tinit\tswapper/0", "2\tkthreadd\tswapper/0"]
    refusal = subprocess.run([program, tmp_path / "none"], capture_output=True, text=True)
    assert refusal.returncode == FAILED and "cannot open" in refusal.stderr


def test_the_manuals_program(tmp_path):
    (tmp_path / "count.c").write_text(re.search(r"(?s)```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text())[1])
    assert json.loads(output(build(tmp_path / "count.c", tmp_path), SAMPLE))["rows"] == rows(SAMPLE, "ps | count")


def test_python_package():
    output(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/python",
           env=python_environment())


NO_KCORE = """
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
int open64(const char *path, int flags, int mode)
{
    return openat(AT_FDCWD, strcmp(path, "/proc/kcore") ? path : getenv("KCORE"), flags, mode);
}
"""


@pytest.mark.parametrize("stand_in, message", [("/nonexistent", "there is no /proc/kcore"), ("/dev/null", "is hidden")])
def test_python_is_told_why_the_live_kernel_does_not_open(tmp_path, stand_in, message):
    """A stand-in takes the place of this machine's kernel. Root is given up too, in case it did not."""
    output("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "no-kcore.so", input=NO_KCORE)
    environment = {**python_environment(), "KCORE": stand_in}
    environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} {tmp_path / 'no-kcore.so'}"
    code = """
import inquest, os
if not os.geteuid():
    os.setuid(65534)
for options in ({}, {"colour": "red"}):
    try:
        inquest.open_live(**options)
    except inquest.Error as error:
        print(type(error).__name__, error)
"""
    refusal, mistake = output(sys.executable, "-c", code, env=environment).splitlines()
    assert refusal.startswith("Error") and message in refusal
    assert mistake == "UsageError there is no option 'colour'"


def test_installed_package_finds_its_library(tmp_path):
    if not (PROGRAM.parent / "Makefile").exists():
        pytest.skip("the program was not built by configure and make")
    output("make", "-C", PROGRAM.parent, "install", f"DESTDIR={tmp_path}")
    (marker,) = tmp_path.rglob("inquest/py.typed")
    code = f"import inquest; print(inquest.open({str(SAMPLE)!r})['init_task'].comm)"
    assert output(sys.executable, "-c", code, env=python_environment(marker.parent.parent)) == "swapper/0\n"
