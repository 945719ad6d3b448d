#!/usr/bin/env bash
# Usage, inside the node: images.sh base | knockon BINARY TAG
#
# The node can pull nothing. `base` makes stand-ins for the other projects' images, from the same
# programs. `knockon` builds docker/Dockerfile on those, with BINARY in place of its compiling stage.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$work/policy.json"
BUILDAH=(--storage-driver overlay --signature-policy "$work/policy.json" --quiet)

build() { buildah build "${BUILDAH[@]}" --pull-never --tag "$@" >/dev/null; }

give_to_node() {
    buildah push "${BUILDAH[@]}" "$1" "docker-archive:$work/image.tar:$1"
    ctr images import "$work/image.tar" >/dev/null
    rm "$work/image.tar"
}

# Makes the image $1 from $root and the further lines of a Dockerfile, and empties $root.
pack() {
    printf '%s\n' 'FROM scratch' 'COPY . /' "${@:2}" >"$work/Dockerfile"
    build "$1" --file "$work/Dockerfile" "$root"
    rm -r "$root"
}

add_program() { install -D "$(command -v "$1")" "$root/usr/local/bin/$1"; }

add_c_library() {
    local lib
    lib=/lib/$(uname -m)-linux-gnu
    mkdir -p "$root"
    cp -L --parents "$lib"/{libc.so.6,libgcc_s.so.1,libm.so.6} "$(ldd /bin/sh | grep -o '/lib[^ ]*/ld-[^ ]*')" "$root"
}

add_shell() {
    install -D /run/tools/debian/bin/busybox "$root/bin/busybox"
    "$root/bin/busybox" --list | grep -vx busybox | while read -r name; do ln -s busybox "$root/bin/$name"; done
}

value() { helm show values charts/knockon --jsonpath "{.$1}"; }

base() {
    add_shell
    pack localhost/pause:test 'USER 65535' 'ENTRYPOINT ["/bin/sh", "-c", "trap exit TERM; sleep 9999d & wait"]'
    give_to_node localhost/pause:test

    add_shell && add_c_library && add_program nats-server
    pack "docker.io/library/$(value nats.image)"
    give_to_node "docker.io/library/$(value nats.image)"

    add_c_library && add_program kubectl
    pack "$(value test.image)" 'ENTRYPOINT ["/usr/local/bin/kubectl"]'
    give_to_node "$(value test.image)"

    # Like distroless, it has no shell.
    add_c_library
    cp --parents /etc/ssl/certs/ca-certificates.crt "$root"
    pack localhost/runtime:test
}

knockon() {
    mkdir "$root"
    strip -o "$root/knockon" "$1"
    build "localhost/knockon:$2" --file docker/Dockerfile --ignorefile docker/Dockerfile.dockerignore \
        --build-context "build=$root" --build-arg RUNTIME_IMAGE=localhost/runtime:test .
    give_to_node "localhost/knockon:$2"
}

case ${1-} in
base) base ;;
knockon) knockon "$2" "$3" ;;
*) sed -n 2p "$0" >&2; exit 2 ;;
esac
