"""The big-endian MIPS kernel and its busybox, built from Debian's sources because Debian ships neither."""
import shutil
import tempfile
from pathlib import Path

from .debian import HOST_ARCH, Archive
from .host import CACHE, JOBS, SOURCES, cached, digest, find, run
from .profiles import Profile

CONFIG = SOURCES / "malta.config"


def collect_kernel(profile: Profile, build: Path, tree: Path) -> None:
    """Lay a finished build out like an unpacked kernel package."""
    for folder in ("boot", "modules", "usr/lib/debug"):
        (tree / folder).mkdir(parents=True)
    strip = (f"{profile.tool_prefix}strip", "--strip-debug")
    run(*strip, build / "vmlinux", "-o", tree / "boot/vmlinuz")
    for module in build.rglob("*.ko"):
        run(*strip, module, "-o", tree / "modules" / module.name)
    shutil.copy(build / ".config", tree / "boot/config-malta")
    for name in ("vmlinux", "System.map"):
        shutil.copy(build / name, tree / "usr/lib/debug")


def kernel_tree(profile: Profile) -> Path:
    def fill(tree: Path) -> None:
        package = Archive(profile.suite, HOST_ARCH).unpack("linux-source", ["linux-source-6.1"])
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            run("tar", "-xf", find(package, "linux-source-*.tar.xz"), "--strip-components=1", "-C", work)
            make = ("make", "-C", work, JOBS, "ARCH=mips", f"CROSS_COMPILE={profile.tool_prefix}")
            run(*make, f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig")
            run(*make, "vmlinux", "modules")
            collect_kernel(profile, Path(work), tree)

    return cached(CACHE / f"malta-{digest(CONFIG)}", fill)


def busybox_tree(profile: Profile) -> Path:
    def fill(tree: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            source = Archive(profile.suite, HOST_ARCH, sources=True).unpack_source("busybox", Path(work))
            shutil.copy(source / "debian/config/pkg/static", source / ".config")
            run("make", "-C", source, JOBS, f"CROSS_COMPILE={profile.tool_prefix}", "busybox")
            (tree / "bin").mkdir()
            shutil.copy(source / "busybox", tree / "bin")

    return cached(CACHE / f"busybox-{profile.arch}", fill)
