package metrics

import (
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatPrometheusVectorsCannotDo(t *testing.T) {
	options := prometheus.CounterOpts{Name: "taken", Help: "Grants."}
	vector, m := prometheus.NewCounterVec(options, []string{"lock_name"}), New(nil)
	for i := range 10_000 {
		vector.WithLabelValues(strconv.Itoa(i)).Inc()
		m.locksTaken.add(1, "mutex", "configmap", strconv.Itoa(i), "team")
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(vector)
	gathered, err := registry.Gather()
	require.NoError(t, err)
	assert.Len(t, gathered[0].GetMetric(), 10_000)
	assert.Len(t, m.locksTaken.series, 501)

	// A vector cannot lose a label, and a registry refuses even an empty new one without it.
	_, err = vector.GetMetricWithLabelValues()
	require.Error(t, err)
	require.True(t, registry.Unregister(vector))
	require.ErrorContains(t, registry.Register(prometheus.NewCounterVec(options, nil)), "different label names")

	configure(t, m, "metricsConfig: {modifiers: {locks_taken_total: {disabledAttributes: [type, storage, lock_name, namespace]}}}")
	assert.Equal(t, "10000", scrape(t, m)["locks_taken_total"])
}
