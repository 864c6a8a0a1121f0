"""ELF files on which libelf and libdw, left to themselves, would say nothing, hang or mislead."""
import os
import struct
import subprocess

import pytest

from process_support import build, core_for, tool
from support import FAILED, PARTIAL, PROGRAM, SAMPLE, rows, run

GRID = [[1, 2, 3], [4, 5, -6]]
SHT_SYMTAB_SHNDX, SHN_XINDEX, SHF_COMPRESSED, ZSTD = 18, 0xffff, 0x800, 2


class Elf:
    """The bytes of a 64-bit little-endian file."""
    FIELDS = {"type": (4, "I"), "flags": (8, "Q"), "offset": (24, "Q"), "size": (32, "Q"), "link": (40, "I")}

    def __init__(self, path):
        self.path, self.data = path, bytearray(path.read_bytes())
        self.table, count, names = struct.unpack_from("<Q12xHH", self.data, 40)
        (strings,) = struct.unpack_from("<Q", self.data, self.table + 64 * names + 24)
        starts = (strings + struct.unpack_from("<I", self.data, self.table + 64 * i)[0] for i in range(count))
        self.names = [self.data[start:self.data.index(0, start)].decode() for start in starts]

    def place(self, name, field):
        return "<" + self.FIELDS[field][1], self.data, self.table + 64 * self.names.index(name) + self.FIELDS[field][0]

    def get(self, name, field):
        return struct.unpack_from(*self.place(name, field))[0]

    def set(self, name, **fields):
        for field, number in fields.items():
            struct.pack_into(*self.place(name, field), number)

    def replace(self, name, contents, **fields):
        self.data += bytes(-len(self.data) % 8)
        self.set(name, offset=len(self.data), size=len(contents), **fields)
        self.data += contents

    def contents(self, name):
        return self.data[self.get(name, "offset"):][:self.get(name, "size")]

    def compress(self, name, claimed=None):
        packed = subprocess.run(["zstd", "-c"], input=self.contents(name), capture_output=True, check=True).stdout
        self.replace(name, struct.pack("<IIQQ", ZSTD, 0, claimed or self.get(name, "size"), 1) + packed,
                     flags=self.get(name, "flags") | SHF_COMPRESSED)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.path.write_bytes(self.data)


def layouts(folder, *flags):
    twin = build(folder / "twin.o", "layouts.c", "-c", "-DTWIN", *flags)
    return build(folder / "layouts", "layouts.c", "-no-pie", "-fno-pie", twin, *flags)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return layouts(tmp_path_factory.mktemp("layouts")).read_bytes()


@pytest.fixture
def program(built, tmp_path):
    (tmp_path / "layouts").write_bytes(built)
    core_for(tmp_path / "layouts")
    return tmp_path / "layouts"


def grid(program, *options):
    return rows(program.with_suffix(".core"), *options, "print node.grid")[0]["value"]


def complaints(program, *options):
    return run(program.with_suffix(".core"), *options, "print node.grid", status=(FAILED, PARTIAL)).stderr


def add_section(program, name, contents):
    (program.parent / "contents").write_bytes(contents)
    subprocess.run([tool("objcopy"), "--add-section", f"{name}={program.parent / 'contents'}", program], check=True)


def test_sections_under_zstd(program):
    with Elf(program) as elf:
        elf.compress(".debug_info")
        elf.compress(".debug_str")
    assert grid(program) == GRID


def test_compressed_btf(program, tmp_path):
    with Elf(build(tmp_path / "btf.o", "layouts.c", "-c", "-gbtf")) as elf:
        elf.compress(".BTF")
    assert rows(program.with_suffix(".core"), "--btf", elf.path, "print sizeof(struct straddling)")[0]["value"] == 6


def test_section_that_does_not_decompress(program):
    with Elf(program) as elf:
        elf.compress(".debug_str", claimed=elf.get(".debug_str", "size") + 1)
    assert ".debug_str is damaged" in complaints(program)


