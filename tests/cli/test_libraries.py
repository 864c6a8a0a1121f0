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


def test_installed_package_finds_its_library(tmp_path):
    if not (PROGRAM.parent / "Makefile").exists():
        pytest.skip("the program was not built by configure and make")
    output("make", "-C", PROGRAM.parent, "install", f"DESTDIR={tmp_path}")
    (marker,) = tmp_path.rglob("inquest/py.typed")
    code = f"import inquest; print(inquest.open({str(SAMPLE)!r})['init_task'].comm)"
    assert output(sys.executable, "-c", code, env=python_environment(marker.parent.parent)) == "swapper/0\n"
