"""The baseline for `bt --all`: every task's stack."""
# mypy: disable-error-code=import
from drgn import get_default_prog
from drgn.helpers.linux.pid import for_each_task

prog = get_default_prog()
for task in for_each_task(prog):
    if task.stack:  # a zombie has given its stack back
        print(task.pid.value_(), task.comm.string_().decode())
        print(prog.stack_trace(task))
