// Package manifests holds the CRDs and the Kustomize installs.
package manifests

import "embed"

// FS holds this folder's YAML.
//
//go:embed crds
var FS embed.FS
