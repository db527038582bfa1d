package memo

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

func entryOf(bytes int, created int64) string {
	at := metav1.Unix(created, 0)
	return entry{NodeID: "n", Outputs: &v1alpha1.Outputs{Result: new(strings.Repeat("x", bytes))}, Created: at, LastHit: at}.text()
}

func TestEntriesHaveArgosFormat(t *testing.T) {
	assert.JSONEq(t, `{"nodeID": "n", "outputs": {"result": "x"},
		"creationTimestamp": "1970-01-01T00:00:05Z", "lastHitTimestamp": "1970-01-01T00:00:05Z"}`, entryOf(1, 5))
	for text, usable := range map[string]bool{
		`{"nodeID":"n","outputs":null,"creationTimestamp":"2026-01-01T00:00:00Z"}`: true,
		`{"nodeID":""}`: false, `{`: false, ``: false,
	} {
		_, ok := readEntry(text)
		assert.Equal(t, usable, ok, text)
	}
}

func TestAFullCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	configMap := &corev1.ConfigMap{Data: map[string]string{"notes": "kept by the data team"}}
	for i := range 10 {
		configMap.Data[fmt.Sprint("old-", i)] = entryOf(100_000, int64(i+1))
	}
	evicted := fill(configMap, map[string]string{"new": entryOf(100_000, 1)}, map[string]time.Time{"old-0": time.Unix(99, 0)})
	assert.Equal(t, []string{"old-1", "old-2"}, evicted)
	assert.Contains(t, configMap.Data, "notes")
	hit, ok := readEntry(configMap.Data["old-0"])
	require.True(t, ok)
	assert.Equal(t, [2]int64{1, 99}, [2]int64{hit.Created.Unix(), hit.LastHit.Unix()})

	assert.Empty(t, fill(configMap, map[string]string{"small": entryOf(1, 1)}, nil))
}

func TestABatchLargerThanTheCacheKeepsWhatFits(t *testing.T) {
	configMap := &corev1.ConfigMap{}
	evicted := fill(configMap, map[string]string{"a": entryOf(1_000_000, 1), "b": entryOf(1_000_000, 1)}, nil)
	assert.Equal(t, []string{"a"}, evicted)
	assert.LessOrEqual(t, totalWeight(configMap), capacity)
}
