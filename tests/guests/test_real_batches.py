"""`inquest triage` and `inquest diff` on the lab's dumps."""
import json

from kernels import Kernel
from support import COMPLETE, PARTIAL, guest, run
from triage_support import grouped, triage

READ = (COMPLETE, PARTIAL)


def planted(cause, profile="x86_64-6.1"):
    return guest(f"crash-{cause}-{profile}") / "vmcore.zstd"


def facts(cause):
    return Kernel(f"crash-{cause}-x86_64-6.1", "vmcore.zstd").facts("planted")


def test_one_group_for_each_planted_bug():
    bugs = [[str(planted(cause, profile)) for profile in ("arm64-6.1", "x86_64-6.1")]
            for cause in ("bug", "deadlock", "null-call", "soft-lockup")]
    result = triage(*sum(bugs, []), guest("x86_64-6.1") / "qemu.elf", status=READ)
    groups = grouped(result)
    assert groups.pop(None) == [str(guest("x86_64-6.1") / "qemu.elf")]
    assert sorted(groups.values()) == bugs and result["failed"] == []


def test_the_parts_of_a_split_dump_are_one_crash(tmp_path):
    for name, source in [("a", "vmcore.split2"), ("b", "vmcore.zstd"), ("c", "vmcore.split1")]:
        (tmp_path / name).symlink_to(guest("x86_64-6.1") / source)
    for _ in range(2):
        result = triage(".", "--resume", "state", cwd=tmp_path)
        assert grouped(result) == {"sysrq": ["./a", "./b"]} and result["groups"][0]["details"][0]["parts"] == 2


def test_diff_compares_the_options_of_mounts_that_both_have():
    kernels = [Kernel(name) for name in ("x86_64-6.1", "arm64-6.1")]
    expected = [next(line.split()[-1] for line in kernel.truth("mountinfo").splitlines() if " /dev " in line)
                for kernel in kernels]
    rows = json.loads(run("diff", "--json", *(kernel.arguments[0] for kernel in kernels), status=READ).stdout)["rows"]
    assert [[row["a"], row["b"]] for row in rows if (row["section"], row["name"]) == ("super_options", "/dev")] == \
        [expected]


def test_diff_finds_the_leak():
    rows = json.loads(run("diff", "--json", planted("oom"), planted("slab-leak")).stdout)["rows"]
    largest = next(row for row in rows if row["section"] == "slabs")
    assert (largest["name"], largest["a"]) == (facts("slab-leak")["cache"], None)
    assert [(row["name"], row["a"]) for row in rows if row["section"] == "modules"] == [("planted", None)]
