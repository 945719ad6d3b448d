---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustermanagers.operator.open-cluster-management.io
spec:
  group: operator.open-cluster-management.io
  names:
    kind: ClusterManager
    plural: clustermanagers
    singular: clustermanager
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: An Open Cluster Management hub.
        properties:
          spec:
            default: {}
            description: An Open Cluster Management hub.
            properties:
              addOnManagerConfiguration:
                properties:
                  featureGates:
                    items:
                      properties:
                        feature:
                          type: string
                        mode:
                          default: Disable
                          enum:
                          - Enable
                          - Disable
                          type: string
                      required:
                      - feature
                      type: object
                    type: array
                type: object
              addOnManagerImagePullSpec:
                default: quay.io/open-cluster-management/addon-manager
                description: Image of the add-on manager and webhook.
                type: string
              deployOption:
                default:
                  mode: Default
                description: Where the hub is, and how its webhooks are reached.
                properties:
                  default:
                    description: The webhook servers in Default mode.
                    properties:
                      addonWebhookConfiguration:
                        nullable: true
                        properties:
                          bindConfiguration:
                            description: What a webhook server listens on.
                            nullable: true
                            properties:
                              healthProbePort:
                                default: 8000
                                description: Zero or less turns the probes off.
                                format: int32
                                maximum: 65535.0
                                type: integer
                              hostNetwork:
                                type: boolean
                              metricsPort:
                                default: 8080
                                format: int32
                                maximum: 65535.0
                                type: integer
                              port:
                                default: 9443
                                format: int32
                                maximum: 65535.0
                                type: integer
                            type: object
                        type: object
                      registrationWebhookConfiguration:
                        nullable: true
                        properties:
                          bindConfiguration:
                            description: What a webhook server listens on.
                            nullable: true
                            properties:
                              healthProbePort:
                                default: 8000
                                description: Zero or less turns the probes off.
                                format: int32
                                maximum: 65535.0
                                type: integer
                              hostNetwork:
                                type: boolean
                              metricsPort:
                                default: 8080
                                format: int32
                                maximum: 65535.0
                                type: integer
                              port:
                                default: 9443
                                format: int32
                                maximum: 65535.0
                                type: integer
                            type: object
                        type: object
                      workWebhookConfiguration:
                        nullable: true
                        properties:
                          bindConfiguration:
                            description: What a webhook server listens on.
                            nullable: true
                            properties:
                              healthProbePort:
                                default: 8000
                                description: Zero or less turns the probes off.
                                format: int32
                                maximum: 65535.0
                                type: integer
                              hostNetwork:
                                type: boolean
                              metricsPort:
                                default: 8080
                                format: int32
                                maximum: 65535.0
                                type: integer
                              port:
                                default: 9443
                                format: int32
                                maximum: 65535.0
                                type: integer
                            type: object
                        type: object
                    type: object
                  hosted:
                    description: The webhook servers in Hosted mode.
                    properties:
                      registrationWebhookConfiguration:
                        nullable: true
                        properties:
                          address:
                            description: >-
                              The IPv4 address or host name at which the hub's API server reaches this
                              webhook.
                            pattern: ^[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?$
                            type: string
                          bindConfiguration:
                            description: What a webhook server listens on.
                            nullable: true
                            properties:
                              healthProbePort:
                                default: 8000
                                description: Zero or less turns the probes off.
                                format: int32
                                maximum: 65535.0
                                type: integer
                              hostNetwork:
                                type: boolean
                              metricsPort:
                                default: 8080
                                format: int32
                                maximum: 65535.0
                                type: integer
                              port:
                                default: 9443
                                format: int32
                                maximum: 65535.0
                                type: integer
                            type: object
                          port:
                            default: 443
                            description: The port at that address.
                            format: int32
                            maximum: 65535.0
                            type: integer
                        required:
                        - address
                        type: object
                      workWebhookConfiguration:
                        nullable: true
                        properties:
                          address:
                            description: >-
                              The IPv4 address or host name at which the hub's API server reaches this
                              webhook.
                            pattern: ^[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?$
                            type: string
                          bindConfiguration:
                            description: What a webhook server listens on.
                            nullable: true
                            properties:
                              healthProbePort:
                                default: 8000
                                description: Zero or less turns the probes off.
                                format: int32
                                maximum: 65535.0
                                type: integer
                              hostNetwork:
                                type: boolean
                              metricsPort:
                                default: 8080
                                format: int32
                                maximum: 65535.0
                                type: integer
                              port:
                                default: 9443
                                format: int32
                                maximum: 65535.0
                                type: integer
                            type: object
                          port:
                            default: 443
                            description: The port at that address.
                            format: int32
                            maximum: 65535.0
                            type: integer
                        required:
                        - address
                        type: object
                    type: object
                  mode:
                    default: Default
                    description: "`Default` makes this cluster the hub. `Hosted` runs the pods here for a hub elsewhere."
                    enum:
                    - Default
                    - Hosted
                    type: string
                type: object
              nodePlacement:
                description: Copied to every pod.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    type: object
                  tolerations:
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                type: object
              placementConfiguration:
                properties:
                  featureGates:
                    items:
                      properties:
                        feature:
                          type: string
                        mode:
                          default: Disable
                          enum:
                          - Enable
                          - Disable
                          type: string
                      required:
                      - feature
                      type: object
                    type: array
                type: object
              placementImagePullSpec:
                default: quay.io/open-cluster-management/placement
                description: Image of the placement controller.
                type: string
              registrationConfiguration:
                properties:
                  autoApproveUsers:
                    description: >-
                      Users whose clusters are accepted at once, with the gate
                      `ManagedClusterAutoApproval`.
                    items:
                      type: string
                    type: array
                  featureGates:
                    items:
                      properties:
                        feature:
                          type: string
                        mode:
                          default: Disable
                          enum:
                          - Enable
                          - Disable
                          type: string
                      required:
                      - feature
                      type: object
                    type: array
                  importerConfiguration:
                    properties:
                      renderers:
                        items:
                          type: string
                        type: array
                    type: object
                  registrationDrivers:
                    description: The ways in which a cluster may register.
                    items:
                      properties:
                        authType:
                          default: csr
                          enum:
                          - csr
                          - awsirsa
                          - grpc
                          type: string
                        awsirsa:
                          properties:
                            autoApprovedIdentities:
                              items:
                                type: string
                              type: array
                            hubClusterArn:
                              pattern: ^arn:aws:eks:[-A-Za-z0-9]+:[0-9]{12}:cluster/[-A-Za-z0-9]+$
                              type: string
                            tags:
                              items:
                                type: string
                              type: array
                          type: object
                        csr:
                          properties:
                            autoApprovedIdentities:
                              items:
                                type: string
                              type: array
                          type: object
                        grpc:
                          properties:
                            autoApprovedIdentities:
                              items:
                                type: string
                              type: array
                          type: object
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - authType
                    x-kubernetes-list-type: map
                type: object
              registrationImagePullSpec:
                default: quay.io/open-cluster-management/registration
                description: Image of the registration controller and webhook.
                type: string
              resourceRequirement:
                description: The resources of every container.
                properties:
                  resourceRequirements:
                    description: ResourceRequirements describes the compute resource requirements.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This field depends on the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                    type: object
                  type:
                    default: Default
                    description: |-
                      `Default` requests 2m of CPU and 16Mi of memory, `BestEffort` nothing, and
                      `ResourceRequirement` what `resourceRequirements` says.
                    enum:
                    - Default
                    - BestEffort
                    - ResourceRequirement
                    type: string
                type: object
              serverConfiguration:
                description: The gRPC server, which runs when a registration driver has the type `grpc`.
                properties:
                  endpointsExposure:
                    items:
                      description: >-
                        One way to reach the server. Only entries with the protocol `grpc` have an
                        effect.
                      properties:
                        grpc:
                          properties:
                            hostname:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            loadBalancer:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            route:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            type:
                              default: hostname
                              enum:
                              - hostname
                              - loadBalancer
                              - route
                              type: string
                          type: object
                        https:
                          properties:
                            hostname:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            loadBalancer:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            route:
                              properties:
                                caBundle:
                                  type: string
                                host:
                                  type: string
                              type: object
                            type:
                              default: hostname
                              enum:
                              - hostname
                              - loadBalancer
                              - route
                              type: string
                          type: object
                        protocol:
                          default: grpc
                          enum:
                          - grpc
                          - https
                          type: string
                        usage:
                          type: string
                      type: object
                    type: array
                  featureGates:
                    description: Accepted and ignored.
                    items:
                      properties:
                        feature:
                          type: string
                        mode:
                          default: Disable
                          enum:
                          - Enable
                          - Disable
                          type: string
                      required:
                      - feature
                      type: object
                    type: array
                  imagePullSpec:
                    description: The registration image if blank.
                    type: string
                type: object
              workConfiguration:
                default:
                  workDriver: kube
                properties:
                  featureGates:
                    items:
                      properties:
                        feature:
                          type: string
                        mode:
                          default: Disable
                          enum:
                          - Enable
                          - Disable
                          type: string
                      required:
                      - feature
                      type: object
                    type: array
                  workDriver:
                    default: kube
                    description: >-
                      How work reaches the clusters. Any driver but `kube` needs the gate
                      `CloudEventsDrivers`.
                    enum:
                    - kube
                    - mqtt
                    - grpc
                    type: string
                type: object
              workImagePullSpec:
                default: quay.io/open-cluster-management/work
                description: Image of the work controller and webhook.
                type: string
            type: object
          status:
            nullable: true
            properties:
              conditions:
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
              generations:
                description: Each Deployment's generation after the operator last wrote it.
                items:
                  properties:
                    group:
                      type: string
                    lastGeneration:
                      format: int64
                      type: integer
                    name:
                      type: string
                    namespace:
                      default: ""
                      type: string
                    resource:
                      type: string
                    version:
                      type: string
                  required:
                  - group
                  - lastGeneration
                  - name
                  - resource
                  - version
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
              relatedResources:
                description: Every applied object except Secrets and the CA bundle.
                items:
                  properties:
                    group:
                      type: string
                    name:
                      type: string
                    namespace:
                      default: ""
                      type: string
                    resource:
                      type: string
                    version:
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  - version
                  type: object
                type: array
            type: object
        title: ClusterManager
        type: object
    served: true
    storage: true
    subresources:
      status: {}
