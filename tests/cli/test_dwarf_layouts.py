"""Every way in which DWARF describes a type gives the values that the source has, in both byte orders."""
import struct

import pytest

from process_support import build
from support import rows

NT_AUXV, NT_FILE, AT_ENTRY = 6, 0x46494c45, 9
ET_CORE, PT_LOAD, PT_NOTE = 4, 1, 4
START = 0x400000


def core_for(program):
    """A core that holds only the first page of a program that is not position-independent."""
    data = program.read_bytes()
    order, is_64 = "<" if data[5] == 1 else ">", data[4] == 2
    word = "Q" if is_64 else "I"

    def pack(layout, *fields):
        return struct.pack(order + layout.replace("W", word), *fields)

    def note(kind, contents):
        return pack("III", 5, len(contents), kind) + b"CORE\0\0\0\0" + contents + bytes(-len(contents) % 4)

    def segment(kind, offset, address, size):
        flags, places = 5, (offset, address, 0, size, size)
        return pack("II6W", kind, flags, *places, 0) if is_64 else pack("8I", kind, *places, flags, 0)

    machine, _, entry = struct.unpack_from(order + "HI" + word, data, 18)
    notes = note(NT_AUXV, pack("WW", AT_ENTRY, entry)) + note(
        NT_FILE, pack("5W", 1, 4096, START, START + (1 << 20), 0) + bytes(program) + b"\0")
    segments = segment(PT_NOTE, 512, 0, len(notes)) + segment(PT_LOAD, 4096, START, 4096)
    size = 64 if is_64 else 52
    header = data[:16] + pack("HHIWWWI6H", ET_CORE, machine, 1, 0, size, 0, 0, size, len(segments) // 2, 2, 0, 0, 0)
    core = program.with_suffix(".core")
    core.write_bytes(((header + segments).ljust(512, b"\0") + notes).ljust(4096, b"\0") + data[:4096])
    return core


BUILDS = [(compiler, [f"-gdwarf-{version}"]) for compiler in ("gcc", "clang", "mips-linux-gnu-gcc")
          for version in (2, 3, 4, 5)]
BUILDS += [("gcc", ["-gdwarf-2", "-gstrict-dwarf"]), ("gcc", ["-gdwarf-4", "-fdebug-types-section"]),
           ("gcc", ["-gdwarf-5", "-fdebug-types-section"]), ("gcc", ["-gdwarf64"]), ("aarch64-linux-gnu-gcc", [])]


@pytest.mark.parametrize("compiler, flags", BUILDS, ids=lambda part: "".join(part))
def test_values_are_the_sources(tmp_path, compiler, flags):
    twin = build(tmp_path / "twin.o", "layouts.c", "-c", "-DTWIN", *flags, compiler=compiler)
    core = core_for(build(tmp_path / "layouts", "layouts.c", "-no-pie", "-fno-pie", twin, *flags, compiler=compiler))

    def printed(expression):
        return rows(core, "print", expression)[0]

    assert printed("bits")["value"] == {
        "first": 5, "second": -3, "third": -60000, "flag": True, "huge": -400000000000, "level": "LOW"}
    assert printed("straddling")["value"] == {"lead": 9, "across": -123456789, "tail": 8000}
    assert printed("node.grid")["value"] == [[1, 2, 3], [4, 5, -6]]
    assert printed("node.letter + LOW + (wide == WIDE && wide > 0)")["value"] == ord("A") - 3 + 1
    assert printed("node.visit")["type"] == "int (*)(struct node *, ...)"
    assert printed("shared_name")["value"] == [7, 8]
