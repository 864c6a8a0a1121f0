# shellcheck shell=dash disable=SC2016
# A wait of every kind, with no module: tasks pile up behind reads of /data that a cgroup's limit never lets end.

# leave KEY COMMAND: starts a shell command, whose pid becomes the fact KEY, and waits until it sleeps for good.
leave() {
	sh -c "$2" &
	echo "$1 $!" >>/out/truth/locks
	sleep 2
	{ echo "pid $!" && cat /proc/$!/stack; } >>/out/truth/stacks
}

dd if=/dev/zero of=/data/read bs=4096 count=4 2>/dev/null
cp /data/read /data/written
sync
echo 1 >/proc/sys/vm/drop_caches
echo +io >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/slow
echo "$(cat /sys/block/vda/dev) rbps=2" >/sys/fs/cgroup/slow/io.max
slowly='echo $$ >/sys/fs/cgroup/slow/cgroup.procs; exec'

# This one waits for its page with the inode's rwsem held for reading.
leave page_waiter "$slowly dd if=/data/read of=/dev/null"
leave behind_reader 'exec dd if=/dev/zero of=/data/read bs=1 count=1 conv=notrunc'

# A write of part of a block reads the block first, with the rwsem held for writing.
leave completion_waiter "$slowly dd if=/dev/zero of=/data/written bs=1 count=1 conv=notrunc"
# These share an open file, and so the mutex on its position.
exec 7</data/written
leave behind_writer 'exec dd of=/dev/null <&7'
leave first_mutex_waiter 'exec dd of=/dev/null <&7'
leave second_mutex_waiter 'exec dd of=/dev/null <&7'
exec 7<&-

leave freezer 'exec fsfreeze --freeze /data'
leave behind_freezer 'exec touch /data/blocked'

# mmap() and futex(FUTEX_LOCK_PI), by x86-64's numbers, on a shared word that names another process as its owner.
leave futex_owner 'exec sleep 100000'
perl -e 'print pack(q(L), shift)' $! >/tmp/futex
leave futex_waiter "exec perl -e 'syscall(202, syscall(9, 0, 4096, 3, 1, 5, 0), 6, 0, 0); die \$!' 5<>/tmp/futex"
sleep 10
