---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackclients.client.openstack.org
spec:
  group: client.openstack.org
  names:
    kind: OpenStackClient
    plural: openstackclients
    shortNames:
    - osclient
    - osclients
    singular: openstackclient
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[0].status
      name: Status
      type: string
    - jsonPath: .status.conditions[0].message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              caBundleSecretName:
                type: string
              containerImage:
                type: string
              env:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodeSelector:
                additionalProperties:
                  type: string
                type: object
              openStackConfigMap:
                default: openstack-config
                type: string
              openStackConfigSecret:
                default: openstack-config-secret
                type: string
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    severity:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              hash:
                additionalProperties:
                  type: string
                type: object
              observedGeneration:
                format: int64
                type: integer
              podName:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
