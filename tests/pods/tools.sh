#!/usr/bin/env bash
# Prints a directory with the programs of a node, which it unpacks into the cache on first use.
# It needs Debian 12 and micromamba or conda, and installs nothing on the machine.
set -euo pipefail

CONDA_PACKAGES=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 coredns=1.8.4)
DEBIAN_PACKAGES=(
    buildah libgpgme11 libsubid4
    busybox-static containerd containernetworking-plugins runc
    iproute2 libbpf1 libelf1 libmnl0
    iptables libip6tc2 libnetfilter-conntrack3 libnfnetlink0 libnftnl11 libxtables12
)

cache=${KNOCKON_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/knockon}
mkdir -p "$cache"
tools=$(realpath "$cache")/node-$(cksum <"$0" | cut -d ' ' -f 1)

# A program that finds the libraries unpacked beside it. The node sees them all at /run/tools.
wrap() {
    local name=$1 libraries
    shift
    libraries=/run/tools/debian/usr/lib/$(uname -m)-linux-gnu
    cat >"$stage/bin/$name" <<END
#!/bin/sh
LD_LIBRARY_PATH=$libraries XTABLES_LIBDIR=$libraries/xtables exec /run/tools/debian/$* "\$@"
END
    chmod +x "$stage/bin/$name"
}

unpack() {
    local conda apt package name programs
    conda=$(command -v micromamba || command -v conda) || { echo "Install micromamba or conda."; exit 1; }
    echo "Unpacking a node's programs into $tools"
    mkdir -p "$stage"/{apt/lists/partial,bin,debian}

    apt=(apt-get -qq -o "Dir::State::Lists=$stage/apt/lists" -o "Dir::Cache=$stage/apt" -o APT::Sandbox::User=root)
    (cd "$stage/apt" && "${apt[@]}" update && "${apt[@]}" download "${DEBIAN_PACKAGES[@]}")
    for package in "$stage"/apt/*.deb; do dpkg-deb --extract "$package" "$stage/debian"; done
    rm -r "$stage/apt"
    for name in ip{,6}tables{,-save,-restore}; do wrap "$name" usr/sbin/xtables-nft-multi "$name"; done
    wrap buildah usr/bin/buildah
    wrap ip bin/ip

    "$conda" create --quiet --yes --prefix "$stage/conda" --override-channels --channel conda-forge "${CONDA_PACKAGES[@]}"
    programs=$(sh "$(dirname "$0")/../../crates/sandbox/install.sh" etcd helm nats-server)
    xargs -d '\n' cp -L -t "$stage/bin" <<<"$programs"
}

if [[ ! -d $tools ]]; then
    stage=$(mktemp -d "$tools.XXXXXX")
    trap 'rm -rf "$stage"' EXIT
    unpack >&2
    mv -T "$stage" "$tools"
fi
echo "$tools"
