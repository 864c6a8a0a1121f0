# shellcheck shell=dash disable=SC2094,SC2238 # a file takes the name of the command that fills it
# A tmpfs file takes all that is available, which stops just short of the OOM killer.
fact "mount /mnt/with space"
for part in 1 2 3; do
	available=$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)
	[ "$available" -gt 1024 ] && fallocate -l $((available * 1024)) "/mnt/with space/$part"
done
(cd /out/truth && record_counters && df -k "/mnt/with space" >df)
