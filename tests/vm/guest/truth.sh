# shellcheck shell=dash disable=SC2154,SC2094,SC2238 # a file takes the name of the command that fills it
# Copies the kernel's own view into the current folder. docs/lab.md describes each file.

# Copies the files that this kernel has, in one process.
copy_present() {
	local file present=
	for file; do
		[ -e "$file" ] && present="$present $file"
	done
	# shellcheck disable=SC2086
	cp -f $present .
}

# Each write to the shared folder waits for the host.
in_large_writes() {
	dd bs=1M iflag=fullblock status=none
}

# Prints one file of every thread, each under "tid N", leaving out the empty ones.
for_each_thread() {
	set -- /proc/[0-9]*/task/*/"$1"
	grep -sH '' "$@" | awk '{
		colon = index($0, ":")
		path = substr($0, 1, colon - 1)
		if (path != last) {
			count = split(path, parts, "/")
			print "tid", parts[count - 1]
		}
		last = path
		print substr($0, colon + 1)
	}' | in_large_writes
}

record_instance() {
	local cpu
	mkdir -p "tracing/$1"
	cat "$2/trace" >"tracing/$1/trace"
	for cpu in "$2"/per_cpu/cpu*; do cat "$cpu/stats" >"tracing/$1/${cpu##*/}.stats"; done
	# The default graph layout has neither times nor tasks.
	if grep -q function_graph "$2/current_tracer"; then
		echo funcgraph-abstime >"$2/trace_options"
		echo funcgraph-proc >"$2/trace_options"
		echo funcgraph-tail >"$2/trace_options"
		cat "$2/trace" >"tracing/$1/trace-timed"
	fi
}

record_traces() {
	local instance event
	cat "$TRACING/trace" >trace
	record_instance global "$TRACING"
	for instance in "$TRACING"/instances/*; do
		[ -d "$instance" ] && record_instance "${instance##*/}" "$instance"
	done
	mkdir formats
	for event in ftrace/function ftrace/funcgraph_entry ftrace/funcgraph_exit ftrace/print ftrace/bprint \
		lab/open lab/opened xfs/xfs_create xfs/xfs_lookup xfs/xfs_file_buffered_write sched/sched_switch \
		sched/sched_process_fork sched/sched_process_exec syscalls/sys_enter_openat syscalls/sys_exit_openat; do
		[ -d "$TRACING/events/$event" ] && cat "$TRACING/events/$event/format" >"formats/${event%/*}.${event#*/}"
	done
	copy_present "$TRACING/kprobe_events" "$TRACING/saved_cmdlines" "$TRACING/events/header_page"
}

record_kernel() {
	[ -e "$TRACING/available_filter_functions" ] && cat "$TRACING/available_filter_functions" >traceable
	[ -e /sys/kernel/btf/vmlinux ] && cat /sys/kernel/btf/vmlinux >vmlinux.btf
	[ -e /sys/kernel/btf/xfs ] && cat /sys/kernel/btf/xfs >xfs.btf
	[ -e /sys/kernel/debug/kprobes/blacklist ] && cat /sys/kernel/debug/kprobes/blacklist >kprobe-blacklist
	copy_present /proc/version /proc/cmdline /proc/kallsyms /proc/modules /proc/mounts /proc/self/mountinfo \
		/proc/iomem /proc/cpuinfo /proc/partitions /proc/sys/kernel/tainted
	grep -s '' /sys/module/*/sections/.text /sys/module/*/sections/.data /sys/module/*/sections/.bss >module-sections
	ip addr >ip-addr
}

record_namespace() {
	mkdir namespace
	cd namespace || return
	copy_present "/proc/$namespace_pid/mountinfo" "/proc/$namespace_pid/net/dev" "/proc/$namespace_pid/net/tcp" \
		"/proc/$namespace_pid/net/if_inet6"
	nsenter -t "$namespace_pid" -n ip addr >ip-addr
	cd ..
	ls -l /proc/1/ns/ "/proc/$namespace_pid/ns/" >namespaces
}

record_stacks() {
	local task
	ps -o pid,ppid,stat,vsz,rss,comm >ps
	for task in /proc/[0-9]*; do echo "pid ${task#/proc/}" && cat "$task/stack"; done >stacks 2>/dev/null
}

record_command_lines() {
	local task words
	for task in /proc/[0-9]*; do
		read -r words <"$task/cmdline"
		[ -n "$words" ] && echo "pid ${task#/proc/}" && tr '\0' '\n' <"$task/cmdline"
	done >cmdlines
}

record_tasks() {
	local pid
	record_stacks
	for pid in $(pidof sleep | cut -d' ' -f1-12); do
		echo "pid $pid" && ls -l "/proc/$pid/fd" && cat "/proc/$pid/maps"
	done >files
	ls -l "/proc/$holder_pid/fd" >holder-fds
	cat "/proc/$holder_pid/maps" >holder-maps
	grep '' "/proc/$holder_pid"/fdinfo/* >holder-fdinfo
	record_command_lines
	for_each_thread stack >thread-stacks
	for_each_thread status >thread-status
	for_each_thread cgroup >thread-cgroups
	cat /proc/[0-9]*/task/*/stat >threads 2>/dev/null
}

# What moves by itself. The guest records it once more just before the crash: by then the first pass has
# made the dentries and inodes of these files, so that reading the counters hardly changes them.
record_counters() {
	local group file files=
	for group in . alpha beta limited limited/inner; do
		for file in cgroup.stat cgroup.procs memory.current memory.max memory.high memory.stat memory.numa_stat \
			memory.swap.current memory.swap.max pids.current pids.max; do
			files="$files $group/$file"
		done
	done
	[ -e /proc/sys/vm/stat_refresh ] && echo 1 >/proc/sys/vm/stat_refresh
	# shellcheck disable=SC2086
	(cd "$CGROUPS" && exec grep -s '' $files) >cgroups
	[ -d /sys/devices/system/node ] && grep -h '' /sys/devices/system/node/node*/meminfo >node-meminfo
	dmesg -r >dmesg
	copy_present /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 /proc/net/unix /proc/net/if_inet6 \
		/proc/net/dev /proc/vmallocinfo /proc/swaps /proc/diskstats /proc/pagetypeinfo /proc/slabinfo \
		/proc/zoneinfo /proc/buddyinfo /proc/vmstat /proc/meminfo /proc/timer_list /proc/interrupts \
		/proc/softirqs /proc/stat /proc/loadavg /proc/uptime /proc/sys/fs/file-nr /proc/sys/fs/inode-state \
		/proc/sys/fs/dentry-state
}

record_everything() {
	record_traces
	record_kernel
	record_namespace
	record_tasks
	record_counters
}
