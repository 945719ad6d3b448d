---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    backup.openstack.org/category: controlplane
    backup.openstack.org/restore: "true"
    backup.openstack.org/restore-order: "30"
  name: openstackcontrolplanes.core.openstack.org
spec:
  group: core.openstack.org
  names:
    kind: OpenStackControlPlane
    plural: openstackcontrolplanes
    shortNames:
    - osctlplane
    - osctlplanes
    - oscp
    - oscps
    singular: openstackcontrolplane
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
              applicationCredential:
                properties:
                  accessRules:
                    items:
                      properties:
                        method:
                          type: string
                        path:
                          type: string
                        service:
                          type: string
                      required:
                      - service
                      - method
                      - path
                      type: object
                    type: array
                  enabled:
                    default: false
                    type: boolean
                  expirationDays:
                    default: 730
                    minimum: 2.0
                    type: integer
                  gracePeriodDays:
                    default: 364
                    minimum: 1.0
                    type: integer
                  roles:
                    default:
                    - admin
                    - service
                    items:
                      type: string
                    type: array
                  unrestricted:
                    default: false
                    type: boolean
                type: object
              barbican:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 90
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: BarbicanPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      secret:
                        default: osp-secret
                        type: string
                      serviceUser:
                        default: barbican
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              cinder:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  serviceName:
                    type: string
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                      cinderBackup:
                        properties:
                          replicas:
                            default: 1
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSelectors:
                        properties:
                          service:
                            default: CinderPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: cinder
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    default: false
                    type: boolean
                type: object
              cyborg:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      apiServiceTemplate:
                        default:
                          replicas: 1
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      apiTimeout:
                        default: 60
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: CyborgPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      secret:
                        default: osp-secret
                        type: string
                      serviceUser:
                        default: cyborg
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              designate:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      passwordSelectors:
                        properties:
                          service:
                            default: DesignatePassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: designate
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              dns:
                properties:
                  enabled:
                    default: true
                    type: boolean
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              extraMounts:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              galera:
                properties:
                  enabled:
                    default: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              glance:
                properties:
                  apiOverrides:
                    additionalProperties:
                      properties:
                        route:
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties:
                                    type: string
                                  type: object
                                labels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        tls:
                          properties:
                            secretName:
                              type: string
                          type: object
                      type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  serviceName:
                    type: string
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                      glanceAPIs:
                        additionalProperties:
                          properties:
                            replicas:
                              default: 1
                              type: integer
                            type:
                              default: split
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: object
                      passwordSelectors:
                        properties:
                          service:
                            default: GlancePassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: glance
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uniquePodNames:
                    default: false
                    type: boolean
                type: object
              heat:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  cnfAPIOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 600
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: HeatPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: heat
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              horizon:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              ironic:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  inspectorOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                      ironicInspector:
                        properties:
                          passwordSelectors:
                            properties:
                              service:
                                default: IronicInspectorPassword
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          serviceUser:
                            default: ironic-inspector
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ironicNeutronAgent:
                        properties:
                          replicas:
                            default: 1
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSelectors:
                        properties:
                          service:
                            default: IronicPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: ironic
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              keystone:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              manila:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: ManilaPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: manila
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              memcached:
                properties:
                  enabled:
                    default: true
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              messagingBus:
                properties:
                  cluster:
                    minLength: 1
                    type: string
                  user:
                    type: string
                  vhost:
                    type: string
                required:
                - cluster
                type: object
              neutron:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 120
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: NeutronPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: neutron
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                type: object
              notificationsBus:
                properties:
                  cluster:
                    minLength: 1
                    type: string
                  user:
                    type: string
                  vhost:
                    type: string
                required:
                - cluster
                type: object
              notificationsBusInstance:
                type: string
              nova:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  cellOverride:
                    additionalProperties:
                      properties:
                        noVNCProxy:
                          properties:
                            route:
                              properties:
                                metadata:
                                  properties:
                                    annotations:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                spec:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            tls:
                              properties:
                                secretName:
                                  type: string
                              type: object
                          type: object
                      type: object
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      apiServiceTemplate:
                        default:
                          replicas: 1
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      apiTimeout:
                        default: 60
                        type: integer
                      cellTemplates:
                        default:
                          cell0:
                            cellDatabaseAccount: nova-cell0
                            hasAPIAccess: true
                          cell1:
                            cellDatabaseAccount: nova-cell1
                            cellDatabaseInstance: openstack-cell1
                            hasAPIAccess: true
                            messagingBus:
                              cluster: rabbitmq-cell1
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      metadataServiceTemplate:
                        default:
                          enabled: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSelectors:
                        properties:
                          service:
                            default: NovaPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: nova
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              octavia:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 120
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: OctaviaPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: octavia
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              openstackclient:
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              ovn:
                properties:
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      ovnController:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ovnDBCluster:
                        additionalProperties:
                          properties:
                            dbType:
                              default: NB
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: object
                      ovnNorthd:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              placement:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  template:
                    properties:
                      apiTimeout:
                        default: 60
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: PlacementPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceUser:
                        default: placement
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              rabbitmq:
                properties:
                  enabled:
                    default: true
                    type: boolean
                  templates:
                    additionalProperties:
                      properties:
                        replicas:
                          default: 1
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              redis:
                properties:
                  enabled:
                    default: false
                    type: boolean
                  templates:
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              secret:
                type: string
              storageClass:
                type: string
              swift:
                properties:
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  proxyOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  template:
                    properties:
                      swiftProxy:
                        properties:
                          passwordSelectors:
                            properties:
                              service:
                                default: SwiftPassword
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          secret:
                            default: osp-secret
                            type: string
                          serviceUser:
                            default: swift
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      swiftStorage:
                        properties:
                          replicas:
                            default: 1
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              telemetry:
                properties:
                  alertmanagerOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  aodhApiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredentialAodh:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  applicationCredentialCeilometer:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  applicationCredentialCloudKitty:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  cloudKittyApiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  enabled:
                    default: true
                    type: boolean
                  prometheusOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  template:
                    properties:
                      autoscaling:
                        properties:
                          aodh:
                            default:
                              databaseAccount: aodh
                              databaseInstance: openstack
                              memcachedInstance: memcached
                              passwordSelector:
                                aodhService: AodhPassword
                              rabbitMqClusterName: rabbitmq
                              secret: osp-secret
                              serviceUser: aodh
                            properties:
                              apiTimeout:
                                default: 60
                                type: integer
                              passwordSelector:
                                properties:
                                  aodhService:
                                    default: AodhPassword
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secret:
                                default: osp-secret
                                type: string
                              serviceUser:
                                default: aodh
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ceilometer:
                        properties:
                          enabled:
                            default: true
                            type: boolean
                          passwordSelector:
                            properties:
                              ceilometerService:
                                default: CeilometerPassword
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          secret:
                            default: osp-secret
                            type: string
                          serviceUser:
                            default: ceilometer
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      cloudkitty:
                        properties:
                          passwordSelector:
                            properties:
                              cloudKittyService:
                                default: CloudKittyPassword
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          secret:
                            default: osp-secret
                            type: string
                          serviceUser:
                            default: cloudkitty
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      metricStorage:
                        properties:
                          monitoringStack:
                            properties:
                              storage:
                                default:
                                  persistent:
                                    pvcStorageRequest: 20G
                                  retention: 24h
                                  strategy: persistent
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              tls:
                default: {}
                properties:
                  caBundleSecretName:
                    type: string
                  ingress:
                    default: {}
                    properties:
                      ca:
                        default: {}
                        properties:
                          customIssuer:
                            type: string
                          duration:
                            default: 87600h
                            type: string
                          renewBefore:
                            type: string
                        type: object
                      cert:
                        default: {}
                        properties:
                          duration:
                            default: 43800h
                            type: string
                          renewBefore:
                            type: string
                        type: object
                      enabled:
                        default: true
                        type: boolean
                    type: object
                  podLevel:
                    default: {}
                    properties:
                      enabled:
                        default: true
                        type: boolean
                      internal:
                        default: {}
                        properties:
                          ca:
                            default: {}
                            properties:
                              customIssuer:
                                type: string
                              duration:
                                default: 87600h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                          cert:
                            default: {}
                            properties:
                              duration:
                                default: 43800h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                        type: object
                      libvirt:
                        default: {}
                        properties:
                          ca:
                            default: {}
                            properties:
                              customIssuer:
                                type: string
                              duration:
                                default: 87600h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                          cert:
                            default: {}
                            properties:
                              duration:
                                default: 43800h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                        type: object
                      ovn:
                        default: {}
                        properties:
                          ca:
                            default: {}
                            properties:
                              customIssuer:
                                type: string
                              duration:
                                default: 87600h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                          cert:
                            default: {}
                            properties:
                              duration:
                                default: 43800h
                                type: string
                              renewBefore:
                                type: string
                            type: object
                        type: object
                    type: object
                type: object
              topologyRef:
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              watcher:
                properties:
                  apiOverride:
                    properties:
                      route:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tls:
                        properties:
                          secretName:
                            type: string
                        type: object
                    type: object
                  applicationCredential:
                    properties:
                      accessRules:
                        items:
                          properties:
                            method:
                              type: string
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - service
                          - method
                          - path
                          type: object
                        type: array
                      enabled:
                        default: false
                        type: boolean
                      expirationDays:
                        minimum: 2.0
                        type: integer
                      gracePeriodDays:
                        minimum: 1.0
                        type: integer
                      roles:
                        items:
                          type: string
                        type: array
                      unrestricted:
                        type: boolean
                    type: object
                  enabled:
                    default: false
                    type: boolean
                  template:
                    properties:
                      apiServiceTemplate:
                        default:
                          replicas: 1
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      apiTimeout:
                        default: 60
                        type: integer
                      passwordSelectors:
                        properties:
                          service:
                            default: WatcherPassword
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      secret:
                        default: osp-secret
                        type: string
                      serviceUser:
                        default: watcher
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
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
              containerImages:
                properties:
                  agentImage:
                    type: string
                  ansibleeeImage:
                    type: string
                  aodhAPIImage:
                    type: string
                  aodhEvaluatorImage:
                    type: string
                  aodhListenerImage:
                    type: string
                  aodhNotifierImage:
                    type: string
                  apacheImage:
                    type: string
                  barbicanAPIImage:
                    type: string
                  barbicanKeystoneListenerImage:
                    type: string
                  barbicanWorkerImage:
                    type: string
                  ceilometerCentralImage:
                    type: string
                  ceilometerComputeImage:
                    type: string
                  ceilometerIpmiImage:
                    type: string
                  ceilometerMysqldExporterImage:
                    type: string
                  ceilometerNotificationImage:
                    type: string
                  ceilometerProxyImage:
                    type: string
                  ceilometerSgcoreImage:
                    type: string
                  cinderAPIImage:
                    type: string
                  cinderBackupImage:
                    type: string
                  cinderSchedulerImage:
                    type: string
                  cinderVolumeImages:
                    additionalProperties:
                      type: string
                    type: object
                  cloudkittyAPIImage:
                    type: string
                  cloudkittyProcImage:
                    type: string
                  cyborgAPIImage:
                    type: string
                  cyborgAgentImage:
                    type: string
                  cyborgConductorImage:
                    type: string
                  designateAPIImage:
                    type: string
                  designateBackendbind9Image:
                    type: string
                  designateCentralImage:
                    type: string
                  designateMdnsImage:
                    type: string
                  designateProducerImage:
                    type: string
                  designateUnboundImage:
                    type: string
                  designateWorkerImage:
                    type: string
                  edpmFrrImage:
                    type: string
                  edpmIscsidImage:
                    type: string
                  edpmKeplerImage:
                    type: string
                  edpmLogrotateCrondImage:
                    type: string
                  edpmMultipathdImage:
                    type: string
                  edpmNeutronDhcpAgentImage:
                    type: string
                  edpmNeutronMetadataAgentImage:
                    type: string
                  edpmNeutronOvnAgentImage:
                    type: string
                  edpmNeutronSriovAgentImage:
                    type: string
                  edpmNodeExporterImage:
                    type: string
                  edpmOpenstackNetworkExporterImage:
                    type: string
                  edpmOvnBgpAgentImage:
                    type: string
                  edpmPodmanExporterImage:
                    type: string
                  glanceAPIImage:
                    type: string
                  heatAPIImage:
                    type: string
                  heatCfnapiImage:
                    type: string
                  heatEngineImage:
                    type: string
                  horizonImage:
                    type: string
                  infraDnsmasqImage:
                    type: string
                  infraMemcachedImage:
                    type: string
                  infraRedisImage:
                    type: string
                  ironicAPIImage:
                    type: string
                  ironicConductorImage:
                    type: string
                  ironicInspectorImage:
                    type: string
                  ironicNeutronAgentImage:
                    type: string
                  ironicPxeImage:
                    type: string
                  ironicPythonAgentImage:
                    type: string
                  keystoneAPIImage:
                    type: string
                  ksmImage:
                    type: string
                  manilaAPIImage:
                    type: string
                  manilaSchedulerImage:
                    type: string
                  manilaShareImages:
                    additionalProperties:
                      type: string
                    type: object
                  mariadbImage:
                    type: string
                  netUtilsImage:
                    type: string
                  neutronAPIImage:
                    type: string
                  novaAPIImage:
                    type: string
                  novaComputeImage:
                    type: string
                  novaConductorImage:
                    type: string
                  novaNovncImage:
                    type: string
                  novaSchedulerImage:
                    type: string
                  octaviaAPIImage:
                    type: string
                  octaviaApacheImage:
                    type: string
                  octaviaHealthmanagerImage:
                    type: string
                  octaviaHousekeepingImage:
                    type: string
                  octaviaRsyslogImage:
                    type: string
                  octaviaWorkerImage:
                    type: string
                  openstackClientImage:
                    type: string
                  openstackNetworkExporterImage:
                    type: string
                  osContainerImage:
                    type: string
                  ovnControllerImage:
                    type: string
                  ovnControllerOvsImage:
                    type: string
                  ovnNbDbclusterImage:
                    type: string
                  ovnNorthdImage:
                    type: string
                  ovnSbDbclusterImage:
                    type: string
                  placementAPIImage:
                    type: string
                  rabbitmqImage:
                    type: string
                  swiftAccountImage:
                    type: string
                  swiftContainerImage:
                    type: string
                  swiftObjectImage:
                    type: string
                  swiftProxyImage:
                    type: string
                  telemetryNodeExporterImage:
                    type: string
                  testAnsibletestImage:
                    type: string
                  testHorizontestImage:
                    type: string
                  testTempestImage:
                    type: string
                  testTobikoImage:
                    type: string
                  watcherAPIImage:
                    type: string
                  watcherApplierImage:
                    type: string
                  watcherDecisionEngineImage:
                    type: string
                type: object
              deployedOVNVersion:
                type: string
              deployedVersion:
                type: string
              observedGeneration:
                format: int64
                type: integer
              tls:
                properties:
                  caBundleSecretName:
                    type: string
                  caList:
                    items:
                      properties:
                        expires:
                          type: string
                        name:
                          type: string
                      type: object
                    type: array
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    backup.openstack.org/category: controlplane
    backup.openstack.org/restore: "true"
    backup.openstack.org/restore-order: "20"
  name: openstackversions.core.openstack.org
