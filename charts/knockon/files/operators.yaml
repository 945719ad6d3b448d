# What sets each shipped operator apart, so that no template needs to name one.
#
#   follows        It is enabled with this operator, and in its namespaces, unless its own values say otherwise.
#   webhooks       It serves admission webhooks.
#   volumeFlag     A volume of this name becomes the flag of this name.
#   podNameFlag    This flag gets the pod's name.
#   refusedFlags   generated/ has no roles for these.
#   variants       A flag that is true or positive adds its suffix to the name of the file in generated/.
#   placeholders   A flag's value, split at "=", replaces these words in that file.
#   hostsPrograms  It runs the executables in its volume and declares them itself. The user applies its roles.
operators:
  example: {}
  cluster-manager:
    volumeFlag: hub-crds
    variants:
      - {flag: manage-cluster-access, suffix: access}
      - {flag: deployment-replicas, suffix: replicas}
    placeholders:
      - flag: operator-namespace
        default: open-cluster-management
        words: [placeholder-operator-namespace]
      - flag: image-pull-secret-name
        default: open-cluster-management-image-pull-credentials
        words: [placeholder-pull-secret]
      - flag: control-plane-node-label-selector
        default: node-role.kubernetes.io/master=
        words: [placeholder-node-label, placeholder-node-value]
  operator-policy:
    podNameFlag: instance-name
    refusedFlags: [policy-namespaces, target-cluster]
  control-plane:
    webhooks: true
  openstack-client:
    follows: control-plane
  openstack-installer:
    volumeFlag: openstack-manifests
    placeholders:
      - flag: service-operator-namespace
        default: openstack-operators
        words: [placeholder-service-namespace]
  operator-host:
    hostsPrograms: true
    volumeFlag: hosted-operator

# The resources of theirs that have no namespace, and that `namespaces` therefore cannot narrow.
clusterScoped:
  - clusterclaims
  - clustermanagers
  - clusterrolebindings
  - clusterroles
  - customresourcedefinitions
  - images
  - managedclusters
  - mutatingwebhookconfigurations
  - namespaces
  - nodes
  - securitycontextconstraints
  - validatingwebhookconfigurations
