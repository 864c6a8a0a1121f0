"""The generic walkers and the stages on each kernel, against what the guest said of itself."""
import re

import pytest
from support import guest, rows, truth

KERNELS = ["x86_64-5.10", "x86_64-6.1", "x86_64-6.12", "x86_64-new", "arm64-6.1", "arm64-6.12-16k", "arm64-new",
           "mips-6.1-kdump"]


@pytest.fixture(scope="module", params=KERNELS)
def folder(request):
    return guest(request.param)


def ask(folder, pipeline):
    return rows(folder / ("vmcore.elf" if folder.name.startswith("mips") else "qemu.elf"), pipeline)


def holder(folder):
    return re.search(r"(?m)^pid (\d+)", truth(folder, "holder"))[1]


def test_list_of_devices(folder):
    mtus = re.findall(r"(?m)^\d+: (\w+): .* mtu (\d+)", truth(folder, "ip-addr"))
    assert len(mtus) > 1
    assert ask(folder, "list init_net.dev_base_head net_device dev_list | select name, mtu | sort mtu") == \
        [{"name": name, "mtu": int(mtu)} for name, mtu in sorted(mtus, key=lambda pair: int(pair[1]))]


def test_superblocks_of_mounts(folder):
    expected = re.findall(r"(?m)^/dev/(\w+) \S+ xfs ", truth(folder, "mounts"))
    found = ask(folder, 'mounts | where fstype == "xfs" | member mnt.mnt_sb | print s_id')
    assert [row["value"] for row in found] == expected and expected


def test_tree_of_mappings(folder):
    walk = "rbtree mm->mm_rb vm_area_struct vm_rb" if folder.name == "x86_64-5.10" else "maple mm->mm_mt vm_area_struct"
    expected = [(int(start, 16), int(end, 16)) for start, end in
                re.findall(r"(?m)^(\w+)-(\w+) (?!.*vsyscall)", truth(folder, "holder-maps"))]
    found = ask(folder, f"ps {holder(folder)} | {walk} | select vm_start, vm_end")
    assert [(row["vm_start"], row["vm_end"]) for row in found] == expected


def test_array_of_open_files(folder):
    expected = sorted(int(fd) for fd in re.findall(r" (\d+) -> ", truth(folder, "holder-fds")))
    found = ask(folder, f"ps {holder(folder)} | array files->fdt->fd files->fdt->max_fds | where $")
    assert [row["index"] for row in found] == expected


def test_idr_and_hlist_of_pids(folder):
    sleepers = sorted(int(pid) for pid in re.findall(r"(?m)^(\d+) \(sleep\) S", truth(folder, "threads")))
    found = ask(folder, 'idr init_pid_ns.idr struct pid | hlist tasks[0] task_struct pid_links[0]'
                        ' | where comm == "sleep" | select pid')
    assert sleepers and set(sleepers) <= {row["pid"] for row in found}


def test_percpu(folder):
    cpus = [int(cpu) for cpu in re.findall(r"(?m)^cpu(\d+)", truth(folder, "stat"))]
    assert ask(folder, "percpu runqueues | select $cpu as cpu, idle->comm as idle") == \
        [{"cpu": cpu, "idle": f"swapper/{cpu}" if len(cpus) > 1 else "swapper"} for cpu in cpus]


def test_percpu_pointer(folder):
    packets = int(re.search(r"lo: +\d+ +(\d+)", truth(folder, "dev"))[1])
    assert packets and ask(folder, "print init_net.loopback_dev | percpu lstats | sum *(u64 *) &packets") == \
        [{"sum": packets}]
