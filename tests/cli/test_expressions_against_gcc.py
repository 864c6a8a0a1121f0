"""Expressions give what GCC's code gives. A program evaluates each and prints it, and we then read its core."""
import json
import os
import random
import resource
import shutil
import struct
import subprocess

import pytest

from support import ROOT, run

SEED = int(os.environ.get("EXPRESSION_SEED", 1))
RANDOM_EXPRESSIONS = 600
CORE_LIMIT = 4 << 20  # room for the program's core, but not for QEMU's own
PAGE = 4096
NT_FILE = 0x46494c45

# Between them: both word sizes, both byte orders, and both kinds of plain char.
MACHINES = {
    "x86_64": ("x86_64-linux-gnu-gcc", "qemu-x86_64", []),
    "x86_64-unsigned-char": ("x86_64-linux-gnu-gcc", "qemu-x86_64", ["-funsigned-char"]),
    "arm64": ("aarch64-linux-gnu-gcc", "qemu-aarch64", []),
    "mips": ("mips-linux-gnu-gcc", "qemu-mips", []),
    "mipsel": ("mipsel-linux-gnu-gcc", "qemu-mipsel", []),
}

INTEGER_TYPES = ["char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long",
                 "unsigned long", "long long", "unsigned long long", "_Bool", "u8", "wide_t", "enum colour",
                 "typeof(us)", "const long int", "size_t"]
INTEGERS = """c sc uc s us i u l ul ll ull yes zero colour sign RED BLUE MINUS flags.one flags.small flags.middle
    flags.whole flags.narrow flags.truth *middle middle[-3] first->id first->halves[1] shapes[0].both first->tag
    shapes[1].name[2] first->label[1] first->grid[1][2] (middle-numbers) sizeof(shapes) sizeof(long)
    0 1 7 255 017 0x7fffffff 0x80000000 2147483648 0xffffffffu 4294967296 1l 1ul 5LL 9ull 0xffffffffffffffff
    0b101 'a' '\\n' '\\xff' '\\200'""".split()
REALS = ["f", "d", "first->weight", "0.5", "3.25f", "1e3", "0x1.8p1"]
OPERATORS = "+ - * & | ^ < <= > >= == != && ||".split()

CHOSEN = """
1 + 2 << 3 - 1
1 << 2 < 5 == 1 & 3 ^ 2 | 8 && 1 || 0
100 / 5 / 2 % 7 * 3
-7 / 2 * 10 + -7 % 2
i >> 3
1 << 31
-1 < 1u
-1L < 1u
-1LL < 1ul
zero ? 1 : yes ? 2 : 3
zero ?: us
(i, uc)
zero && 1 / zero
yes || nothing->id
nothing ? nothing->id : -1
flags.broad + 0ull
sizeof(struct shape) + sizeof first->grid[0] + sizeof "four"
sizeof(int (*)[4]) * 1000 + sizeof(int *[4])
sizeof(char[sizeof(int) * 2][3])
sizeof(1 / zero) + sizeof(nothing->weight)
sizeof(yes ? c : sc) + sizeof((short)1) * 10 + sizeof('a') * 100
_Alignof(long long) + _Alignof(short[3])
offsetof(struct shape, grid[1][1])
offsetof(struct shape, both)
(unsigned long)&((struct shape *)0)->label
(char *)&shapes[1] - (char *)first
&numbers[1] - middle
(unsigned long)(&numbers + 1) - (unsigned long)numbers
(void *)middle + 3 - (void *)numbers
2[numbers] + *(1 + middle) + (*&middle)[-1]
middle > numbers && middle != NULL && !nothing
first->hook == twice && first->hook == &twice
*(unsigned char *)&ull
(long long)(char *)ul
container_of(first->link.next, struct shape, link)->id
(*(short (*)[3])first->grid[1])[1]
"text"[1] + *"z"
(int)d + (unsigned char)3.99
(_Bool)0.1 + (_Bool)256
(float)ull
(float)16777217 == 16777216
f == 0.1
f * f + 1
-(0.0)
0.0 / zero != 0.0 / zero
""".strip().splitlines()

PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "operands.h"
#define container_of(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))
#define IS(type) type: #type
#define TYPE(e) _Generic(e, IS(_Bool), IS(char), IS(signed char), IS(unsigned char), IS(short), IS(unsigned short), \
    IS(int), IS(unsigned int), IS(long), IS(unsigned long), IS(long long), IS(unsigned long long), IS(float), \
    IS(double))
static void whole(const char *t, unsigned long long n) { printf(*t == 'u' ? "%s=%llu\n" : "%s=%lld\n", t, n); }
static void real(const char *t, double n) { printf("%s=%a\n", t, n); }
#define SHOW(e) _Generic(e, float: real, double: real, default: whole)(TYPE(e), e);
int main(void) { EXPRESSIONS fflush(stdout); abort(); }
"""


class Generator:
    """Brackets are often left out, so precedence is tested too. Nothing that C leaves undefined is made."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def loosely(self, text):
        return self.pick([text, f"({text})"])

    def integer(self, depth):
        if not depth:
            return self.pick(INTEGERS)
        a, b, c = (self.integer(self.random.randrange(depth)) for _ in range(3))
        return self.pick(5 * [self.loosely(f"{a} {self.pick(OPERATORS)} {b}")] + [
            f"{self.pick('-+~!')} {a}",
            f"({self.pick(INTEGER_TYPES)}) {a}",
            self.loosely(f"{a} {self.pick('/%')} ({self.pick(['2 +', '-2 -'])} (({b}) & 63))"),
            f"(({a}) {self.pick(['<<', '>>'])} (({b}) & 31))",
            f"({a} ? {b} : {c})",
            f"numbers[({a}) & 7]",
            f"sizeof(+ {a})",
            f"(({self.real(depth - 1)}) {self.pick(['<', '>=', '==', '&&'])} ({a}))",
        ])

    def real(self, depth):
        if not depth:
            return self.pick(REALS)
        a = self.real(depth - 1)
        return self.pick([f"{a} {self.pick('+-*')} ({self.integer(depth - 1)})", f"({a}) / {self.pick(REALS)}",
                          f"- {a}", f"(float) ({self.integer(depth - 1)})", f"(yes ? {self.pick(INTEGERS)} : {a})"])

    def expression(self):
        return f"+({self.integer(4) if self.random.random() < 0.9 else self.real(2)})"


def add_file_note(core, program):
    """QEMU leaves out the note in which Linux names the mapped files. There is room for it after the others."""
    data = bytearray(core.read_bytes())
    order, word = "<>"[data[5] - 1], "IQ"[data[4] - 1]
    (table,) = struct.unpack_from(order + word, data, 24 + struct.calcsize(word))
    header = struct.Struct(f"{order}6{word}")  # type, offset, address, physical, size in the file, in memory
    notes = list(header.unpack_from(data, table))
    listing = subprocess.run(["readelf", "-lW", program], capture_output=True, text=True, check=True).stdout
    loads = [[int(field, 16) for field in line.split()[1:5]] for line in listing.splitlines() if " LOAD " in line]
    files = [(start & -PAGE, (start + size + PAGE - 1) & -PAGE, offset & -PAGE) for offset, start, _, size in loads]
    body = struct.pack(f"{order}{2 + 3 * len(files)}{word}", len(files), 1, *sum(files, ()))
    body += (bytes(program) + b"\0") * len(files)
    note = struct.pack(f"{order}3I8s", 5, len(body), NT_FILE, b"CORE") + body + bytes(-len(body) % 4)
    end = notes[1] + notes[4]
    data[end:end + len(note)] = note
    notes[4] += len(note)
    header.pack_into(data, table, *notes)
    core.write_bytes(data)


