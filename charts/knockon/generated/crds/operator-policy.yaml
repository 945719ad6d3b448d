---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    policy.open-cluster-management.io/policy-type: template
  name: operatorpolicies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    kind: OperatorPolicy
    plural: operatorpolicies
    singular: operatorpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.remediationAction
      name: Action
      type: string
    - jsonPath: .status.compliant
      name: Compliance
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Says that an operator managed by OLM must, or must not, be installed.
        properties:
          spec:
            description: Says that an operator managed by OLM must, or must not, be installed.
            properties:
              complianceConfig:
                default:
                  catalogSourceUnhealthy: Compliant
                  deploymentsUnavailable: NonCompliant
                  deprecationsPresent: Compliant
                  minorChannelUpgradeAvailable: Compliant
                  upgradesAvailable: Compliant
                description: How each situation counts towards compliance.
                properties:
                  catalogSourceUnhealthy:
                    default: Compliant
                    description: The CatalogSource is missing or not ready.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  deploymentsUnavailable:
                    default: NonCompliant
                    description: A Deployment of the operator has unavailable replicas.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  deprecationsPresent:
                    default: Compliant
                    description: The package, the channel or the installed version is deprecated.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  minorChannelUpgradeAvailable:
                    default: Compliant
                    description: The package has a channel for a later minor version.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                  upgradesAvailable:
                    default: Compliant
                    description: An InstallPlan waits for an approval that the policy does not give.
                    enum:
                    - Compliant
                    - NonCompliant
                    type: string
                type: object
              complianceType:
                description: Whether the operator is wanted.
                enum:
                - musthave
                - mustnothave
                type: string
              operatorGroup:
                description: |-
                  The OperatorGroup's `name`, `namespace` and the fields of its spec. Without it any one
                  group will do, and a missing one is created for all namespaces.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              remediationAction:
                default: inform
                description: Whether to report only (`inform`) or also to change the cluster (`enforce`).
                enum:
                - inform
                - Inform
                - enforce
                - Enforce
                type: string
              removalBehavior:
                default:
                  clusterServiceVersions: Delete
                  customResourceDefinitions: Keep
                  operatorGroups: DeleteIfUnused
                  subscriptions: Delete
                description: What `mustnothave` removes.
                properties:
                  clusterServiceVersions:
                    default: Delete
                    description: >-
                      Whether the operator's ClusterServiceVersions are deleted, which stops the
                      operator.
                    enum:
                    - Keep
                    - Delete
                    type: string
                  customResourceDefinitions:
                    default: Keep
                    description: >-
                      Whether the operator's CRDs are deleted, and with them every object of their
                      kinds.
                    enum:
                    - Keep
                    - Delete
                    type: string
                  operatorGroups:
                    default: DeleteIfUnused
                    description: A group is in use while its namespace holds another Subscription.
                    enum:
                    - Keep
                    - DeleteIfUnused
                    type: string
                  subscriptions:
                    default: Delete
                    description: Whether the Subscription is deleted.
                    enum:
                    - Keep
                    - Delete
                    type: string
                type: object
              severity:
                description: How serious a violation is. It has no effect on evaluation.
                enum:
                - low
                - Low
                - medium
                - Medium
                - high
                - High
                - critical
                - Critical
                type: string
              subscription:
                description: The Subscription's `namespace` and the fields of its spec. `name` is required.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              upgradeApproval:
                description: >-
                  Whether an enforced policy approves upgrades. The first install does not depend
                  on it.
                enum:
                - None
                - Automatic
                type: string
              versions:
                description: |-
                  The allowed ClusterServiceVersion names, one or several to an entry with commas between.
                  An empty list allows all.
                items:
                  type: string
                type: array
            required:
            - complianceType
            - subscription
            - upgradeApproval
            type: object
          status:
            description: What the last evaluation found.
            nullable: true
            properties:
              compliant:
                description: "`Compliant` or `NonCompliant`. Remove it to get a fresh compliance Event."
                type: string
              conditions:
                description: One condition for each check, sorted by type.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The latest compliance messages, newest first.
                items:
                  description: A compliance message and its time.
                  properties:
                    lastTimestamp:
                      description: MicroTime is version of Time with microsecond level precision.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that was evaluated.
                format: int64
                nullable: true
                type: integer
              overlappingPolicies:
                description: >-
                  The enforced policies that manage the same Subscription, as
                  `<name>.<namespace>`.
                items:
                  type: string
                type: array
              relatedObjects:
                description: The objects that were examined, sorted by kind and name.
                items:
                  description: An object that was examined, or looked for.
                  properties:
                    compliant:
                      description: "`Compliant`, `NonCompliant` or `Inapplicable`; absent for an object that is kept."
                      type: string
                    object:
                      default:
                        metadata: {}
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          default: {}
                          properties:
                            name:
                              description: "`-` if the name is not known."
                              type: string
                            namespace:
                              type: string
                          type: object
                      type: object
                    properties:
                      nullable: true
                      properties:
                        createdByPolicy:
                          nullable: true
                          type: boolean
                        uid:
                          nullable: true
                          type: string
                      type: object
                    reason:
                      type: string
                  type: object
                type: array
              resolvedSubscriptionLabel:
                description: >-
                  The Subscription as `<name>.<namespace>`, cut as in OLM's label for the
                  operator.
                type: string
              subscriptionInterventionTime:
                description: >-
                  When the policy may link the Subscription to a ClusterServiceVersion that OLM
                  lost track of.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: OperatorPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
