apiVersion: v2
name: sluice
description: A workflow controller for Argo's objects, steered live by ConfigMaps.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