def test_strings_without_an_end(program):
    with Elf(program) as elf:
        elf.set(".debug_str", size=elf.get(".debug_str", "size") - 1)
    assert ".debug_str is damaged" in complaints(program)


def test_bombs_in_sections(program):
    add_section(program, ".BTF", bytes(100))
    with Elf(program) as elf:
        elf.compress(".BTF", claimed=(256 << 20) + 101 * len(elf.data))
    assert "limit of 100 times" in complaints(program)
    assert "limit of 256 MiB" in run(SAMPLE, "--btf", program, "ps", status=FAILED).stderr


def test_too_many_sections(program):
    with Elf(program) as elf:
        struct.pack_into("<H", elf.data, 60, 0)
        elf.set("", size=(1 << 20) + 1)
    os.truncate(program, 1 << 27)
    assert "limit of 1048576 sections" in complaints(program)


def test_symbols_with_extended_section_numbers(program):
    before = rows(program.with_suffix(".core"), "sym --all")
    with Elf(program) as elf:
        table, numbers = elf.contents(".symtab"), b""
        for at in range(6, len(table), 24):
            (number,) = struct.unpack_from("<H", table, at)
            is_ordinary = 0 < number < len(elf.names)
            numbers += struct.pack("<I", number * is_ordinary)
            struct.pack_into("<H", table, at, SHN_XINDEX if is_ordinary else number)
        elf.replace(".symtab", table)
        elf.replace(".comment", numbers, type=SHT_SYMTAB_SHNDX, link=elf.names.index(".symtab"))
    assert rows(program.with_suffix(".core"), "sym --all") == before and len(before) > 10


def test_cut_file_does_not_pass_for_stripped(program):
    os.truncate(program, program.stat().st_size - 1)
    assert "is cut short" in complaints(program) and "is cut short" in complaints(program, "--elf", program)


def test_damaged_entry_is_reported(program):
    listing = subprocess.run([tool("readelf"), "-wi", program], capture_output=True, text=True).stdout
    member = next(line for line in listing.splitlines() if "DW_TAG_member" in line)
    with Elf(program) as elf:
        elf.data[elf.get(".debug_info", "offset") + int(member.split("><")[1].split(">")[0], 16)] = 0x7f
    assert "may be missing" in run(program.with_suffix(".core"), "type struct bits", status=PARTIAL).stderr


def test_supplementary_dwarf_is_refused(program):
    add_section(program, ".debug_sup", b"\5\0\0shared.debug\0\0")
    assert "supplementary" in complaints(program)


def test_shared_dwarf_must_be_a_file(program):
    os.mkfifo(program.parent / "shared.debug")
    add_section(program, ".gnu_debugaltlink", b"shared.debug\0" + bytes(range(20)))
    assert "it needs shared.debug" in complaints(program)


@pytest.mark.parametrize("replace", [lambda path: None, os.mkfifo], ids=["missing", "fifo"])
def test_split_unit_that_is_no_file(tmp_path, replace):
    program = layouts(tmp_path, "-gsplit-dwarf")
    core_for(program)
    assert grid(program) == GRID
    for split in tmp_path.glob("*.dwo"):
        split.unlink()
        replace(split)
    assert ".dwo" in complaints(program) and ".dwo" in complaints(program, "--elf", program)


def test_file_that_is_written_over_while_mapped(program):
    done = subprocess.run([PROGRAM, "-i", program.with_suffix(".core")], capture_output=True, text=True, timeout=60,
                          input=f"print node.letter\nsym main | !sleep 0.05; : > {program}\nprint bits\n")
    assert done.returncode == FAILED and "was written over" in done.stderr


def test_a_dump_is_not_mapped(program):
    """A writable mapping of it would count against triage's limit on memory."""
    core = program.with_suffix(".core")
    maps = run("-i", core, input="sym main | !cat - /proc/$PPID/maps\n").stdout.splitlines()
    assert any(line.endswith(str(program)) for line in maps) and not any(line.endswith(str(core)) for line in maps)
