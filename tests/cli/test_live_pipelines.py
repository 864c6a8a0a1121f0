"""`watch`, variables and Python on a process that the test starts, whose counter keeps rising."""
import json
import subprocess
import sys

import pytest
from libraries import LIBRARY, output, python_environment
from support import rows, run

SOURCE = """
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
volatile long ticks;
struct { const char *name; int size; } shelf[] = { { "b", 2 }, { "a", 30 }, { "b", -4 } };
int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    for (;; usleep(1000))
        ticks++;
}
"""


@pytest.fixture(scope="module")
def pid(tmp_path_factory):
    program = tmp_path_factory.mktemp("live") / "ticker"
    output("cc", "-g", "-x", "c", "-", "-o", program, input=SOURCE)
    with subprocess.Popen([program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid
        process.kill()


def test_watch_reads_afresh_and_a_variable_keeps_its_number(pid):
    lines = run("--json", "--pid", pid, "-c", "set $before = ticks",
                "-c", "watch --interval 0.2 --times 4 print ticks - $before").stdout.splitlines()
    gains = [json.loads(line)["rows"][0]["value"] for line in lines[1:]]
    assert len(gains) == 4 and gains == sorted(gains) and 0 <= gains[0] < gains[-1]


def test_stages_on_a_process(pid):
    assert rows("--pid", pid, "array shelf | group name --sum size") == \
        [{"name": "b", "count": 2, "sum": -2}, {"name": "a", "count": 1, "sum": 30}]


@pytest.mark.skipif(not LIBRARY, reason="libinquest.so was not built beside the program")
def test_a_python_object_reads_afresh(pid):
    code = f"""
import inquest, time
process = inquest.open_pid({pid})
ticks = process["ticks"]
before = int(ticks)
while ticks == before:
    time.sleep(0.01)
print(ticks > before, [str(entry.name) for entry in process["shelf"]], process["shelf"][2].size)
"""
    assert output(sys.executable, "-c", code, env=python_environment()) == "True ['b', 'a', 'b'] -4\n"
