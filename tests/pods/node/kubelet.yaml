apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /run/node/pki/ca.crt
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/volume-plugins
clusterDomain: cluster.local
clusterDNS: [10.244.0.1]
resolvConf: ""
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# A changed Secret reaches its pods this much later. The default is a minute.
syncFrequency: 10s
# No image could be pulled again, however full the machine's disk is.
imageGCHighThresholdPercent: 100
evictionHard:
  imagefs.available: 0%
  nodefs.available: 0%
# It changes no setting of the kernel, and raises no limit of its own.
protectKernelDefaults: true
oomScoreAdj: 0
