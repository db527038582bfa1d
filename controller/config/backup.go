package config

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/informers"
)

// Backup keeps the last good version of ConfigMaps where the next process finds it.
type Backup interface {
	// Save and Delete must not block.
	Save(*corev1.ConfigMap)
	Delete(informers.Key)
	// Load returns the name, resource version and data that were saved, or nil if there are none.
	Load(context.Context, informers.Key) *corev1.ConfigMap
}

// noBackup leaves the last good version in memory only.
type noBackup struct{}

func (noBackup) Save(*corev1.ConfigMap)                                {}
func (noBackup) Delete(informers.Key)                                  {}
func (noBackup) Load(context.Context, informers.Key) *corev1.ConfigMap { return nil }
