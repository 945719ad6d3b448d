---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstacks.operator.openstack.org
spec:
  group: operator.openstack.org
  names:
    kind: OpenStack
    plural: openstacks
    shortNames: []
    singular: openstack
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
              operatorOverrides:
                items:
                  properties:
                    controllerManager:
                      properties:
                        resources:
                          properties:
                            limits:
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                              type: object
                            requests:
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                              type: object
                          type: object
                      type: object
                    name:
                      enum:
                      - barbican
                      - cinder
                      - designate
                      - glance
                      - heat
                      - horizon
                      - infra
                      - ironic
                      - keystone
                      - manila
                      - mariadb
                      - neutron
                      - nova
                      - octavia
                      - openstack-baremetal
                      - ovn
                      - swift
                      - telemetry
                      - test
                      - watcher
                      - openstack
                      type: string
                    replicas:
                      maximum: 1.0
                      minimum: 0.0
                      type: integer
                    tolerations:
                      items:
                        properties:
                          effect:
                            type: string
                          key:
                            type: string
                          operator:
                            type: string
                          tolerationSeconds:
                            type: integer
                          value:
                            type: string
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
              deployedOperatorCount:
                type: integer
              disabledOperatorCount:
                type: integer
              enabledOperatorCount:
                type: integer
              observedGeneration:
                format: int64
                type: integer
              releaseVersion:
                type: string
              totalOperatorCount:
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
