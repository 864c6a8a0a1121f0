"""What the tests of `inquest triage` share."""
import json

import jsonschema

from support import COMPLETE, ROOT, run

NEW_CRASH = 4
CONTRIB = ROOT / "contrib"
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/triage.schema.json").read_text()))
STORED = ROOT / "tests/triage-results"


def write_log(path, function="probe_disk", time=5):
    """A console log whose signature is bad-access:FUNCTION."""
    lines = ["BUG: kernel NULL pointer dereference, address: 0000000000000040", "Oops: 0000 [#1] SMP",
             "CPU: 1 PID: 321 Comm: sh Not tainted 6.12.9-amd64 #1", f"RIP: 0010:{function}+0x12/0x40",
             "Call Trace:", " <TASK>", " vfs_write+0xc7/0x3e0", " </TASK>", "---[ end trace 0000000000000000 ]---",
             "Kernel panic - not syncing: Fatal exception"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"[{time:5}.{index:06}] {line}\n" for index, line in enumerate(lines)))
    return path


def triage(*arguments, status=COMPLETE, **options):
    """The JSON result, checked against the published schema."""
    result = json.loads(run("triage", "--json", *arguments, status=status, **options).stdout)
    SCHEMA.validate(result)
    return result


def grouped(result):
    assert all(group["count"] == len(group["dumps"]) for group in result["groups"])
    return {group["signature"]: group["dumps"] for group in result["groups"]}
