#!/bin/sh
# Usage: build.sh FOLDER PACKAGE...
# Builds commands into FOLDER, and tells how far it is: on one line in a terminal, and elsewhere with a line for each tenth.
set -u
folder=$1
shift
go=${GO:-go}

if [ -t 2 ] && [ "${TERM:-dumb}" != dumb ]; then
	erase=$(printf '\r\033[K')
else
	erase=
fi

# progress shows a text until the next one. A log gets it only if the step in $1 has changed.
shown=
progress() {
	if [ -n "$erase" ]; then
		printf '%s%s' "$erase" "$2" >&2
	elif [ "$1" != "$shown" ]; then
		printf '%s\n' "$2" >&2
	fi
	shown=$1
}

# follow counts the packages that `go build -v` names, out of $1, and passes on all else. It ends with the build's status.
follow() {
	count=0
	while IFS= read -r line; do
		case $line in
		'exit '[0-9]*)
			printf '%s' "$erase" >&2
			return "${line#exit }"
			;;
		'' | *[!A-Za-z0-9/._~-]*)
			printf '%s%s\n' "$erase" "$line" >&2
			;;
		*)
			count=$((count + 1))
			if [ "$count" -lt "$1" ]; then
				progress $((count * 10 / $1)) "Compiling package $count of $1"
			else
				progress link "Linking..."
			fi
			;;
		esac
	done
	return 1
}

# This also fetches the modules, each with a line of its own. The build reports any error in a package.
stale=$($go list -e -deps -f '{{if .Stale}}{{.ImportPath}}{{end}}' "$@") || exit
total=$(($(echo "$stale" | wc -w)))
if [ "$total" -gt 100 ]; then
	echo "Building. This takes a few minutes the first time, and Go keeps what it compiles." >&2
fi

{
	$go build -v -ldflags='-s -w' -o "$folder/" "$@" 2>&1
	echo "exit $?"
} | follow "$total"
