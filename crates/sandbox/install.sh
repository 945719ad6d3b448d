#!/bin/sh
# Usage: install.sh PROGRAM...
#
# Prints the path of each program, one a line. A program on PATH is used as it is. Any other is
# installed into the cache first, at its pinned version, with progress on standard error.
set -eu

KUBERNETES=1.34.3
ETCD=3.4.16
HELM=4.2.0
NATS=2.15.3
# The version in Debian 12. The package of conda-forge lacks promtool.
PROMETHEUS=2.42.0
# For .ci/run, and from conda-forge only.
JUST=1.48.1
SHELLCHECK=0.11.0
ACTIONLINT=1.7.12
CARGO_DENY=0.19.0
BUF=1.66.0
RUFF=0.16.9
STATICCHECK=2026.1

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# Runs a quiet command, and prints a dot for each second that it takes.
with_dots() {
    (while sleep 1 && kill -0 $$ 2>/dev/null; do printf .; done) >&2 9>&- &
    status=0
    "$@" || status=$?
    kill $! 2>/dev/null
    say
    return $status
}

# Sets the package that holds program $1, its version and all the programs to take from it.
look_up() {
    members=$1
    case $1 in
    kube-apiserver | kube-controller-manager)
        package=kubernetes-server version=$KUBERNETES members='kube-apiserver kube-controller-manager' ;;
    kubectl) package=kubernetes-client version=$KUBERNETES ;;
    etcd) package=etcd version=$ETCD ;;
    helm) package=kubernetes-helm version=$HELM ;;
    nats-server) package=nats-server version=$NATS ;;
    promtool) package=prometheus version=$PROMETHEUS ;;
    just) package=just version=$JUST ;;
    shellcheck) package=shellcheck version=$SHELLCHECK ;;
    actionlint) package=actionlint version=$ACTIONLINT ;;
    ruff) package=ruff version=$RUFF ;;
    staticcheck) package=staticcheck version=$STATICCHECK ;;
    buf) package=buf version=$BUF ;;
    cargo-deny) package=cargo-deny version=$CARGO_DENY ;;
    *) fail "$1 is not on PATH, and Knockon has no pinned version of it." ;;
    esac
}

# Each from_* function leaves the package's programs in $out/bin, or fails.
from_conda() {
    case $package in nats-server | prometheus) return 1 ;; esac
    conda=$(command -v micromamba || command -v conda) || return 1
    say "Installing $package $version from conda-forge into $cache"
    with_dots env "CONDA_PKGS_DIRS=$stage/downloads" "$conda" create --quiet --yes --no-deps \
        --prefix "$out" --override-channels --channel conda-forge "$package=$version"
}

from_go() {
    [ "$package" = nats-server ] && have go || return 1
    say "Building $package $version with Go into $cache (about a minute)"
    with_dots env "GOBIN=$out/bin" go install "github.com/nats-io/nats-server/v2@v$version"
}

# Unpacks the package without installing it, which needs no root and starts no server.
from_debian() {
    [ "$package" = prometheus ] && have apt-get && mkdir -p "$out/lists/partial" || return 1
    say "Unpacking $package $version from the system's package archive into $cache"
    set -- apt-get -qq -o "Dir::State::Lists=$out/lists" -o "Dir::Cache=$out" -o APT::Sandbox::User=root
    (cd "$out" && "$@" update && "$@" download "$package=$version*" && dpkg-deb -x ./*.deb .) &&
        mv "$out/usr/bin" "$out/bin"
}

from_release() {
    case $package in just | shellcheck | actionlint | cargo-deny | buf | ruff | staticcheck) return 1 ;; esac
    have curl || return 1
    os=$(uname -s | tr '[:upper:]' '[:lower:]')
    arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    say "Downloading $package $version from its makers into $cache"
    mkdir -p "$out/bin" || return 1
    case $package in
    kubernetes-server | kubernetes-client)
        for member in $members; do
            url=https://dl.k8s.io/release/v$version/bin/$os/$arch/$member
            download "$url" "$url.sha256" "$out/bin/$member" || return 1
        done
        return 0 ;;
    kubernetes-helm)
        url=https://get.helm.sh/helm-v$version-$os-$arch.tar.gz sums=$url.sha256sum ;;
    etcd)
        url=https://github.com/etcd-io/etcd/releases/download/v$version/etcd-v$version-$os-$arch.tar.gz
        sums=${url%/*}/SHA256SUMS ;;
    prometheus)
        url=https://github.com/prometheus/prometheus/releases/download/v$version/prometheus-$version.$os-$arch.tar.gz
        sums=${url%/*}/sha256sums.txt ;;
    nats-server)
        url=https://github.com/nats-io/nats-server/releases/download/v$version/nats-server-v$version-$os-$arch.tar.gz
        sums=${url%/*}/SHA256SUMS ;;
    esac
    download "$url" "$sums" "$out/archive" && tar -xzf "$out/archive" -C "$out/bin" --strip-components 1
}

# Saves URL $1 as file $3, if its SHA-256 is among those published at URL $2.
download() {
    curl --fail --location --progress-bar --output "$3" "$1" || return 1
    curl --fail --location --silent --show-error --output "$out/sums" "$2" || return 1
    if have sha256sum; then sum=$(sha256sum <"$3"); else sum=$(shasum -a 256 <"$3"); fi || return 1
    grep -q "^${sum%% *}" "$out/sums" || { say "$1 does not match its published checksum."; return 1; }
}

# Makes $stage. Correctness needs no lock, since each program enters the cache by one rename. The
# lock spares a second download, and shows that any other stage was left by a killed install.
open_stage() {
    mkdir -p "$cache" || fail "Cannot create $cache. Set KNOCKON_CACHE_DIR to a directory that you can write."
    if have flock; then
        exec 9>"$cache/lock"
        flock -n 9 || { say "Waiting for another install into $cache"; flock 9; }
        rm -rf "$cache"/stage.*
    fi
    stage=$(mktemp -d "$cache/stage.XXXXXX")
}

install_package() {
    for route in from_conda from_go from_debian from_release; do
        out=$stage/$package-$route
        "$route" >&2 || continue
        mkdir -p "$cache/$package-$version"
        for member in $members; do
            chmod +x "$out/bin/$member"
            mv -f "$out/bin/$member" "$cache/$package-$version/"
        done
        return 0
    done
    case $package in
    nats-server) installer='a current Go, or curl,' ;;
    prometheus) installer=curl ;;
    just | shellcheck | actionlint | cargo-deny | buf | ruff | staticcheck) installer='micromamba or conda' ;;
    *) installer='micromamba, conda or curl' ;;
    esac
    fail "Cannot install $program. Put $program $version on PATH, or install $installer and try again."
}

stage=
trap '[ -z "$stage" ] || rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
# Knockon runs this in a background process group, which must not be stopped for drawing progress.
trap '' TTOU

for program in "$@"; do
    command -v "$program" && continue
    look_up "$program"
    cache=${KNOCKON_CACHE_DIR:-${XDG_CACHE_HOME:-${HOME:?set it or KNOCKON_CACHE_DIR}/.cache}/knockon}
    case $cache in /*) ;; *) cache=$PWD/$cache ;; esac
    path=$cache/$package-$version/$program
    [ -x "$path" ] || [ -n "$stage" ] || open_stage
    [ -x "$path" ] || install_package
    printf '%s\n' "$path"
done
