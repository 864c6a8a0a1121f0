# shellcheck shell=dash
# For the scripts that tests run inside a guest. They make the folder `results` first.

# Runs a program, and keeps its output, its complaints and its exit status under a name.
keep() {
	local name="$1"
	shift
	"$@" >/tmp/out 2>"results/$name.err"
	echo $? >"results/$name.status"
	cat /tmp/out >"results/$name.out"
}
