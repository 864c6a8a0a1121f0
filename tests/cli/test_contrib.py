"""The commands of the CI examples, and the script that the systemd unit runs."""
import json
import os
import shutil
import subprocess

import pytest
import yaml

from support import PROGRAM, SAMPLE, run
from triage_support import CONTRIB, NEW_CRASH, write_log

ENVIRONMENT = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary"}


def github_job():
    *_, step, upload = yaml.safe_load((CONTRIB / "github-actions.yml").read_text())["jobs"]["test"]["steps"]
    return step["run"], [*upload["with"]["path"].split(), "summary"]


def gitlab_job():
    job = yaml.safe_load((CONTRIB / "gitlab-ci.yml").read_text())["triage"]
    return "\n".join(job["script"]), [*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]]


@pytest.mark.parametrize("job, status_if_new", [(github_job, 1), (gitlab_job, NEW_CRASH)])
def test_ci_fails_on_a_new_crash_only(tmp_path, job, status_if_new):
    script, artifacts = job()

    def status():
        return subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=ENVIRONMENT, capture_output=True).returncode

    (tmp_path / "known-crashes.txt").write_text("bad-access:probe_disk\n")
    assert status() == 0
    write_log(tmp_path / "crashes/old")
    assert status() == 0
    write_log(tmp_path / "crashes/new", "probe_net")
    assert status() == status_if_new
    assert all("probe_net" in (tmp_path / name).read_text() for name in artifacts)


def test_a_report_beside_each_new_dump(tmp_path):
    def reboot():
        return subprocess.check_output([CONTRIB / "inquest-report-new", tmp_path], env=ENVIRONMENT, text=True)

    write_log(tmp_path / "a b/dmesg.1")
    shutil.copy(SAMPLE, tmp_path / "a b/dump.1")
    (tmp_path / "vmcore-incomplete").touch()
    assert reboot().count("wrote") == 2
    report = tmp_path / "a b/dump.1.inquest.txt"
    assert report.read_text() == run(SAMPLE).stdout and report.stat().st_mode & 0o777 == 0o600
    assert json.loads((tmp_path / "a b/dump.1.inquest.json").read_text())["kind"] == "sysrq"
    assert "No report" in (tmp_path / "vmcore-incomplete.inquest.txt").read_text()
    assert len(list(tmp_path.rglob("*.inquest.*"))) == 3
    assert reboot() == ""
    assert run("triage", tmp_path / "a b").stdout.endswith("1 dump in 1 group\n")
