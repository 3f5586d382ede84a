// Package crd embeds the CRDs, for programs that validate manifests without an API server.
package crd

import "embed"

// Files holds each CRD as bases/GROUP_PLURAL.yaml.
//
//go:embed bases/*.yaml
var Files embed.FS
