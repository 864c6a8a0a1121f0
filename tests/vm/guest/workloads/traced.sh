# shellcheck shell=dash
# About two million trace records for the benchmark: half from the function tracer, half events with fields.
cd "$TRACING" || return
echo 65536 >buffer_size_kb
echo 'vfs_read vfs_write ksys_read ksys_write' >set_ftrace_filter
echo 1 >events/syscalls/sys_enter_read/enable
echo 1 >events/syscalls/sys_exit_read/enable
echo 1 >events/syscalls/sys_enter_write/enable
echo 1 >events/syscalls/sys_exit_write/enable
echo function >current_tracer
on_each_cpu dd if=/dev/zero of=/dev/null bs=1 count=125000 2>/dev/null
echo 0 >tracing_on
