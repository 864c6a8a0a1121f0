"""The big-endian MIPS kernels and their tools, built from Debian's sources because Debian ships none."""
import shutil
import tempfile
from pathlib import Path

from .debian import HOST_ARCH, Archive
from .host import CACHE, GUEST_SOURCES, JOBS, SOURCES, cached, digest, find, run
from .profiles import TRIPLETS, Profile

CONFIG = SOURCES / "malta.config"
CAPTURE_CONFIG = SOURCES / "malta-capture.config"
CAPTURE_INIT = GUEST_SOURCES / "malta-capture-init"
CAPTURE_RESERVATION = "32M@128M"  # as CAPTURE_CONFIG expects it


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


def build_kernel(profile: Profile, config: Path, work: Path, *targets: str) -> None:
    package = Archive(profile.suite, HOST_ARCH).unpack("linux-source", ["linux-source-6.1"])
    run("tar", "-xf", find(package, "linux-source-*.tar.xz"), "--strip-components=1", "-C", work)
    make = ("make", JOBS, "ARCH=mips", f"CROSS_COMPILE={profile.tool_prefix}")
    run(*make, f"KCONFIG_ALLCONFIG={config}", "allnoconfig", cwd=work)
    run(*make, *targets, cwd=work)


def kernel_tree(profile: Profile) -> Path:
    def fill(tree: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            build_kernel(profile, CONFIG, Path(work), "vmlinux", "modules")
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


def capture_tools(profile: Profile) -> Path:
    """A folder with a static kexec, and the capture kernel with its root filesystem inside."""
    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            source = Archive(profile.suite, HOST_ARCH, sources=True).unpack_source("kexec-tools", Path(work))
            run("./configure", f"--host={TRIPLETS[profile.arch]}", "--without-zlib", "--without-lzma", "--without-xen",
                "LDFLAGS=-static", cwd=source)
            run("make", JOBS, "build/sbin/kexec", cwd=source)
            shutil.copy(source / "build/sbin/kexec", folder)
            kernel = Path(work, "linux")
            shutil.copytree(busybox_tree(profile), kernel / "initramfs")
            shutil.copy(CAPTURE_INIT, kernel / "initramfs/init")
            build_kernel(profile, CAPTURE_CONFIG, kernel, "vmlinux")
            shutil.copy(kernel / "vmlinux", folder)

    return cached(CACHE / f"malta-capture-{digest(CAPTURE_CONFIG, CAPTURE_INIT)}", fill)
