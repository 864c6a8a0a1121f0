"""Reads crash dumps.

    import inquest

    with inquest.open("vmcore") as dump:
        for task in dump.walk("ps"):
            print(task.pid, task.comm)
"""
from ._dump import Dump, Row, open, open_live, open_pid
from ._errors import Error, FaultError, PartialError, UsageError
from ._library import version
from ._object import Object

__version__ = version()
__all__ = ["Dump", "Error", "FaultError", "Object", "PartialError", "Row", "UsageError", "open", "open_live",
           "open_pid"]
