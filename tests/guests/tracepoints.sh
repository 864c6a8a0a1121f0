# shellcheck shell=dash disable=SC2016
# What test_tracepoints.py runs inside a guest. One GDB sources each file in /tmp/scripts, and is killed by the last.

cat >/bin/probes <<'END'
#!/bin/sh
echo "probes:" $(cut -d ' ' -f 1 /sys/kernel/tracing/kprobe_events)
echo "instances:" $(ls /sys/kernel/tracing/instances)
END
cat >/bin/reads <<'END'
#!/bin/sh
# reads CPU SIZE COUNT
exec taskset -c "$1" dd if=/dev/zero of=/dev/null bs="$2" count="$3" 2>/dev/null
END
cat >/bin/await-servers <<'END'
#!/bin/sh
for i in $(seq 300); do grep -qs '(inquest) [^Z]' /proc/[0-9]*/stat && sleep 0.2 || break; done
END
chmod +x /bin/probes /bin/reads /bin/await-servers

out=$PWD
mkdir -p /tmp/work && cd /tmp/work || exit
head -c 6000 /dev/zero | tr '\0' x >letters
echo 'hello, kernel' >greeting
stat -c %i greeting >inode
grep -E ' (vfs_read|vfs_write|do_sys_openat2)$' /proc/kallsyms >symbols
# Somebody else's, which must outlive everything.
echo 'p:other/probe vfs_read' >>/sys/kernel/tracing/kprobe_events
mkdir /sys/kernel/tracing/instances/other

inquest --live export-elf kernel.sym
set --
for script in /tmp/scripts/*; do
	set -- "$@" -ex "echo \\n== ${script##*/}\\n" -x "$script"
done
gdb -nx -batch kernel.sym "$@" >gdb.log 2>&1
await-servers
probes >>gdb.log

echo 1 >/sys/kernel/tracing/instances/other/events/other/probe/enable
reads 1 100 5
echo 0 >/sys/kernel/tracing/instances/other/events/other/probe/enable
cat /sys/kernel/tracing/instances/other/trace >other.trace
inquest --live trace --instance other --tfile other.tf
for file in gdb.log inode symbols kernel.sym other.trace *.tf; do
	dd if="$file" of="$out/$file" bs=500k 2>/dev/null
done
