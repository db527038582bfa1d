// Package manifests embeds the CRDs and the Kustomize bases that install Sluice.
package manifests

import "embed"

// FS holds crds/, the bases cluster/, namespaced/ and managed-namespace/, and the parts/ that they share.
//
//go:embed crds parts cluster namespaced managed-namespace
var FS embed.FS
