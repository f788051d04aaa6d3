apiVersion: v2
name: pawl
description: Runs the lifecycle of a Kubernetes fleet as durable Temporal workflows
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.28.0-0'