spec:
  group: core.openstack.org
  names:
    kind: OpenStackVersion
    plural: openstackversions
    shortNames:
    - osv
    - osvs
    singular: openstackversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetVersion
      name: Target Version
      type: string
    - jsonPath: .status.availableVersion
      name: Available Version
      type: string
    - jsonPath: .status.deployedVersion
      name: Deployed Version
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              customContainerImages:
                properties:
                  agentImage:
                    type: string
                  ansibleeeImage:
                    type: string
                  aodhAPIImage:
                    type: string
                  aodhEvaluatorImage:
                    type: string
                  aodhListenerImage:
                    type: string
                  aodhNotifierImage:
                    type: string
                  apacheImage:
                    type: string
                  barbicanAPIImage:
                    type: string
                  barbicanKeystoneListenerImage:
                    type: string
                  barbicanWorkerImage:
                    type: string
                  ceilometerCentralImage:
                    type: string
                  ceilometerComputeImage:
                    type: string
                  ceilometerIpmiImage:
                    type: string
                  ceilometerMysqldExporterImage:
                    type: string
                  ceilometerNotificationImage:
                    type: string
                  ceilometerSgcoreImage:
                    type: string
                  cinderAPIImage:
                    type: string
                  cinderBackupImage:
                    type: string
                  cinderSchedulerImage:
                    type: string
                  cinderVolumeImages:
                    additionalProperties:
                      type: string
                    type: object
                  cloudkittyAPIImage:
                    type: string
                  cloudkittyProcImage:
                    type: string
                  cyborgAPIImage:
                    type: string
                  cyborgAgentImage:
                    type: string
                  cyborgConductorImage:
                    type: string
                  designateAPIImage:
                    type: string
                  designateBackendbind9Image:
                    type: string
                  designateCentralImage:
                    type: string
                  designateMdnsImage:
                    type: string
                  designateProducerImage:
                    type: string
                  designateUnboundImage:
                    type: string
                  designateWorkerImage:
                    type: string
                  edpmFrrImage:
                    type: string
                  edpmIscsidImage:
                    type: string
                  edpmKeplerImage:
                    type: string
                  edpmLogrotateCrondImage:
                    type: string
                  edpmMultipathdImage:
                    type: string
                  edpmNeutronDhcpAgentImage:
                    type: string
                  edpmNeutronMetadataAgentImage:
                    type: string
                  edpmNeutronOvnAgentImage:
                    type: string
                  edpmNeutronSriovAgentImage:
                    type: string
                  edpmNodeExporterImage:
                    type: string
                  edpmOpenstackNetworkExporterImage:
                    type: string
                  edpmOvnBgpAgentImage:
                    type: string
                  edpmPodmanExporterImage:
                    type: string
                  glanceAPIImage:
                    type: string
                  heatAPIImage:
                    type: string
                  heatCfnapiImage:
                    type: string
                  heatEngineImage:
                    type: string
                  horizonImage:
                    type: string
                  infraDnsmasqImage:
                    type: string
                  infraMemcachedImage:
                    type: string
                  infraRedisImage:
                    type: string
                  ironicAPIImage:
                    type: string
                  ironicConductorImage:
                    type: string
                  ironicInspectorImage:
                    type: string
                  ironicNeutronAgentImage:
                    type: string
                  ironicPxeImage:
                    type: string
                  ironicPythonAgentImage:
                    type: string
                  keystoneAPIImage:
                    type: string
                  ksmImage:
                    type: string
                  manilaAPIImage:
                    type: string
                  manilaSchedulerImage:
                    type: string
                  manilaShareImages:
                    additionalProperties:
                      type: string
                    type: object
                  mariadbImage:
                    type: string
                  netUtilsImage:
                    type: string
                  neutronAPIImage:
                    type: string
                  novaAPIImage:
                    type: string
                  novaComputeImage:
                    type: string
                  novaConductorImage:
                    type: string
                  novaNovncImage:
                    type: string
                  novaSchedulerImage:
                    type: string
                  octaviaAPIImage:
                    type: string
                  octaviaHealthmanagerImage:
                    type: string
                  octaviaHousekeepingImage:
                    type: string
                  octaviaRsyslogImage:
                    type: string
                  octaviaWorkerImage:
                    type: string
                  openstackClientImage:
                    type: string
                  openstackNetworkExporterImage:
                    type: string
                  osContainerImage:
                    type: string
                  ovnControllerImage:
                    type: string
                  ovnControllerOvsImage:
                    type: string
                  ovnNbDbclusterImage:
                    type: string
                  ovnNorthdImage:
                    type: string
                  ovnSbDbclusterImage:
                    type: string
                  placementAPIImage:
                    type: string
                  rabbitmqImage:
                    type: string
                  swiftAccountImage:
                    type: string
                  swiftContainerImage:
                    type: string
                  swiftObjectImage:
                    type: string
                  swiftProxyImage:
                    type: string
                  telemetryNodeExporterImage:
                    type: string
                  testAnsibletestImage:
                    type: string
                  testHorizontestImage:
                    type: string
                  testTempestImage:
                    type: string
                  testTobikoImage:
                    type: string
                  watcherAPIImage:
                    type: string
                  watcherApplierImage:
                    type: string
                  watcherDecisionEngineImage:
                    type: string
                type: object
              targetVersion:
                type: string
            type: object
          status:
            properties:
              availableServiceDefaults:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                type: object
              availableVersion:
                type: string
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
              containerImageVersionDefaults:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                type: object
              containerImages:
                properties:
                  agentImage:
                    type: string
                  ansibleeeImage:
                    type: string
                  aodhAPIImage:
                    type: string
                  aodhEvaluatorImage:
                    type: string
                  aodhListenerImage:
                    type: string
                  aodhNotifierImage:
                    type: string
                  apacheImage:
                    type: string
                  barbicanAPIImage:
                    type: string
                  barbicanKeystoneListenerImage:
                    type: string
                  barbicanWorkerImage:
                    type: string
                  ceilometerCentralImage:
                    type: string
                  ceilometerComputeImage:
                    type: string
                  ceilometerIpmiImage:
                    type: string
                  ceilometerMysqldExporterImage:
                    type: string
                  ceilometerNotificationImage:
                    type: string
                  ceilometerProxyImage:
                    type: string
                  ceilometerSgcoreImage:
                    type: string
                  cinderAPIImage:
                    type: string
                  cinderBackupImage:
                    type: string
                  cinderSchedulerImage:
                    type: string
                  cinderVolumeImages:
                    additionalProperties:
                      type: string
                    type: object
                  cloudkittyAPIImage:
                    type: string
                  cloudkittyProcImage:
                    type: string
                  cyborgAPIImage:
                    type: string
                  cyborgAgentImage:
                    type: string
                  cyborgConductorImage:
                    type: string
                  designateAPIImage:
                    type: string
                  designateBackendbind9Image:
                    type: string
                  designateCentralImage:
                    type: string
                  designateMdnsImage:
                    type: string
                  designateProducerImage:
                    type: string
                  designateUnboundImage:
                    type: string
                  designateWorkerImage:
                    type: string
                  edpmFrrImage:
                    type: string
                  edpmIscsidImage:
                    type: string
                  edpmKeplerImage:
                    type: string
                  edpmLogrotateCrondImage:
                    type: string
                  edpmMultipathdImage:
                    type: string
                  edpmNeutronDhcpAgentImage:
                    type: string
                  edpmNeutronMetadataAgentImage:
                    type: string
                  edpmNeutronOvnAgentImage:
                    type: string
                  edpmNeutronSriovAgentImage:
                    type: string
                  edpmNodeExporterImage:
                    type: string
                  edpmOpenstackNetworkExporterImage:
                    type: string
                  edpmOvnBgpAgentImage:
                    type: string
                  edpmPodmanExporterImage:
                    type: string
                  glanceAPIImage:
                    type: string
                  heatAPIImage:
                    type: string
                  heatCfnapiImage:
                    type: string
                  heatEngineImage:
                    type: string
                  horizonImage:
                    type: string
                  infraDnsmasqImage:
                    type: string
                  infraMemcachedImage:
                    type: string
                  infraRedisImage:
                    type: string
                  ironicAPIImage:
                    type: string
                  ironicConductorImage:
                    type: string
                  ironicInspectorImage:
                    type: string
                  ironicNeutronAgentImage:
                    type: string
                  ironicPxeImage:
                    type: string
                  ironicPythonAgentImage:
                    type: string
                  keystoneAPIImage:
                    type: string
                  ksmImage:
                    type: string
                  manilaAPIImage:
                    type: string
                  manilaSchedulerImage:
                    type: string
                  manilaShareImages:
                    additionalProperties:
                      type: string
                    type: object
                  mariadbImage:
                    type: string
                  netUtilsImage:
                    type: string
                  neutronAPIImage:
                    type: string
                  novaAPIImage:
                    type: string
                  novaComputeImage:
                    type: string
                  novaConductorImage:
                    type: string
                  novaNovncImage:
                    type: string
                  novaSchedulerImage:
                    type: string
                  octaviaAPIImage:
                    type: string
                  octaviaApacheImage:
                    type: string
                  octaviaHealthmanagerImage:
                    type: string
                  octaviaHousekeepingImage:
                    type: string
                  octaviaRsyslogImage:
                    type: string
                  octaviaWorkerImage:
                    type: string
                  openstackClientImage:
                    type: string
                  openstackNetworkExporterImage:
                    type: string
                  osContainerImage:
                    type: string
                  ovnControllerImage:
                    type: string
                  ovnControllerOvsImage:
                    type: string
                  ovnNbDbclusterImage:
                    type: string
                  ovnNorthdImage:
                    type: string
                  ovnSbDbclusterImage:
                    type: string
                  placementAPIImage:
                    type: string
                  rabbitmqImage:
                    type: string
                  swiftAccountImage:
                    type: string
                  swiftContainerImage:
                    type: string
                  swiftObjectImage:
                    type: string
                  swiftProxyImage:
                    type: string
                  telemetryNodeExporterImage:
                    type: string
                  testAnsibletestImage:
                    type: string
                  testHorizontestImage:
                    type: string
                  testTempestImage:
                    type: string
                  testTobikoImage:
                    type: string
                  watcherAPIImage:
                    type: string
                  watcherApplierImage:
                    type: string
                  watcherDecisionEngineImage:
                    type: string
                type: object
              deployedVersion:
                type: string
              observedGeneration:
                format: int64
                type: integer
              serviceDefaults:
                additionalProperties:
                  type: string
                type: object
              trackedCustomImages:
                additionalProperties:
                  properties:
                    agentImage:
                      type: string
                    ansibleeeImage:
                      type: string
                    aodhAPIImage:
                      type: string
                    aodhEvaluatorImage:
                      type: string
                    aodhListenerImage:
                      type: string
                    aodhNotifierImage:
                      type: string
                    apacheImage:
                      type: string
                    barbicanAPIImage:
                      type: string
                    barbicanKeystoneListenerImage:
                      type: string
                    barbicanWorkerImage:
                      type: string
                    ceilometerCentralImage:
                      type: string
                    ceilometerComputeImage:
                      type: string
                    ceilometerIpmiImage:
                      type: string
                    ceilometerMysqldExporterImage:
                      type: string
                    ceilometerNotificationImage:
                      type: string
                    ceilometerSgcoreImage:
                      type: string
                    cinderAPIImage:
                      type: string
                    cinderBackupImage:
                      type: string
                    cinderSchedulerImage:
                      type: string
                    cinderVolumeImages:
                      additionalProperties:
                        type: string
                      type: object
                    cloudkittyAPIImage:
                      type: string
                    cloudkittyProcImage:
                      type: string
                    cyborgAPIImage:
                      type: string
                    cyborgAgentImage:
                      type: string
                    cyborgConductorImage:
                      type: string
                    designateAPIImage:
                      type: string
                    designateBackendbind9Image:
                      type: string
                    designateCentralImage:
                      type: string
                    designateMdnsImage:
                      type: string
                    designateProducerImage:
                      type: string
                    designateUnboundImage:
                      type: string
                    designateWorkerImage:
                      type: string
                    edpmFrrImage:
                      type: string
                    edpmIscsidImage:
                      type: string
                    edpmKeplerImage:
                      type: string
                    edpmLogrotateCrondImage:
                      type: string
                    edpmMultipathdImage:
                      type: string
                    edpmNeutronDhcpAgentImage:
                      type: string
                    edpmNeutronMetadataAgentImage:
                      type: string
                    edpmNeutronOvnAgentImage:
                      type: string
                    edpmNeutronSriovAgentImage:
                      type: string
                    edpmNodeExporterImage:
                      type: string
                    edpmOpenstackNetworkExporterImage:
                      type: string
                    edpmOvnBgpAgentImage:
                      type: string
                    edpmPodmanExporterImage:
                      type: string
                    glanceAPIImage:
                      type: string
                    heatAPIImage:
                      type: string
                    heatCfnapiImage:
                      type: string
                    heatEngineImage:
                      type: string
                    horizonImage:
                      type: string
                    infraDnsmasqImage:
                      type: string
                    infraMemcachedImage:
                      type: string
                    infraRedisImage:
                      type: string
                    ironicAPIImage:
                      type: string
                    ironicConductorImage:
                      type: string
                    ironicInspectorImage:
                      type: string
                    ironicNeutronAgentImage:
                      type: string
                    ironicPxeImage:
                      type: string
                    ironicPythonAgentImage:
                      type: string
                    keystoneAPIImage:
                      type: string
                    ksmImage:
                      type: string
                    manilaAPIImage:
                      type: string
                    manilaSchedulerImage:
                      type: string
                    manilaShareImages:
                      additionalProperties:
                        type: string
                      type: object
                    mariadbImage:
                      type: string
                    netUtilsImage:
                      type: string
                    neutronAPIImage:
                      type: string
                    novaAPIImage:
                      type: string
                    novaComputeImage:
                      type: string
                    novaConductorImage:
                      type: string
                    novaNovncImage:
                      type: string
                    novaSchedulerImage:
                      type: string
                    octaviaAPIImage:
                      type: string
                    octaviaHealthmanagerImage:
                      type: string
                    octaviaHousekeepingImage:
                      type: string
                    octaviaRsyslogImage:
                      type: string
                    octaviaWorkerImage:
                      type: string
                    openstackClientImage:
                      type: string
                    openstackNetworkExporterImage:
                      type: string
                    osContainerImage:
                      type: string
                    ovnControllerImage:
                      type: string
                    ovnControllerOvsImage:
                      type: string
                    ovnNbDbclusterImage:
                      type: string
                    ovnNorthdImage:
                      type: string
                    ovnSbDbclusterImage:
                      type: string
                    placementAPIImage:
                      type: string
                    rabbitmqImage:
                      type: string
                    swiftAccountImage:
                      type: string
                    swiftContainerImage:
                      type: string
                    swiftObjectImage:
                      type: string
                    swiftProxyImage:
                      type: string
                    telemetryNodeExporterImage:
                      type: string
                    testAnsibletestImage:
                      type: string
                    testHorizontestImage:
                      type: string
                    testTempestImage:
                      type: string
                    testTobikoImage:
                      type: string
                    watcherAPIImage:
                      type: string
                    watcherApplierImage:
                      type: string
                    watcherDecisionEngineImage:
                      type: string
                  type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
