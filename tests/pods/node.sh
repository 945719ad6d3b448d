#!/usr/bin/env bash
# Usage: node.sh DIR start | enter COMMAND... | stop
#
# A one-node Kubernetes with its state in the empty directory DIR, which `stop` deletes. It has its own
# network, mounts, processes and cgroups, and no route to anywhere else.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dir=$(realpath "${1:?name a directory}")
NAMESPACES=(--cgroup --ipc --mount --net --pid --uts)

# No variable of the caller's gets in, so neither does a proxy or a kubeconfig.
ENVIRONMENT=(
    env -i HOME=/run/node/home TMPDIR=/var/tmp KUBECONFIG=/run/node/super-admin.conf CONTAINERD_NAMESPACE=k8s.io
    PATH=/run/tools/bin:/run/tools/conda/bin:/run/tools/debian/usr/bin:/run/tools/debian/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
)

new_cgroup() {
    cgroup=${1%/}/knockon-node-$$
    mkdir "$cgroup"
    echo "$cgroup" >>"$dir/cgroups"
}

# Below the caller's, whose limits then hold for the node. With the default weight, all of the node
# would get as much CPU as one compiler.
make_cgroups_v1() {
    local controllers path
    while IFS=: read -r _ controllers path; do
        [[ $controllers ]] || continue
        new_cgroup "/sys/fs/cgroup/${controllers#name=}$path"
        case ,$controllers, in
        *,cpu,*) echo 4096 >"$cgroup/cpu.shares" ;;
        *,cpuset,*) for list in cpus mems; do cat "$cgroup/../cpuset.$list" >"$cgroup/cpuset.$list"; done ;;
        esac
    done </proc/self/cgroup
}

# A cgroup that holds processes cannot pass controllers down, so this takes the nearest one that does.
make_cgroup_v2() {
    local parent
    parent=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    until [[ $(grep -owE 'cpu|cpuset|memory|pids' "$parent/cgroup.subtree_control" | wc -l) == 4 ]]; do
        parent=$(dirname "$parent")
        [[ $parent == /sys/fs/cgroup* ]] || { echo "No cgroup delegates cpu, cpuset, memory and pids." >&2; exit 1; }
    done
    new_cgroup "$parent"
    echo 400 >"$cgroup/cpu.weight"
}

start() {
    local tools
    [[ -z $(ls -A "$dir") ]] || { echo "$dir is not empty." >&2; exit 1; }
    touch "$dir/cgroups"
    tools=$("$here/tools.sh")
    mkdir -p "$dir"/{home,var/{lib,log,tmp}}
    cp "$here"/node/* "$dir"
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then make_cgroup_v2; else make_cgroups_v1; fi
    (
        while read -r path; do echo "$BASHPID" >"$path/cgroup.procs"; done <"$dir/cgroups"
        exec setsid unshare "${NAMESPACES[@]}" --fork --kill-child --mount-proc \
            "${ENVIRONMENT[@]}" bash "$dir/boot.sh" "$dir" "$tools"
    ) </dev/null >"$dir/var/log/boot.log" 2>&1 &
    echo $! >"$dir/pid"
    until [[ -e $dir/ready ]]; do
        kill -0 $! 2>/dev/null || { tail -n 30 "$dir/var/log/boot.log" >&2; exit 1; }
        if [[ -d $cgroup/system ]]; then xargs -r -n 1 <"$cgroup/cgroup.procs" >"$cgroup/system/cgroup.procs" || true; fi
        sleep 0.2
    done
}

# The process that holds the node, if its ID has not passed to another.
holder() {
    local pid
    [[ -e $dir/pid ]] && pid=$(<"$dir/pid") && grep -qsaF "$dir/boot.sh" "/proc/$pid/cmdline" && echo "$pid"
}

enter() {
    local pid
    pid=$(holder) || { echo "No node is running in $dir." >&2; exit 1; }
    read -r pid <"/proc/$pid/task/$pid/children" || true
    exec nsenter --target "$pid" "${NAMESPACES[@]}" --wdns="$PWD" "${ENVIRONMENT[@]}" "$@"
}

# The kernel ends every process of the node with its first, and drops its mounts and links.
stop() {
    local pid deadline=$((SECONDS + 60))
    [[ -e $dir/cgroups ]] || { echo "$dir is not a node's directory." >&2; exit 1; }
    if pid=$(holder); then kill -KILL "$pid"; fi
    while read -r cgroup; do
        until [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete 2>/dev/null; do
            ((SECONDS < deadline)) || { echo "$cgroup is still in use." >&2; exit 1; }
            sleep 0.2
        done
    done <"$dir/cgroups"
    rm -rf --one-file-system "$dir"
}

case ${2-} in
start) start ;;
enter) enter "${@:3}" ;;
stop) stop ;;
*) sed -n 2p "$0" >&2; exit 2 ;;
esac
