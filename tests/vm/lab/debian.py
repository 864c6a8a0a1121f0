"""Debian packages of any suite and architecture, unpacked into the cache."""
import getpass
import re
from pathlib import Path

from .host import CACHE, LabError, cached, locked, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOST_ARCH = "amd64"


class Archive:
    """One Debian suite and architecture, with apt state of its own: nothing is installed."""

    def __init__(self, suite: str, arch: str, sources: bool = False):
        self.root = CACHE / (f"{suite}-source" if sources else f"{suite}-{arch}")
        self.conf = self.root / "apt.conf"
        with locked(self.root):
            if not (self.root / "ready").exists():
                self._fetch_lists("deb-src" if sources else "deb", suite, arch)

    def _fetch_lists(self, kind: str, suite: str, arch: str) -> None:
        for folder in ("lists/partial", "apt/archives/partial", "empty"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / "status").touch()
        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise LabError("apt knows no Debian mirror: run apt-get update")
        (self.root / "sources.list").write_text(f"{kind} [signed-by={KEYRING}] {mirrors[0]} {suite} main\n")
        self.conf.write_text(f"""
            Dir::Etc::SourceList "{self.root}/sources.list"; Dir::Etc::SourceParts "{self.root}/empty";
            Dir::State::Lists "{self.root}/lists"; Dir::State::status "{self.root}/status";
            Dir::Cache "{self.root}/apt"; APT::Architecture "{arch}"; APT::Architectures "{arch}";
            APT::Sandbox::User "{getpass.getuser()}";""")
        run("apt-get", "-c", self.conf, "update")
        (self.root / "ready").touch()

    def depends(self, package: str, pattern: str, *flags: str) -> list[str]:
        def ask(folder: Path) -> None:
            answer = run("apt-cache", "-c", self.conf, "depends", "--important", *flags, package)
            (folder / "listing").write_text(answer)

        # apt takes seconds to answer, and the lists never change once fetched.
        listing = (cached(self.root / "depends" / "".join((package, *flags)), ask) / "listing").read_text()
        return sorted(set(re.findall(rf"Depends: ({pattern})$", listing, re.M)))

    def unpack(self, name: str, packages: list[str]) -> Path:
        def fill(tree: Path) -> None:
            run("apt-get", "-c", self.conf, "download", *packages, cwd=tree)
            for deb in list(tree.glob("*.deb")):
                run("dpkg-deb", "-x", deb, tree)
                deb.unlink()

        return cached(self.root / name, fill)

    def unpack_source(self, package: str, folder: Path) -> Path:
        run("apt-get", "-c", self.conf, "source", package, cwd=folder)
        return next(path for path in folder.glob(f"{package}-*") if path.is_dir())
