apiVersion: v2
name: knockon
description: Kubernetes operators on one shared set of watches
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [operator, controller, nats]
