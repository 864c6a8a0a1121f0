"""The kernel's own trace files, read so that they can be held against the rows of `trace`."""
import re
from decimal import Decimal

RECORD = re.compile(r" *(?P<comm>.+)-(?P<pid>\d+) +\[(?P<cpu>\d+)\] (?P<flags>\S{4,5}) +(?P<time>[\d.]+): (?P<body>.*)")


def kernel_records(text):
    """A dict for each record. The frames of a stack trace go into its `stack`."""
    records = []
    for line in text.splitlines():
        if line.startswith(" => "):
            records[-1]["stack"].append(line[4:])
        elif line and not line.startswith(("#", "CPU:")):
            records.append({**RECORD.fullmatch(line).groupdict(), "stack": []})
    return records


def kernel_heading(record):
    comm = record["comm"]
    return Decimal(record["time"]), int(record["cpu"]), int(record["pid"]), None if comm == "<...>" else comm


def heading(row):
    return Decimal(str(row["time"])), row["cpu"], row["pid"], row["comm"]


def statistics(text):
    return {name: value.strip() for name, value in (line.split(":") for line in text.splitlines())}


def check_counts(row, text):
    """A row of `trace --buffers` against the CPU's stats file."""
    counts = statistics(text)
    assert (row["records"], row["consumed"], row["overwritten"], row["dropped"]) == (
        int(counts["entries"]), int(counts["read events"]), int(counts["overrun"]),
        int(counts["dropped events"]) + int(counts["commit overrun"]))
