# shellcheck shell=dash disable=SC2016
# What the full state lacks: cgroup v1, huge pages of both kinds, zswap and KFENCE.
mount -t debugfs debugfs /sys/kernel/debug
make_swap
echo 1 >/sys/module/zswap/parameters/enabled
echo 5 >/proc/sys/vm/nr_hugepages
mkdir /mnt/huge /mnt/v1
mount -t tmpfs -o huge=always huge /mnt/huge
head -c 6291456 /dev/zero >/mnt/huge/file

# Newer kernels keep the memory controller to v2. There the v1 hierarchy has pids alone.
echo -memory >"$CGROUPS/cgroup.subtree_control"
if mount -t cgroup -o memory,pids v1 /mnt/v1; then
	mkdir /mnt/v1/squeezed
	echo 4M >/mnt/v1/squeezed/memory.limit_in_bytes
	echo 32M >/mnt/v1/squeezed/memory.memsw.limit_in_bytes
	group=/mnt/v1/squeezed
else
	mount -t cgroup -o pids v1 /mnt/v1
	echo +memory >"$CGROUPS/cgroup.subtree_control"
	mkdir /mnt/v1/squeezed "$CGROUPS/squeezed"
	echo 4M >"$CGROUPS/squeezed/memory.max"
	group=$CGROUPS/squeezed
fi
echo 7 >/mnt/v1/squeezed/pids.max
mkdir /mnt/v1/named
mount -t cgroup -o none,name=lab named /mnt/v1/named
sh -c 'echo $$ >$1/cgroup.procs; yes squeezed | head -c 6291456 >"/mnt/with space/squeezed"' sh "$group"

if [ -e /sys/module/kfence ]; then
	echo 1 >/sys/module/kfence/parameters/sample_interval
	holder litter /mnt/huge 0 3000
	echo 0 >/sys/module/kfence/parameters/sample_interval
	cp /sys/kernel/debug/kfence/objects /out/truth/kfence-objects
fi
(cd /out/truth && record_counters)
(cd /mnt/v1/squeezed && grep -s '' pids.max memory.usage_in_bytes memory.limit_in_bytes memory.memsw.usage_in_bytes \
	memory.memsw.limit_in_bytes) >/out/truth/cgroup-v1
cp /proc/self/cgroup /out/truth/hierarchies
