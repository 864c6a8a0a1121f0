"""One whole dump of each of the lab's kernels, for the tests of the subsystem walkers."""
from support import COMPLETE, guest, rows, truth, truth_blocks

DEBIAN_MIPS = ("--btf", "vmlinux.btf", "--symbols", "System.map")

# makedumpfile drops pages in use from x86_64-new, so there it is QEMU's dump, taken a second before the crash.
KERNELS = {
    "x86_64-5.10": ("vmcore.zstd",),
    "x86_64-6.1": ("vmcore.zstd",),
    "x86_64-6.12": ("vmcore.zstd",),
    "x86_64-new": ("qemu.elf",),
    "arm64-6.1": ("vmcore.zstd",),
    "arm64-6.12-16k": ("vmcore.elf",),
    "arm64-new": ("vmcore.elf",),
    "mips64el-6.1": ("ram.raw", "--raw", "mips64el", *DEBIAN_MIPS),
    "mipsel-6.1": ("ram.raw", "--raw", "mipsel", *DEBIAN_MIPS),
    "mips-6.1-btf": ("ram.raw", "--raw", "mips"),
}


class Kernel:
    def __init__(self, name, *arguments):
        self.name = name
        self.folder = guest(name)
        self.arguments = [self.folder / word if (self.folder / word).exists() else word
                          for word in arguments or KERNELS[name]]

    def rows(self, command, status=COMPLETE):
        return rows(*self.arguments, command, status=status)

    def truth(self, name):
        return truth(self.folder, name)

    def has_truth(self, name):
        return (self.folder / "truth" / name).exists()

    def blocks(self, name):
        return truth_blocks(self.folder, name)

    def facts(self, name):
        """A truth file of `key value` lines."""
        return dict(line.split(" ", 1) for line in self.truth(name).splitlines())
