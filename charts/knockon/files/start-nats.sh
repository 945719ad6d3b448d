#!/bin/sh
# Runs nats-server with these arguments, and reloads it when a user, a password or its certificate
# changes. A restart instead would cost a single server its streams.
set -eu
export LC_ALL=C

# Quotes each password for accounts.conf, and trims it as Knockon's services do. A user whose
# password is empty gets no file, which NATS then refuses by name.
write_logins() {
    bom=$(printf '\357\273\277')
    for file in /etc/nats-passwords/*; do
        login=/etc/nats-logins/${file##*/}
        password=$(sed "1s/^$bom//"'; s/^[[:space:]]*//; s/[[:space:]]*$//; s/[\\"]/\\&/g' "$file") || continue
        if [ -n "$password" ]; then
            printf 'password: "%s"\n' "$password" >"$login"
        else
            rm -f "$login"
        fi
    done
}

checksums() {
    sha256sum /etc/nats-config/accounts.conf /etc/nats-passwords/* /etc/nats-tls/* || true
}

loaded=$(checksums)
write_logins

# After the exec, $$ is the server.
while sleep 2; do
    current=$(checksums)
    [ "$current" != "$loaded" ] || continue
    loaded=$current
    write_logins
    kill -HUP $$
done &

exec nats-server "$@"
