#!/bin/sh
# Usage: stress.sh COUNT PATTERN PACKAGE [TEST FLAG...]
# Repeats the matching tests under the race detector unless RACE=false, and prints the runs and failures of each. A crash is a failure.
set -u
count=$1 pattern=$2 package=$3
shift 3

log=$(mktemp) || exit 2
"${GO:-go}" test -race="${RACE:-true}" -v -timeout=0 -count="$count" -run="$pattern" "$package" "$@" >"$log" 2>&1
status=$?

awk -v package="$package" '
	/^=== RUN / && $3 !~ /\// { if (!runs[$3]++) names[n++] = $3 }
	/^--- PASS: / { passes[$3]++ }
	END {
		for (i = 0; i < n; i++) printf "%s %s: %d runs, %d failures\n", package, names[i], runs[names[i]], runs[names[i]] - passes[names[i]]
		if (n == 0) { print package ": no test ran"; exit 1 }
	}' "$log" || status=1

if [ "$status" -ne 0 ]; then
	echo "$package: FAILED; the whole output is in $log" >&2
	exit 1
fi
rm -f "$log"
