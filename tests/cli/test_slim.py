"""`slim` writes safely, and what it writes gives the same answers."""
import resource
import shutil

import pytest

from support import FAILED, SAMPLE, result, run


@pytest.fixture(scope="module")
def slimmed(tmp_path_factory):
    path = tmp_path_factory.mktemp("slim") / "with space.slim"
    run(SAMPLE, "slim", path)
    return path


@pytest.mark.parametrize("command", ["sys", "log", "sym --all", "ps", "mod", "mounts", "bt --all", "bt", "cpus"])
def test_same_answers(slimmed, command):
    assert result(slimmed, command) == result(SAMPLE, command)


def test_same_report(slimmed):
    reports = [result(dump) for dump in (slimmed, SAMPLE)]
    for report in reports:
        del report["sections"]["dump"]
    assert reports[0] == reports[1]


def test_private_small_and_alone(slimmed):
    assert slimmed.stat().st_mode & 0o777 == 0o600
    assert slimmed.stat().st_size < 5_000_000
    assert list(slimmed.parent.iterdir()) == [slimmed]


def test_never_writes_over_its_input(tmp_path):
    dump = shutil.copy(SAMPLE, tmp_path / "vmcore")
    (tmp_path / "link").symlink_to(dump)
    for name in ("vmcore", "link"):
        assert "is an input" in run(dump, "slim", tmp_path / name, status=FAILED).stderr
    assert dump.read_bytes() == SAMPLE.read_bytes()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    out = tmp_path / "out"
    out.write_text("old")
    outcome = run(SAMPLE, "slim", out, status=FAILED,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert "cannot write" in outcome.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "old"
