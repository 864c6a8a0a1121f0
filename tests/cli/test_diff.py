"""`inquest diff` on the sample and on generated logs."""
import json

from support import COMPLETE, FAILED, PARTIAL, SAMPLE, USAGE, run
from triage_support import write_log


def test_two_logs(tmp_path):
    a, b = write_log(tmp_path / "a"), write_log(tmp_path / "b", "probe_net")
    rows = {row["name"]: (row["a"], row["b"]) for row in json.loads(run("diff", a, b, "--json").stdout)["rows"]}
    assert rows["signature"] == ("bad-access:probe_disk", "bad-access:probe_net") and "kind" not in rows
    assert "crash,signature,bad-access:probe_disk,bad-access:probe_net,\n" in run("diff", "-fcsv", a, b).stdout
    assert "B: bad-access:probe_net\n" in run("diff", a, b).stdout
    assert run("diff", a, a).stdout.endswith("No differences.\n")


def test_a_dump_equals_itself():
    assert json.loads(run("diff", "--json", SAMPLE, SAMPLE, status=(COMPLETE, PARTIAL)).stdout)["rows"] == []


def test_what_cannot_be_read_is_no_difference(tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:500_000])
    for other in (tmp_path / "cut", write_log(tmp_path / "log")):
        result = json.loads(run("diff", "--json", SAMPLE, other, status=PARTIAL).stdout)
        assert {row["section"] for row in result["rows"]} <= {"crash"}
        assert {"modules", "tasks", "mounts"} <= {fault["section"] for fault in result["faults"]
                                                  if fault["dump"] == "b"}


def test_a_lost_log_is_no_other_crash(tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:500_000])
    result = json.loads(run("diff", "--json", SAMPLE, tmp_path / "cut", status=PARTIAL).stdout)
    assert result["rows"] == [] and result["faults"][0]["section"] == "crash"


def test_mistakes(tmp_path):
    assert "two dumps" in run("diff", SAMPLE, status=USAGE).stderr
    assert "absent" in run("diff", SAMPLE, tmp_path / "absent", status=FAILED).stderr
