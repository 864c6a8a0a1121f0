# shellcheck shell=dash disable=SC2016
# What the full state lacks: unused inodes, rare kinds of mounts and open files, and a frozen filesystem.

# Mounting again drops the unused dentries, which leaves their inodes unused.
mkdir /sys/fs/cgroup/litter /data/litter
sh -c 'echo $$ >/sys/fs/cgroup/litter/cgroup.procs; for i in $(seq 200); do : >/data/litter/$i; done'
sync
stat -c %i /data/litter/* >/out/truth/litter-inodes
mount -o remount /data

cd /mnt || exit
mkdir gone of-gone detached top middle bottom
touch network
mount --bind /proc/1/ns/net network
mount --bind gone of-gone
rmdir gone
mount -t tmpfs -o sync,nodiratime detached detached
touch detached/orphan

# In the second namespace, the master of `bottom` is out of view and the master's master is not.
mount -t tmpfs top top
mount --make-shared top
mount --bind top middle
mount --make-slave middle
mount --make-shared middle
mount --bind middle bottom
mount --make-slave bottom
cd /
mkfifo /tmp/ready
unshare -m --propagation shared sh -c 'umount /mnt/middle; exec sleep 100000 3</proc/1/ns/uts 4</mnt/network \
	5</mnt/detached/orphan 6</data 9>&-' 9>/tmp/ready &
viewer=$!
cat /tmp/ready
nsenter -t $viewer -m umount -l /mnt/detached

fsfreeze --freeze /data
echo "pid $viewer" >/out/truth/viewer
ls -l /proc/$viewer/fd >/out/truth/viewer-fds
cp /proc/$viewer/mountinfo /proc/sys/fs/inode-state /out/truth