def crash(machine, folder, expressions):
    """Gives the arguments that open the program's core, and the lines that it printed."""
    compiler, emulator, flags = MACHINES[machine]
    for tool in (compiler, emulator):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    (folder / "main.c").write_text(PROGRAM.replace("EXPRESSIONS", "".join(f"SHOW(({e}))\n" for e in expressions)))
    subprocess.run([compiler, *flags, "-g", "-w", "-static", "-fwrapv", "-ffp-contract=off",
                    f"-I{ROOT}/tests/programs", "main.c", "-o", "program"], cwd=folder, check=True)
    if 0 <= resource.getrlimit(resource.RLIMIT_CORE)[1] < CORE_LIMIT:
        pytest.skip("core files are forbidden here")
    printed = subprocess.run([emulator, "-s", "262144", "./program"], cwd=folder, capture_output=True, text=True,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (CORE_LIMIT,) * 2)).stdout
    core = next(folder.glob("qemu_*.core"))
    add_file_note(core, folder / "program")
    return [core], printed.splitlines()


def evaluate(target, expressions):
    output = run("--json", *target, *(word for text in expressions for word in ("-c", f"print ({text})"))).stdout
    return [json.loads(line, parse_int=lambda text: -0.0 if text == "-0" else int(text))["rows"][0]
            for line in output.splitlines()]


def as_printed(row):
    name = row["type"]
    return name, float(row["value"]).hex() if name in ("float", "double") else row["value"]


def parse_printed(line):
    name, value = line.split("=")
    return name, float.fromhex(value).hex() if name in ("float", "double") else int(value)


@pytest.fixture(scope="module", params=MACHINES)
def crashed(request, tmp_path_factory):
    generator = Generator(SEED * 100 + list(MACHINES).index(request.param))
    expressions = CHOSEN + [generator.expression() for _ in range(RANDOM_EXPRESSIONS)]
    return (expressions, *crash(request.param, tmp_path_factory.mktemp(request.param), expressions))


def test_types_and_values_are_the_compilers(crashed):
    expressions, target, printed = crashed
    ours = evaluate(target, expressions)
    assert len(ours) == len(printed) == len(expressions)
    assert [(text, as_printed(row), line) for text, row, line in zip(expressions, ours, printed)
            if as_printed(row) != parse_printed(line)] == []


def test_json_nests_as_the_type_does(crashed):
    shape, flags, some, long_real, link, label = (row["value"] for row in evaluate(
        crashed[1], ["*first", "flags", "middle[-1]@3", "ld", "&shapes[1].link", "first->label"]))
    assert shape.pop("both") in (0x10002, 0x20001) and shape.pop("hook").startswith("0x")
    assert shape == {"tag": 97, "id": 7, "halves": [1, 2], "link": {"next": link}, "name": "square", "label": label,
                     "colour": "GREEN", "weight": 1.5, "address": [82, 0, 9], "grid": [[1, 2, 3], [4, 5, 6]]}
    assert flags == {"one": 1, "small": -11, "middle": 0xabcde, "whole": 0xf0000001, "narrow": 300,
                     "broad": 0xfedcba9876, "truth": True}
    assert (some, long_real) == ([-1, 5, -9], -2.5)


def test_text_is_an_initializer(crashed):
    lines = [line.strip() for line in run(*crashed[1], "print *first").stdout.splitlines()]
    assert lines[:3] == ["(struct shape) {", ".tag = 97 'a',", ".id = 7,"]
    assert {'.name = "square",', ".colour = GREEN,", ".weight = 1.5,", "{4, 5, 6},"} <= set(lines)
    for ending in (r' "say \"hi\"\n",', " <twice>,"):
        assert any(line.endswith(ending) for line in lines)
    assert run(*crashed[1], "print --nonzero --hex shapes[1]").stdout.split() == \
        '(struct shape) { .id = 0x8, .name = "circle", }'.split()
    assert run(*crashed[1], "print --length 2 numbers").stdout == "(int[8]) {3, -1, ...}\n"
    assert ".link = {...}," in run(*crashed[1], "print --depth 1 *first").stdout
