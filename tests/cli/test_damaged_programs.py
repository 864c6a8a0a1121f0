"""tests/unit/test_seeded_damage on the targets that need a compiler, and the kinds of damage that it found there."""
import pytest

from process_support import build, gdb
from support import PARTIAL, result, seeded_damage
from zephyr_support import Firmware, pack


@pytest.mark.parametrize("arch", ["arm", "x86_64"])
def test_zephyr(arch, tmp_path):
    seeded_damage(*Firmware(arch).arguments(tmp_path), 200)


def test_a_process_core(tmp_path):
    gdb(f"file {build(tmp_path / 'victim', 'victim.c')}", "run write", f"gcore {tmp_path / 'core'}")
    if not (tmp_path / "core").exists():
        pytest.skip("gdb cannot trace programs here")
    seeded_damage(tmp_path / "core", 20)


def flagged(firmware, folder, command, message, key="comm"):
    found = result(*firmware.arguments(folder), command, status=PARTIAL)
    return {found["rows"][fault["row"]][key] for fault in found["faults"]
            if message in fault["message"] and fault["row"] is not None}


def test_a_thread_does_not_get_anothers_frames(tmp_path):
    firmware = Firmware("arm")
    firmware.save("sleeper", firmware.lowest["left"], 0)
    assert flagged(firmware, tmp_path, "bt --all", "another thread's stack") == {"sleeper"}


def test_a_thread_must_be_in_the_queue_that_it_names(tmp_path):
    firmware = Firmware("arm")
    end = firmware.thread("reader") + firmware.constant("size_thread") - firmware.base
    place = firmware.ram.rindex(pack([firmware.symbols["data_ready"]], 4), 0, end)  # pended_on follows the links
    firmware.put(firmware.base + place, firmware.symbols["first_mutex"])
    assert flagged(firmware, tmp_path, "locks", "not in the queue", "waiter_comm") == {"reader"}


def test_a_link_into_a_stack_leads_to_no_thread(tmp_path):
    firmware = Firmware("arm")
    firmware.put(firmware.thread("left") + firmware.constant("offset_next"), firmware.stack("right"))
    assert flagged(firmware, tmp_path, "ps", "makes no sense", "task") == {hex(firmware.stack("right"))}
