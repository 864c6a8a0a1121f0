"""Copy a kernel dump with one of the ordinary accidents that real dumps suffer.

  cut-90, cut-50  the disk filled up: only the first 90% or 50% of the file is left
  cut-header      the file ends inside its header
  holes           about 1% of the file's 4 KiB blocks are zeroed
  bitflips        300 single bits are flipped
  no-note         the VMCOREINFO note is gone; memory is intact
  wrong-note      the note's KERNELOFFSET and SYMBOL values are another boot's; memory is intact
  task-loop       one task's tasks.next points back to an earlier task
  task-wild       one task's tasks.next points to an unmapped address

The note kinds take a 64-bit little-endian ELF or kdump (not flattened) dump. The task kinds take
such an ELF dump with virtual addresses, and need --truth and bpftool. The same seed gives the same file.
"""
import argparse
import mmap
import random
import re
import struct
import subprocess
from pathlib import Path

KINDS = "cut-90 cut-50 cut-header holes bitflips no-note wrong-note task-loop task-wild".split()
BLOCK = 4096
PT_LOAD, PT_NOTE = 1, 4
UNMAPPED = 0xFFFF_FFFF_FFFF_0000  # canonical, and above everything that the kernel maps


def word(dump: mmap.mmap, at: int, code: str = "Q") -> int:
    return int(struct.unpack_from("<" + code, dump, at)[0])


def segments(dump: mmap.mmap, kind: int) -> list[int]:
    """File offsets of the program headers of one type."""
    if dump[:6] != b"\x7fELF\x02\x01":
        raise ValueError("this kind does not apply to this dump's format")
    headers = (word(dump, 32) + index * word(dump, 54, "H") for index in range(word(dump, 56, "H")))
    return [at for at in headers if word(dump, at, "I") == kind]


def lower(digits: bytes, slide: int) -> int:
    """A small KERNELOFFSET wraps round, so that it keeps its place in the note."""
    return (int(digits, 16) - slide) % (1 << 4 * len(digits))


def damage_note(dump: mmap.mmap, kind: str, rng: random.Random) -> str:
    sub_header = word(dump, 428, "I") if dump[:8] == b"KDUMP   " else 0
    if sub_header:
        start, size_at = word(dump, sub_header + 48), sub_header + 56
    else:
        header = segments(dump, PT_NOTE)[0]
        start, size_at = word(dump, header + 8), header + 32
    end = start + word(dump, size_at)
    name = dump.find(b"VMCOREINFO\0", start, end)
    if name < 0:
        raise ValueError("the dump has no VMCOREINFO note")
    note, text, length = name - 12, name + 12, word(dump, name - 8, "I")
    if kind == "no-note":
        after = min(end, text + (length + 3) // 4 * 4)
        dump[note:end] = dump[after:end] + bytes(after - note)
        struct.pack_into("<Q", dump, size_at, end - start - (after - note))
        if sub_header:  # kdump also points straight at the text: offset_vmcoreinfo, size_vmcoreinfo
            struct.pack_into("<QQ", dump, sub_header + 32, 0, 0)
        return f"removed the note at file offset {note:#x}"
    slide = rng.randrange(1, 32) << 21  # KASLR moves the kernel in steps of 2 MiB
    stale = re.sub(rb"(?m)^(KERNELOFFSET=|SYMBOL\(\w+\)=)([0-9a-f]+)$",
                   lambda match: b"%s%0*x" % (match[1], len(match[2]), lower(match[2], slide)),
                   dump[text:text + length])
    dump[text:text + length] = stale
    return f"lowered the note's addresses by {slide:#x}"


def damage_task(dump: mmap.mmap, kind: str, rng: random.Random, truth: Path) -> str:
    loads = [struct.unpack_from("<QQ8xQ", dump, at + 8) for at in segments(dump, PT_LOAD)]

    def place(address: int) -> int:
        for offset, start, size in loads:
            if start <= address < start + size:
                return int(offset + address - start)
        raise ValueError(f"no PT_LOAD holds {address:#x}")

    btf = subprocess.check_output(["bpftool", "btf", "dump", "file", truth / "vmlinux.btf"], text=True)
    member = re.search(r"STRUCT 'task_struct' .*\n(?:\t.*\n)*?\t'tasks' .*bits_offset=(\d+)", btf)
    symbol = re.search(r"(?m)^([0-9a-f]+) \w init_task$", (truth / "kallsyms").read_text())
    if not member or not symbol:
        raise ValueError(f"{truth} does not describe init_task.tasks")
    nodes = [int(symbol[1], 16) + int(member[1]) // 8]
    while (node := word(dump, place(nodes[-1]))) not in nodes:
        nodes.append(node)
    victim = rng.randrange(len(nodes) // 3, 2 * len(nodes) // 3)
    target = nodes[rng.randrange(1, victim)] if kind == "task-loop" else UNMAPPED
    struct.pack_into("<Q", dump, place(nodes[victim]), target)
    return f"tasks.next at {nodes[victim]:#x} (task {victim} of {len(nodes) - 1}) is now {target:#x}"


def damage(dump: mmap.mmap, kind: str, rng: random.Random, truth: Path) -> str:
    """Change the bytes in place and say what changed."""
    if kind == "holes":
        blocks = rng.sample(range(len(dump) // BLOCK), max(1, len(dump) // BLOCK // 100))
        for block in blocks:
            dump[block * BLOCK:(block + 1) * BLOCK] = bytes(BLOCK)
        return f"zeroed {len(blocks)} blocks"
    if kind == "bitflips":
        for bit in rng.sample(range(len(dump) * 8), 300):
            dump[bit // 8] ^= 1 << bit % 8
        return "flipped 300 bits"
    return damage_note(dump, kind, rng) if kind.endswith("note") else damage_task(dump, kind, rng, truth)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", metavar="KIND", choices=KINDS, help="one of the accidents above")
    parser.add_argument("source", metavar="IN", type=Path, help="the sound dump; never changed")
    parser.add_argument("output", metavar="OUT", type=Path, help="the damaged copy")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="default: 0")
    parser.add_argument("--truth", metavar="DIR", type=Path,
                        help="folder with the kernel's kallsyms and vmlinux.btf (default: truth beside IN)")
    args = parser.parse_args()
    try:
        if args.output.exists() and args.output.samefile(args.source):
            raise ValueError("IN and OUT are the same file")
        with args.source.open("rb") as source:
            dump = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_COPY)
        cuts = {"cut-90": len(dump) * 9 // 10, "cut-50": len(dump) // 2, "cut-header": 256}
        size = cuts.get(args.kind, len(dump))
        report = f"kept {size} of {len(dump)} bytes" if args.kind in cuts else damage(
            dump, args.kind, random.Random(args.seed), args.truth or args.source.parent / "truth")
        args.output.write_bytes(memoryview(dump)[:size])
    except (OSError, ValueError, IndexError, struct.error, subprocess.CalledProcessError) as error:
        parser.exit(1, f"damage: {error}\n")
    print(f"{args.kind}: {report}")
    return 0
