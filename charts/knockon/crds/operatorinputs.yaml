apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    knockon.dev/checksum: "1514591491-18901"
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  name: operatorinputs.knockon.dev
spec:
  group: knockon.dev
  names:
    kind: OperatorInputs
    plural: operatorinputs
    singular: operatorinputs
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.primary.resource
      name: Primary
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What one operator reconciles and reads.
        properties:
          spec:
            description: >-
              What one operator reconciles and reads. Knockon watches these types on its
              behalf.
            properties:
              finalizer:
                description: The operator's finalizer. A terminating primary runs only while it holds it.
                nullable: true
                type: string
              inputs:
                description: The objects that runs may read. A type may appear more than once.
                items:
                  description: Some or all objects of one type.
                  properties:
                    cluster:
                      description: >-
                        A cluster that the watcher has been given; empty for the one that Knockon runs
                        in.
                      type: string
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    indexes:
                      description: JSONPaths by whose values runs can look these objects up.
                      items:
                        type: string
                      type: array
                    labelSelector:
                      description: Only objects with these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Further requirements.
                          items:
                            description: A test of one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                type: string
                              values:
                                description: The values, for In and NotIn.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have exactly these values.
                          type: object
                      type: object
                    managedFields:
                      description: Keep metadata.managedFields.
                      type: boolean
                    metadataOnly:
                      description: >-
                        The operator needs only metadata from the bus, and reads any body from the API
                        server.
                      type: boolean
                    names:
                      description: Only objects of these names.
                      items:
                        type: string
                      type: array
                    namespaces:
                      description: Only objects in these namespaces.
                      items:
                        type: string
                      type: array
                    references:
                      description: Where these objects name primaries. Owner references always count.
                      items:
                        description: JSONPath expressions (RFC 9535) that find the names of primaries in an object.
                        properties:
                          each:
                            description: >-
                              Selects items, to which the other paths are then relative. By default, the
                              whole object.
                            nullable: true
                            type: string
                          name:
                            description: Selects the names.
                            type: string
                          namespace:
                            description: Selects their namespace. By default, or if it finds nothing, the object's own.
                            nullable: true
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    resource:
                      description: The lower-case plural, such as configmaps.
                      type: string
                    sensitive:
                      description: Keep bodies and annotations of this type off the bus, for every operator.
                      type: boolean
                    version:
                      description: The API version, such as v1.
                      type: string
                    wakeOn:
                      description: Which changes wake a reader.
                      enum:
                      - anyChange
                      - generation
                      type: string
                  required:
                  - resource
                  - version
                  type: object
                type: array
              previewable:
                description: >-
                  Runs have no effect outside Kubernetes, so `knockon plan` may ask the replicas
                  for dry runs.
                type: boolean
              primary:
                description: The objects to reconcile. Without it, the operator has one singleton run.
                nullable: true
                properties:
                  cluster:
                    description: >-
                      A cluster that the watcher has been given; empty for the one that Knockon runs
                      in.
                    type: string
                  group:
                    description: The API group; empty for the core group.
                    type: string
                  indexes:
                    description: JSONPaths by whose values runs can look these objects up.
                    items:
                      type: string
                    type: array
                  labelSelector:
                    description: Only objects with these labels.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Further requirements.
                        items:
                          description: A test of one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              type: string
                            values:
                              description: The values, for In and NotIn.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                  managedFields:
                    description: Keep metadata.managedFields.
                    type: boolean
                  metadataOnly:
                    description: >-
                      The operator needs only metadata from the bus, and reads any body from the API
                      server.
                    type: boolean
                  names:
                    description: Only objects of these names.
                    items:
                      type: string
                    type: array
                  namespaces:
                    description: Only objects in these namespaces.
                    items:
                      type: string
                    type: array
                  references:
                    description: Where these objects name primaries. Owner references always count.
                    items:
                      description: JSONPath expressions (RFC 9535) that find the names of primaries in an object.
                      properties:
                        each:
                          description: >-
                            Selects items, to which the other paths are then relative. By default, the
                            whole object.
                          nullable: true
                          type: string
                        name:
                          description: Selects the names.
                          type: string
                        namespace:
                          description: Selects their namespace. By default, or if it finds nothing, the object's own.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  resource:
                    description: The lower-case plural, such as configmaps.
                    type: string
                  sensitive:
                    description: Keep bodies and annotations of this type off the bus, for every operator.
                    type: boolean
                  version:
                    description: The API version, such as v1.
                    type: string
                  wakeOn:
                    description: Which changes wake a reader.
                    enum:
                    - anyChange
                    - generation
                    type: string
                required:
                - resource
                - version
                type: object
              revision:
                default: ""
                description: The operator's version and settings. A new value runs every primary once more.
                type: string
              runAfterDeletion:
                description: Run a primary once more after it has gone.
                type: boolean
              runWhileTerminating:
                description: Run a terminating primary like a live one, whichever finalizers it holds.
                type: boolean
              serviceAccount:
                description: The identity that the operator runs as.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
            required:
            - serviceAccount
            type: object
          status:
            description: How far Knockon has got with a declaration.
            nullable: true
            properties:
              builds:
                default:
                  current: []
                  replaced: []
                  revision: ""
                description: The executables that replicas of the declared revision have been seen to run.
                properties:
                  current:
                    default: []
                    description: The newest, at most one for each architecture.
                    items:
                      type: string
                    type: array
                  replaced:
                    default: []
                    description: Those that a newer one has replaced in the last few minutes, or that still run.
                    items:
                      type: string
                    type: array
                  revision:
                    default: ""
                    description: The revision that they belong to.
                    type: string
                type: object
              conditions:
                default: []
                description: >-
                  Ready is true when runs can start, and Healthy when the operator has no trouble
                  of any kind.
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
              inputs:
                default: []
                description: Each declared type, the primary's included.
                items:
                  description: The state of one declared type.
                  properties:
                    cluster:
                      description: Empty for the cluster that Knockon runs in.
                      type: string
                    group:
                      description: The API group.
                      type: string
                    message:
                      description: Why it is forbidden, failing or stale.
                      type: string
                    resource:
                      description: The lower-case plural.
                      type: string
                    state:
                      description: Whether it can be read.
                      enum:
                      - Pending
                      - Synced
                      - NotServed
                      - Forbidden
                      - Failing
                      - Stale
                      type: string
                    version:
                      description: The API version.
                      type: string
                  required:
                  - resource
                  - state
                  - version
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation that this status describes.
                format: int64
                type: integer
              pauses:
                description: What `knockon pause` has paused.
                items:
                  description: "Keeps runs from starting: those of one primary or, without a name, all of an operator's."
                  properties:
                    by:
                      default: ""
                      description: The user who paused it.
                      type: string
                    name:
                      description: The primary's name.
                      type: string
                    namespace:
                      description: The primary's namespace.
                      type: string
                    reason:
                      description: Why, in their words.
                      type: string
                    since:
                      default: ""
                      description: When, in the form of RFC 3339.
                      type: string
                    uid:
                      description: The primary's UID. A later object of the same name is not paused.
                      type: string
                  type: object
                type: array
            type: object
        required:
        - spec
        title: OperatorInputs
        type: object
    served: true
    storage: true
    subresources:
      status: {}
