---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targets.example.knockon.dev
spec:
  group: example.knockon.dev
  names:
    kind: Target
    plural: targets
    singular: target
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.value
      name: Value
      type: string
    - jsonPath: .status.secretKeys
      name: Secret keys
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Takes its value from a Config.
        properties:
          spec:
            default: {}
            description: What a Target asks for.
            properties:
              secretName:
                description: A Secret in this namespace, whose key names the status then lists.
                nullable: true
                type: string
            type: object
          status:
            nullable: true
            properties:
              secretKeys:
                description: The key names of the Secret, sorted; absent if there is no such Secret.
                items:
                  type: string
                nullable: true
                type: array
              value:
                description: The value of the first Config by name that names this Target, or else "default".
                type: string
            required:
            - value
            type: object
        required:
        - spec
        title: Target
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configs.example.knockon.dev
spec:
  group: example.knockon.dev
  names:
    kind: Config
    plural: configs
    singular: config
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetNames
      name: Targets
      type: string
    - jsonPath: .spec.value
      name: Value
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A value for some Targets.
        properties:
          spec:
            description: A value for some Targets.
            properties:
              targetNames:
                default: []
                description: The Targets in this namespace that take the value.
                items:
                  type: string
                type: array
              value:
                default: ""
                description: The value.
                type: string
            type: object
        required:
        - spec
        title: Config
        type: object
    served: true
    storage: true
