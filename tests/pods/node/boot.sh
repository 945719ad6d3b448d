#!/usr/bin/env bash
# Usage: boot.sh DIR TOOLS
#
# The node's first process. It hides the machine, and runs Kubernetes until one of its programs ends.
set -euo pipefail
[[ $$ == 1 ]] || { echo "Only node.sh may start this." >&2; exit 1; }
trap 'exit 1' TERM
ADDRESS=10.244.0.1
SERVICES=10.96.0.0/16

mount_cgroups() {
    local controllers
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
        umount --lazy /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        # The root must be empty before it passes controllers down. node.sh moves its processes out.
        mkdir /sys/fs/cgroup/system
        await sh -c '! grep -q . /sys/fs/cgroup/cgroup.procs'
        sed -E 's/(\w+)/+\1/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
        return
    fi
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controllers _; do
        [[ -z $controllers ]] || mount --mkdir -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done </proc/self/cgroup
}

# Shows the text $2 in place of the file $1.
cover() {
    local file
    file=$(mktemp -p /run)
    echo "$2" >"$file"
    mount --bind -o ro "$file" "$1"
}

isolate_files() {
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    mount --mkdir --bind "$1" /run/node
    mount --mkdir --bind -o ro "$2" /run/tools
    for name in lib log tmp; do mount --bind "/run/node/var/$name" "/var/$name"; done
    mount_cgroups
    # Of the kernel's settings, only the network's belong to these namespaces.
    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    for path in / /sys /proc/sys; do mount -o remount,bind,ro "$path"; done
    # The kubelet does not start unless these have the values that it would set.
    cover /proc/sys/kernel/keys/root_maxbytes 25000000
    cover /proc/sys/kernel/keys/root_maxkeys 1000000
    cover /proc/sys/kernel/panic 10
    cover /proc/sys/kernel/panic_on_oops 1
    cover /proc/sys/vm/overcommit_memory 1
    cover /proc/sys/vm/panic_on_oom 0
    cover /etc/resolv.conf "nameserver $ADDRESS"
    mount --make-rshared /
}

make_network() {
    echo node >/run/hostname && hostname --file /run/hostname
    ip link set lo up
    # Without an address of its own, a bridge takes that of a pod, and changes it when the pod goes.
    ip link add pods address 02:00:0a:f4:00:01 up type bridge
    ip address add "$ADDRESS/24" dev pods
    ip route add "$SERVICES" dev pods
    echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables
}

daemon() {
    { "$@" >"/var/log/$1.log" 2>&1 || true; echo "$1 has ended:"; tail -n 5 "/var/log/$1.log"; kill 1; } &
}

await() {
    local deadline=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { "$@"; exit 1; }
        sleep 0.5
    done
}

start_control_plane() {
    kubeadm init phase certs all --config kubeadm.yaml
    kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir .
    daemon etcd --data-dir=etcd
    daemon kube-apiserver --advertise-address="$ADDRESS" --service-cluster-ip-range="$SERVICES" \
        --etcd-servers=http://127.0.0.1:2379 --feature-gates=WatchList=false \
        --tls-cert-file=pki/apiserver.crt --tls-private-key-file=pki/apiserver.key --client-ca-file=pki/ca.crt \
        --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement \
        --service-account-issuer=https://kubernetes.default.svc \
        --service-account-key-file=pki/sa.pub --service-account-signing-key-file=pki/sa.key \
        --kubelet-preferred-address-types=InternalIP \
        --kubelet-client-certificate=pki/apiserver-kubelet-client.crt --kubelet-client-key=pki/apiserver-kubelet-client.key \
        --proxy-client-cert-file=pki/front-proxy-client.crt --proxy-client-key-file=pki/front-proxy-client.key \
        --requestheader-client-ca-file=pki/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client \
        --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
        --requestheader-extra-headers-prefix=X-Remote-Extra-
    await kubectl get --raw /readyz
    # The API server calls the kubelet as a member of this group.
    kubectl create clusterrolebinding kubeadm --group=kubeadm:cluster-admins --clusterrole=cluster-admin
    daemon kube-controller-manager --kubeconfig=controller-manager.conf --secure-port=0 --leader-elect=false \
        --root-ca-file=pki/ca.crt --service-account-private-key-file=pki/sa.key --use-service-account-credentials \
        --flex-volume-plugin-dir=/var/lib/volume-plugins
    daemon kube-scheduler --kubeconfig=scheduler.conf --secure-port=0 --leader-elect=false
    daemon coredns -conf Corefile
}

start_kubelet() {
    echo "maxOpenFiles: $(ulimit -Hn)" >>kubelet.yaml
    daemon kubelet --config=kubelet.yaml --kubeconfig=kubelet.conf --node-ip="$ADDRESS"
    # The zeros leave the kernel's own settings alone.
    daemon kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr=10.244.0.0/24 --oom-score-adj=0 \
        --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
    await kubectl wait node/node --for=condition=Ready
    await kubectl get serviceaccount default
}

isolate_files "$@"
make_network
cd /run/node
daemon containerd --config=containerd.toml
start_control_plane
start_kubelet
touch ready
wait
