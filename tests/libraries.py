"""What the tests of the shared library and of the Python package share."""
import os
import re
import subprocess

from support import PROGRAM, ROOT

LIBRARY = next((path for path in (PROGRAM.parent / ".libs/libinquest.so", PROGRAM.parent / "libinquest.so")
                if path.exists()), None)


def output(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sanitizer_runtime():
    found = re.search(r"libasan\S* => (\S+)", output("ldd", LIBRARY))
    return found and found[1]


def python_environment(installed=None):
    """A library that was built with ASan loads only if its runtime comes first. Python itself leaks."""
    runtime = sanitizer_runtime()
    sanitized = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"} if runtime else {}
    package = {"PYTHONPATH": str(installed)} if installed else \
        {"PYTHONPATH": str(ROOT / "python"), "INQUEST_LIBRARY": str(LIBRARY)}
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **sanitized, **package}
