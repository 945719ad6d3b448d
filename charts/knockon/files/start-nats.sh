#!/bin/sh
# Runs nats-server with these arguments once its disk has room, and reloads it when its certificate
# changes. A restart instead would cost a single server its streams.
set -eu
export LC_ALL=C

store=/var/lib/nats/
# Two of a stream's blocks.
needed_kib=16384

# The disk's size (%b) or its free space (%a).
disk_kib() {
    echo $(($(stat -f -c "$1 * %S" "$store") / 1024))
}

# After a failed write the liveness probe restarts the server. Starting it on a disk that is still
# full would end in the kubelet's back-off, which lasts up to five minutes.
wait_for_room() {
    [ "$(disk_kib %a)" -lt $needed_kib ] || return 0
    used_kib=$(du -sk "$store" 2>/dev/null | cut -f 1)
    if [ $((used_kib * 2)) -gt "$(disk_kib %b)" ]; then
        echo "The streams have filled the disk of $store; discarding them, to be rebuilt."
        rm -rf "${store}jetstream"
    fi
    [ "$(disk_kib %a)" -ge $needed_kib ] || echo "The disk of $store is full; waiting for $needed_kib KiB."
    until [ "$(disk_kib %a)" -ge $needed_kib ]; do sleep 1; done
}

checksums() {
    sha256sum /etc/nats-tls/* || true
}

# A container's first process ignores a signal that it does not handle.
trap 'exit 0' TERM
wait_for_room
[ -e /etc/nats-login/issuer ] || echo "Waiting for the container login to make its key."
until [ -e /etc/nats-login/issuer ]; do sleep 1; done
trap - TERM
# By default NATS allows itself 75% of what is free at its start, however much is freed later.
export MAX_FILE_STORE=$(($(disk_kib %b) * 1024 * 3 / 4))

LOGIN_ISSUER=$(cat /etc/nats-login/issuer)
LOGIN_PASSWORD=$(cat /etc/nats-login/password)
export LOGIN_ISSUER LOGIN_PASSWORD

loaded=$(checksums)

# After the exec, $$ is the server.
while sleep 2; do
    current=$(checksums)
    [ "$current" != "$loaded" ] || continue
    loaded=$current
    kill -HUP $$
done &

exec nats-server "$@"
