package memo

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// entry is one value of a cache's ConfigMap, in Argo's format.
type entry struct {
	NodeID  string            `json:"nodeID"`
	Outputs *v1alpha1.Outputs `json:"outputs"`
	Created metav1.Time       `json:"creationTimestamp"`
	LastHit metav1.Time       `json:"lastHitTimestamp"`
}

func readEntry(text string) (e entry, ok bool) {
	err := json.Unmarshal([]byte(text), &e)
	return e, err == nil && e.NodeID != ""
}

func (e entry) text() string {
	text, _ := json.Marshal(e) // It holds only strings, times, and JSON that was decoded before.
	return string(text)
}

// A full cache is cut to evictTo, so that the next saves need not read every entry again.
const (
	capacity = corev1.MaxSecretSize
	evictTo  = capacity * 9 / 10
)

// weight counts the key twice, since managedFields repeats it and the whole object must fit into etcd.
func weight(key string, valueBytes int) int { return valueBytes + 2*len(key) + 16 }

func totalWeight(configMap *corev1.ConfigMap) int {
	total := 0
	for key, value := range configMap.Data {
		total += weight(key, len(value))
	}
	for key, value := range configMap.BinaryData {
		total += weight(key, len(value))
	}
	return total
}

// fill adds entries to a ConfigMap, with the hits since its last write, and makes room for them.
// It returns the keys that it evicted, which may be among the new ones if those alone are too many.
func fill(configMap *corev1.ConfigMap, entries map[string]string, hits map[string]time.Time) (evicted []string) {
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	for key, at := range hits {
		if e, ok := readEntry(configMap.Data[key]); ok {
			e.LastHit = metav1.NewTime(at)
			configMap.Data[key] = e.text()
		}
	}
	maps.Copy(configMap.Data, entries)
	total := totalWeight(configMap)
	if total <= capacity {
		return nil
	}
	for _, key := range leastRecentlyUsed(configMap.Data, entries) {
		if _, isNew := entries[key]; total <= evictTo || (isNew && total <= capacity) {
			break
		}
		total -= weight(key, len(configMap.Data[key]))
		delete(configMap.Data, key)
		evicted = append(evicted, key)
	}
	return evicted
}

// leastRecentlyUsed puts the new keys last, and leaves out values that are not entries: they may be somebody's notes.
func leastRecentlyUsed(data, entries map[string]string) []string {
	used := map[string]int64{}
	for key, text := range data {
		if _, isNew := entries[key]; isNew {
			continue
		}
		if e, ok := readEntry(text); ok {
			used[key] = max(e.Created.Unix(), e.LastHit.Unix())
		}
	}
	old := slices.SortedFunc(maps.Keys(used), func(a, b string) int {
		return cmp.Or(cmp.Compare(used[a], used[b]), cmp.Compare(a, b))
	})
	return append(old, slices.Sorted(maps.Keys(entries))...)
}
