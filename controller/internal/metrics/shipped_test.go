package metrics

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func readShipped(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile("../../../" + path)
	require.NoError(t, err)
	return content
}

func shippedQueries(t *testing.T) (queries []string) {
	type query struct{ Expr string }
	var alerts struct{ Groups []struct{ Rules []query } }
	var dashboard struct{ Panels []struct{ Targets []query } }
	require.NoError(t, yaml.Unmarshal(readShipped(t, "manifests/monitoring/alerts.yaml"), &alerts))
	require.NoError(t, json.Unmarshal(readShipped(t, "manifests/monitoring/dashboard.json"), &dashboard))
	all := alerts.Groups[0].Rules
	for _, panel := range dashboard.Panels {
		all = append(all, panel.Targets...)
	}
	for _, q := range all {
		queries = append(queries, q.Expr)
	}
	return queries
}

var (
	// notNames are the strings, ranges and numbers of a query.
	notNames = regexp.MustCompile(`"[^"]*"|\[[^]]*]|\b[0-9.]+\b`)
	word     = regexp.MustCompile(`\w+`)
	promQL   = strings.Fields("absent and by histogram_quantile increase max min or rate round sum topk unless job instance")
	// ofTheProcess come from the Prometheus library's collector.
	ofTheProcess = []string{"process_cpu_seconds_total", "process_resident_memory_bytes"}
)

func TestTheDashboardAndTheAlertsNameOnlyWhatExists(t *testing.T) {
	labelsOf := map[string][]string{}
	for _, f := range newCatalog().all {
		if f.kind == histogram {
			labelsOf[f.name+"_bucket"] = append(slices.Clone(f.labels), "le")
		} else {
			labelsOf[f.name] = f.labels
		}
	}
	queries := shippedQueries(t)
	require.Greater(t, len(queries), 20)
	for _, query := range queries {
		words, known := word.FindAllString(notNames.ReplaceAllString(query, " "), -1), slices.Concat(promQL, ofTheProcess)
		for _, name := range words {
			if labels, isMetric := labelsOf[name]; isMetric {
				known = append(append(known, name), labels...)
			}
		}
		assert.Subset(t, known, words, query)
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual := string(readShipped(t, "docs/monitoring.md"))
	for _, f := range newCatalog().all {
		assert.True(t, strings.Contains(manual, "`"+strings.TrimPrefix(f.name, argoPrefix)+"`"), f.name)
	}
}
