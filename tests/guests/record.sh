# shellcheck shell=dash disable=SC2016
# What test_record.py runs inside a guest, which then crashes with a recording under way.

live() {
	local name="$1"
	shift
	keep "$name" inquest --live --json "$@"
}

# All of tracefs that `record` could disturb.
snapshot() {
	{
		cat "$TRACING/kprobe_events" "$TRACING/tracing_on" "$TRACING/current_tracer" "$TRACING/set_event"
		ls "$TRACING/instances"
	} >"results/$1.tracefs"
}

# Opens one file, and reads 4321 bytes at a time from it.
make_calls() {
	taskset -c "$1" dd if=/dev/zero of=/dev/null bs=4321 count=3 2>/dev/null
}

refusals() {
	live refused record vfs_read jiffies vfs_raed start_kernel vfs_read+5 do_int3 t_show ftrace_location
	snapshot refused
	# Only the kernel can refuse these: too large a buffer, and a second probe under a name that it does not know.
	live too-large record --buffer 4000000 vfs_read
	sed 's/ vfs_write$/ renamed/' /proc/kallsyms >/tmp/symbols
	live failed --symbols /tmp/symbols record vfs_read renamed
	snapshot failed
	live nothing record --status
}

life_cycle() {
	live start record vfs_read do_sys_openat2 xfs:xfs_file_open "0x$(grep -m 1 ' c_next$' /proc/kallsyms | cut -d ' ' -f 1)"
	make_calls 0
	make_calls 1
	live second record vfs_write
	live stop record stop
	cat "$TRACING/instances/inquest/trace" >results/recorded.trace
	cat "$TRACING/kprobe_profile" >results/profile
	live newest trace --instance inquest --last 2
	live recorded -c 'trace --instance inquest --verbose' -c 'record --status' -c 'record --clean'
	snapshot cleaned
}

timed() {
	live timed -c 'record --for 1 --buffer 16 vfs_write' -c 'record clean'
	inquest --live record --for 600 vfs_write >/dev/null 2>&1 &
	until [ "$(cat "$TRACING/instances/inquest/events/inquest/enable" 2>/dev/null)" = 1 ] || ! kill -0 $!; do sleep 1; done
	sleep 1
	kill -TERM $!
	wait $!
	live interrupted -c 'record status' -c 'record clean'
}

# Each fills an instance in a way that the lab's full state does not.
trace_stacks() {
	echo 1 >options/stacktrace
	enable_events sched/sched_process_exec
	make_calls 0
}

trace_counted() {
	echo counter >trace_clock
	enable_events raw_syscalls/sys_enter
	make_calls 1
}

trace_full() {
	echo 0 >options/overwrite
	[ -e buffer_subbuf_size_kb ] && echo 16 >buffer_subbuf_size_kb
	trace_wrapped
}

trace_overtaken() {
	trace_consumed
	echo 8 >buffer_size_kb
	taskset -c 0 sh -c 'i=0; while [ $i -lt 1000 ]; do echo "late $i"; i=$((i + 1)); done >trace_marker'
}

other_tracers() {
	local name
	for name in stacks counted full overtaken; do
		in_instance "$name"
		mkdir -p /out/truth/tracing
		(cd /out/truth && record_instance "$name" "$TRACING/instances/$name")
	done
	cd /out || return
	live others -c trace -c 'trace --buffers'
}

cd /out || return
mkdir results
echo 'p:other/vfs_read vfs_read' >>"$TRACING/kprobe_events"
echo 1 >"$TRACING/events/other/vfs_read/enable"
snapshot before
refusals
life_cycle
timed
keep example sh -e ./example
snapshot after
echo 0 >"$TRACING/events/other/vfs_read/enable"
other_tracers
live left record vfs_write
