"""The compiler cannot see a typo in a field path, so each must resolve on at least one real kernel."""
import subprocess
from pathlib import Path

from support import PROGRAM, guest

KERNELS = [
    ("x86_64-5.10", "vmcore.zstd"),
    ("x86_64-6.1", "vmcore.zstd"),
    ("x86_64-6.12", "vmcore.zstd"),
    ("x86_64-new", "qemu.elf"),
    ("arm64-6.1", "vmcore.zstd"),
    ("arm64-6.12-16k", "vmcore.elf"),
    ("arm64-new", "vmcore.elf"),
    ("mips64el-6.1", "ram.raw", "--raw", "mips64el", "--btf", "vmlinux.btf", "--symbols", "System.map"),
    ("mipsel-6.1", "ram.raw", "--raw", "mipsel", "--btf", "vmlinux.btf", "--symbols", "System.map"),
]
# Their paths are tried in tests/cli/test_zephyr_threads.py.
ZEPHYR_STRUCTS = {"k_thread", "k_mutex", "z_kernel", "z_heap", "sys_heap", "_cpu", "_dnode", "_wait_q_t", "rbnode"}


def test_every_path_resolves_on_some_kernel():
    resolved, unresolved = set(), set()
    for name, *arguments in KERNELS:
        listing = subprocess.check_output([PROGRAM.parent / "tests/list-paths", *arguments], cwd=guest(name), text=True)
        for line in listing.splitlines():
            if line.split()[1] not in ZEPHYR_STRUCTS:
                (resolved if line[0] == "1" else unresolved).add(line[2:].strip())
    lines = Path(__file__).with_name("paths-of-other-kernels.txt").read_text().splitlines()
    excused = {line for line in lines if line and not line.startswith("#")}
    assert len(resolved) > 100
    assert sorted(unresolved - resolved) == sorted(excused)
