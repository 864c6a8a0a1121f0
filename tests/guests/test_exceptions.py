"""
An oops inside an interrupt, read from bare RAM. The lab's dumps have none on these kernels, so each is booted for a
moment. The arm64 kernels are built for 52 address bits, and get processors that have 48.
"""
import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from support import guest, rows

SYSRQ_C = b"\x01bc"  # QEMU's escape for a break, and the key


@dataclass
class Machine:
    arch: str
    cpu: str
    function: str = "sysrq_handle_crash"  # it must not have run yet, or QEMU would keep its translation
    keys: bytes = SYSRQ_C
    files: tuple = ()

    @property
    def is_mips(self):
        return self.arch.startswith("mips")

    @property
    def program(self):
        return f"qemu-system-{self.arch if self.is_mips else 'aarch64'}"

    @property
    def ram_start(self):
        return 0 if self.is_mips else 0x40000000

    @property
    def bad_load(self):
        """lw v0, 0(zero); on arm64 a load from a small number that is passed in x0: ldr x0, [x0]"""
        return (0x8c020000 if self.is_mips else 0xf9400000).to_bytes(4, "big" if self.arch == "mips" else "little")


DEBIAN_FILES = (("--btf", "vmlinux.btf"), ("--symbols", "System.map"))
MACHINES = {
    "mips-6.1-btf": Machine("mips", "24Kf", "serial8250_rx_chars", b"x"),
    "mipsel-6.1": Machine("mipsel", "24Kf", files=DEBIAN_FILES),
    "mips64el-6.1": Machine("mips64el", "5KEc", files=DEBIAN_FILES),
    "arm64-6.12-16k": Machine("arm64", "neoverse-n1"),
    "arm64-new": Machine("arm64", "cortex-a57"),
}


def read_until(qemu, text):
    lines = []
    for line in qemu.stdout:
        lines.append(line.decode(errors="replace").rstrip())
        if text in lines[-1]:
            return "\n".join(lines)
    pytest.fail(f"the guest never printed '{text}':\n" + "\n".join(lines[-20:]))


def oops_in_interrupt(machine, kernel, ram, raw):
    """Make the function's first instruction a bad load, and type the keys. Gives what the console then printed."""
    board, console = ("malta", "ttyS0") if machine.is_mips else ("virt", "ttyAMA0")
    command = ["timeout", "120", machine.program, "-M", f"{board},memory-backend=ram", "-cpu", machine.cpu, "-m", "256",
               "-object", f"memory-backend-file,id=ram,size=256M,share=on,mem-path={ram}", "-nodefaults",
               "-nic", "none", "-display", "none", "-serial", "mon:stdio", "-kernel", kernel,
               "-append", f"console={console} sysrq_always_enabled rootdelay=1000 cryptomgr.notests"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as qemu:
        try:
            read_until(qemu, "before mounting root")
            (function,) = rows(ram, *raw, "sym", machine.function)
            (place,) = rows(ram, *raw, "vtop", function["address"])
            with open(ram, "r+b") as memory:
                memory.seek(int(place["physical"], 16) - machine.ram_start)
                memory.write(machine.bad_load)
            qemu.stdin.write(machine.keys)
            return read_until(qemu, "end Kernel panic")
        finally:
            qemu.terminate()


@pytest.mark.parametrize("name", MACHINES)
def test_the_stack_crosses_an_exception_and_an_interrupt(name, tmp_path):
    machine, folder, ram = MACHINES[name], guest(name), tmp_path / "ram"
    if not shutil.which(machine.program):
        pytest.skip("QEMU is not installed: run tests/vm/setup")
    raw = ["--raw", f"{machine.arch}@{machine.ram_start:#x}"]
    console = oops_in_interrupt(machine, folder / "vmlinuz", ram, raw)
    (task,) = rows(ram, *raw, *(word for option, file in machine.files for word in (option, folder / file)), "bt")
    ram.unlink()

    frames = task["frames"]
    oops, interrupt = [i for i, frame in enumerate(frames) if frame["interrupted"]]
    assert frames[0]["function"] in ("panic", "vpanic") and all(frame["guessed"] for frame in frames)
    assert (frames[oops]["function"], frames[oops]["offset"]) == (machine.function, 0)

    trace = re.search(r"(?is)Call trace:(.*?)Code:", console).group(1)
    if machine.is_mips:
        printed = [int(address, 16) for address in re.findall(r"\[<(\w+)>\]", trace)]
        unwound = [int(frame["address"], 16) for frame in frames[oops:]]
        assert len(printed) > interrupt - oops and unwound[:len(printed)] == printed
        return
    # arm64 prints a caller that is only in x30 apart from the others, or not at all.
    unwound = [f"{frame['function']}+{frame['offset']:#x}" for frame in frames[oops:]]
    assert unwound.pop(1) == re.search(r"lr : (\S+)/", console).group(1)
    assert unwound == re.findall(r"(?m) (\S+)/0x\w+(?: \(P\))?$", trace)
