#!/bin/sh
# An operator for the tests, which link to it under other names. It prints the declarations that lie
# beside the link, and leaves the work of each run to the test: see operator.rs.
set -eu
home=$0.d

if [ "$1" != apply-configuration ]; then
    exec cat "$home/$1"
fi

call=$(mktemp -d "$home/calls/XXXXXX")
env >"$call/environment"
# While the test lasts, only a signal to the whole process group ends this.
(while [ -d "$call" ]; do sleep 1; done) &
echo $! >"$call/child"
printf '%s\n' "$@" >"$call/unfinished"
mv "$call/unfinished" "$call/arguments"
while [ -d "$call" ] && [ ! -s "$call/status" ]; do
    sleep 0.05
done
exit "$(cat "$call/status")"
