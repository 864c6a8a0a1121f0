"""The shipped declarations: against DWARF where the lab has it, and against what memory holds elsewhere."""
import json
import re
import shutil
import subprocess

import pytest

from support import COMPLETE, FAILED, PARTIAL, ROOT, guest, rows, run

KERNELS = ["x86_64-5.10", "x86_64-6.1", "x86_64-6.12", "x86_64-new", "arm64-new"]

# The ways to write each name's type, with and without its typedefs. Looking types up by name would take minutes.
GDB_SCRIPT = r"""
import json

def spellings(type):
    type = type.unqualified()
    if type.code == gdb.TYPE_CODE_TYPEDEF:
        return [type.name] + spellings(type.target())
    if type.code == gdb.TYPE_CODE_PTR and type.target().code != gdb.TYPE_CODE_FUNC:
        return [inner + "*" for inner in spellings(type.target())]
    if type.code == gdb.TYPE_CODE_ARRAY:
        return [inner + end for inner in spellings(type.target()) for end in ("[]", "[%d]" % (type.range()[1] + 1))]
    return [str(type)]

print(json.dumps({name: spellings(gdb.parse_and_eval(name).type) for name in NAMES}))
"""


def normal(spelling):
    spelling = spelling.replace("long unsigned int", "unsigned long").replace("long int", "long")
    return re.sub(r"\bconst\b| ", "", spelling)


def dump_of(name):
    return guest(name) / "qemu.elf"


def declarations(name):
    return {row["name"]: row["type"] for row in rows(dump_of(name), "declare")}


def test_declarations_are_what_dwarf_says(tmp_path):
    vmlinux = guest("x86_64-6.1") / "vmlinux"
    if not vmlinux.exists() or not shutil.which("gdb"):
        pytest.skip("this needs gdb and the kernel's vmlinux")
    declared = declarations("x86_64-6.1")
    (tmp_path / "script.py").write_text(f"NAMES = {list(declared)}{GDB_SCRIPT}")
    gdb = subprocess.run(["gdb", "-nx", "-batch", "-x", tmp_path / "script.py", vmlinux], capture_output=True,
                         text=True)
    assert gdb.stdout, gdb.stderr
    types = json.loads(gdb.stdout)
    assert len(types) > 600
    assert [(name, declared[name], spellings) for name, spellings in types.items()
            if normal(declared[name]) not in map(normal, spellings)] == []


@pytest.mark.parametrize("kernel", KERNELS)
def test_lists_and_caches_are_what_they_are_declared_to_be(kernel):
    checks = {"struct list_head": "!{0}.next || {0}.next->prev == &{0}",
              "struct kmem_cache *": "!{0} || {0}->list.next->prev == &{0}->list",
              "struct mutex": "!{0}.owner.counter || {0}.owner.counter < 0",
              "struct workqueue_struct *": "!{0} || {0}->list.next->prev == &{0}->list",
              "bool": "(int){0} <= 1"}
    tests = [checks[type].format(name) for name, type in declarations(kernel).items() if type in checks]
    output = run("--json", dump_of(kernel), *(word for test in tests for word in ("-c", f"print {test}")),
                 status=(COMPLETE, FAILED, PARTIAL))
    values = [row["value"] for line in output.stdout.splitlines() for row in json.loads(line)["rows"]]
    assert all("each CPU has its own" in line or "incomplete" in line for line in output.stderr.splitlines())
    assert 0 not in values and values.count(1) > 80


@pytest.mark.parametrize("kernel", KERNELS[:4])
def test_no_declaration_is_lost_on_a_kernel_that_has_the_symbol(kernel):
    symbols = [row["name"] for row in rows(dump_of(kernel), "sym --all") if not row["module"]]
    listed = set(re.findall(r"^GLOBAL\((\w+)", (ROOT / "walkers/linux/known_globals.def").read_text(), re.M))
    assert listed & set(symbols) - set(declarations(kernel)) == set()


@pytest.mark.parametrize("kernel, type", [("x86_64-6.12", "struct file_system_type *"),
                                          ("x86_64-new", "struct hlist_head")])
def test_a_type_that_changed_follows_the_kernel(kernel, type):
    assert declarations(kernel)["file_systems"] == type


def test_a_type_that_cannot_be_told_is_refused():
    assert "differs between versions" in run(dump_of("x86_64-6.12"), "print zswap_stored_pages", status=FAILED).stderr
