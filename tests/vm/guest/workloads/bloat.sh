# shellcheck shell=dash disable=SC2016,SC2046
# Memory that goes where nobody looks, after three kinds of out-of-memory kill that the machine survives.
BLOAT_DENTRIES=250000 BLOAT_CGROUPS=1100 BLOAT_BUFFER_KIB=140000

# hog_in CGROUP: a process that grows until it is killed.
hog_in() {
	sh -c 'echo $$ >"$0/cgroup.procs"; exec tail /dev/zero' "$CGROUPS/$1"
}

echo +cpuset >"$CGROUPS/cgroup.subtree_control"
mkdir "$CGROUPS/pod" "$CGROUPS/pod/job" "$CGROUPS/pinned"
echo +memory >"$CGROUPS/pod/cgroup.subtree_control"
echo 16M >"$CGROUPS/pod/memory.max"
hog_in pod/job

# The tracer's ring buffer takes plain pages, which no counter covers.
echo $BLOAT_BUFFER_KIB >"$TRACING/buffer_size_kb"
fact "unaccounted_kib $((2 * BLOAT_BUFFER_KIB))"
echo 1 >"$CGROUPS/pinned/cpuset.mems"
hog_in pinned

# A page of a tmpfs file keeps the cgroup that wrote it.
mkdir "$CGROUPS/jobs"
echo +memory >"$CGROUPS/jobs/cgroup.subtree_control"
(cd "$CGROUPS/jobs" && mkdir $(seq $BLOAT_CGROUPS))
for job in $(seq $BLOAT_CGROUPS); do
	echo 0 >"$CGROUPS/jobs/$job/cgroup.procs"
	echo pinned >"/mnt/with space/$job"
done
echo 0 >"$CGROUPS/cgroup.procs"
(cd "$CGROUPS/jobs" && rmdir $(seq $BLOAT_CGROUPS))

# Each name is looked up and not found. CPU 1's node is nearly full, and would reclaim the dentries.
(cd /data/sub && seq $BLOAT_DENTRIES | taskset 1 xargs rm -f)

# This kill reclaims nothing first, so its report shows the same memory as the counters.
sleep 1000 &
echo 1000 >/proc/$!/oom_score_adj
echo f >/proc/sysrq-trigger
wait $!
(cd /out/truth && record_counters)
