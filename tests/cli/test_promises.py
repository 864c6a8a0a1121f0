"""What programs may rely on: tests/promises lists it, and a line that a release has held never leaves.

After adding a function, command, option or key, run this file with UPDATE_PROMISES=1, which only adds lines.
"""
import os
import re
import subprocess

import pytest
from libraries import LIBRARY, output
from support import PARTIAL, ROOT, SAMPLE, result, rows, run
from zephyr_support import Firmware


def assert_kept(name, present):
    path = ROOT / "tests/promises" / name
    promised = set(path.read_text().splitlines())
    if os.environ.get("UPDATE_PROMISES"):
        promised |= present
        path.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert promised - present == set(), "these were promised, and are gone"
    assert present - promised == set(), "these are new: run this file with UPDATE_PROMISES=1"


def test_exported_symbols():
    if not LIBRARY:
        pytest.skip("libinquest.so was not built beside the program")
    assert_kept("symbols.txt", set(re.findall(r" [TDBR] (\S+)", output("nm", "-D", "--defined-only", LIBRARY))))


def test_options():
    assert_kept("options.txt", {" ".join(["inquest", *tool, option]) for tool in ([], ["triage"], ["diff"])
                                for option in re.findall(r"(?<![\w-])(--[a-z][-a-z]*|-[a-z]\b)",
                                                         run(*tool, "--help").stdout)})


def interface(*target):
    """Each command with its aliases, its options, and the keys of its rows."""
    return {f"{command['name']} {part}" for command in rows(*target, "help")
            for part in ["exists", *(f"alias {alias}" for alias in command["aliases"] or []),
                         *(f"option {option['name']}" for option in command["options"] or []),
                         *(f"key {column}" for column in command["columns"] or [])]}


def test_commands_of_kernels():
    assert_kept("kernel.txt", interface(SAMPLE))


def test_commands_of_processes():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert_kept("process.txt", interface("--pid", process.pid) - interface(SAMPLE))


def test_commands_of_zephyr(tmp_path):
    assert_kept("zephyr.txt", interface(*Firmware("arm").arguments(tmp_path)) - interface(SAMPLE))


def key_paths(value, path):
    if isinstance(value, list):
        return {found for element in value for found in key_paths(element, f"{path}[]")}
    if isinstance(value, dict):
        return {found for key, inner in value.items()
                for found in {f"{path}.{key}", *key_paths(inner, f"{path}.{key}")}}
    return set()


def test_json_documents():
    report = result(SAMPLE)
    report["sections"] = dict.fromkeys(report["sections"])
    assert_kept("documents.txt", key_paths(report, "report") | key_paths(result(SAMPLE, "bt 1"), "bt")
                | key_paths(result(SAMPLE, "vmalloc", status=PARTIAL)["faults"], "faults")
                | key_paths(result("diff", SAMPLE, SAMPLE, status=(0, PARTIAL)), "diff"))


def test_json_of_zephyr(tmp_path):
    """Its report has sections of its own, and rows whose cells have keys."""
    target = Firmware("arm").arguments(tmp_path)
    assert_kept("zephyr-documents.txt", key_paths(result(*target), "report") | key_paths(result(*target, "bt"), "bt"))
