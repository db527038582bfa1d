package sources

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
)

const keyInForce = "inForce"

// standIns saves for the next leader what is in force in place of a refused edit. A valid ConfigMap gets no copy,
// since each of a cluster's namespaces may have one.
type standIns[T any] struct {
	backup config.Backup
	load   func(informers.Key) *corev1.ConfigMap
}

// SetBackup must be called before the first event. ctx ends its reads.
func (s *standIns[T]) SetBackup(ctx context.Context, backup config.Backup) {
	s.backup, s.load = backup, func(key informers.Key) *corev1.ConfigMap { return backup.Load(ctx, key) }
}

func (s *standIns[T]) save(refused *corev1.ConfigMap, inForce T) {
	text, _ := json.Marshal(inForce) // It was decoded from JSON.
	s.backup.Save(&corev1.ConfigMap{ObjectMeta: refused.ObjectMeta, Data: map[string]string{keyInForce: string(text)}})
}

// restore finds only what was saved for this very version. An edit that no leader saw may have been a good one.
func (s *standIns[T]) restore(refused *corev1.ConfigMap) (inForce T, found bool) {
	saved := s.load(informers.Key{Namespace: refused.Namespace, Name: refused.Name})
	found = saved != nil && saved.ResourceVersion == refused.ResourceVersion && json.Unmarshal([]byte(saved.Data[keyInForce]), &inForce) == nil
	return inForce, found
}
