"""Runs the right-hand column of the tables in docs/migrating.md."""
import re
import sys

import pytest
from libraries import LIBRARY, output, python_environment
from support import COMPLETE, PARTIAL, ROOT, guest, rows, run

PAGE = (ROOT / "docs/migrating.md").read_text()
CRASH, DRGN, KVARDUMP = PAGE.split("\n## ")[1:]


def examples(section):
    found = [example.replace("\\|", "|") for example in re.findall(r"(?m)\| `([^`]+)` \|$", section)]
    assert found
    return found


@pytest.mark.parametrize("line", examples(CRASH) + examples(KVARDUMP))
def test_line_for_the_shell(tmp_path, line):
    run("-i", guest("x86_64-6.1") / "qemu.elf", input=line, cwd=tmp_path, status=(COMPLETE, PARTIAL))


def test_names_that_stay():
    for name in re.findall(r"`([^`]+)`", CRASH.split("Their options")[0]):
        assert rows("help", name)


@pytest.mark.skipif(not LIBRARY, reason="libinquest.so was not built beside the program")
def test_lines_for_python():
    code = f"import inquest\ndump = inquest.open({str(guest('x86_64-6.1') / 'qemu.elf')!r})\n"
    code += "".join(f"x = {line}\nprint(repr(next(x) if hasattr(x, '__next__') else x))\n" for line in examples(DRGN))
    lines = output(sys.executable, "-c", code, env=python_environment()).splitlines()
    assert lines[:2] == ["b'swapper/0'", "0"] and len(lines) == len(examples(DRGN))
