"""The shared library: its symbols, C programs that use it, and the Python package."""
import json
import os
import re
import subprocess
import sys

import pytest
from support import FAILED, PROGRAM, ROOT, SAMPLE, rows

LIBRARY = next((path for path in (PROGRAM.parent / ".libs/libinquest.so", PROGRAM.parent / "libinquest.so")
                if path.exists()), None)
pytestmark = pytest.mark.skipif(not LIBRARY, reason="libinquest.so was not built beside the program")


def output(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sanitizer_runtime():
    found = re.search(r"libasan\S* => (\S+)", output("ldd", LIBRARY))
    return found and found[1]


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


def python_environment(**settings):
    """A library that was built with ASan loads only if its runtime comes first. Python itself leaks."""
    runtime = sanitizer_runtime()
    sanitized = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"} if runtime else {}
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **sanitized, **settings}


def test_python_package():
    environment = python_environment(PYTHONPATH=str(ROOT / "python"), INQUEST_LIBRARY=str(LIBRARY))
    output(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "tests/python", env=environment)


def test_installed_package_finds_its_library(tmp_path):
    if not (PROGRAM.parent / "Makefile").exists():
        pytest.skip("the program was not built by configure and make")
    output("make", "-C", PROGRAM.parent, "install", f"DESTDIR={tmp_path}")
    (marker,) = tmp_path.rglob("inquest/py.typed")
    code = f"import inquest; print(inquest.open({str(SAMPLE)!r})['init_task'].comm)"
    assert output(sys.executable, "-c", code, env=python_environment(PYTHONPATH=str(marker.parent.parent))) == \
        "swapper/0\n"
