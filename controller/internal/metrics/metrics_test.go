package metrics

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/semaphore"
)

// scrape returns each series' value as Prometheus would read it, with Argo's prefix left out.
func scrape(t *testing.T, m *Metrics) map[string]string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(m)
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	values := map[string]string{}
	for line := range strings.Lines(reply.Body.String()) {
		if space := strings.LastIndex(line, " "); line[0] != '#' {
			values[strings.TrimPrefix(line[:space], argoPrefix)] = strings.TrimSpace(line[space:])
		}
	}
	return values
}

func configure(t *testing.T, m *Metrics, text string) {
	t.Helper()
	settings, err := config.Parse(map[string]string{"config": text})
	require.NoError(t, err)
	m.Configure(settings)
}

func TestScanRunsAtStartAndThenOnceInEveryInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(nil)
		var scans atomic.Int32
		scansAfter := func(d time.Duration) int {
			time.Sleep(d)
			synctest.Wait()
			return int(scans.Load())
		}
		ctx, stop := context.WithCancel(t.Context())
		go m.Scan(ctx, func() Counts {
			return Counts{Workflows: map[v1alpha1.WorkflowPhase]int{"": 1, "Pending": 2, "Running": int(scans.Add(1))}}
		})
		assert.Equal(t, 1, scansAfter(0))
		assert.Subset(t, scrape(t, m), map[string]string{
			`gauge{phase="Pending"}`: "3", `gauge{phase="Running"}`: "1", `gauge{phase="Error"}`: "0",
		})
		assert.Equal(t, 1, scansAfter(29*time.Second))
		configure(t, m, "parallelism: 1")
		assert.Equal(t, 2, scansAfter(time.Second), "an edit of something else keeps the rhythm")
		configure(t, m, "sluice: {metricsScanInterval: 1s}")
		assert.Equal(t, 7, scansAfter(5*time.Second))
		stop()
		synctest.Wait()
		assert.NotContains(t, scrape(t, m), `gauge{phase="Running"}`)
	})
}

func TestSlowScansDoNotOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		begin, starts := time.Now(), []time.Duration{}
		New(nil).Scan(ctx, func() Counts {
			starts = append(starts, time.Since(begin))
			time.Sleep(90 * time.Second)
			return Counts{}
		})
		assert.Equal(t, []time.Duration{0, 2 * time.Minute, 4 * time.Minute}, starts)
	})
}

func TestLockSeriesAreBoundedAndAddUp(t *testing.T) {
	m := New(nil)
	locks := []Lock{{Name: semaphore.SemaphoreName("z", "limits", "db"), Limit: -1, Holders: 1, Waiters: 7}}
	for i := range 2 * maxLockSeries {
		name := semaphore.MutexName("a", fmt.Sprint(i))
		locks = append(locks, Lock{Name: name, Limit: 1, Holders: 1})
		m.LockGranted(name, time.Second)
	}
	m.publishLocks(locks)
	const busiest = `{lock_name="limits/db",namespace="z",storage="configmap",type="semaphore"}`
	const other = `{lock_name="(other)",namespace="(other)",storage="(other)",type="(other)"}`
	got := scrape(t, m)
	assert.Equal(t, "7", got["locks_pending"+busiest])
	assert.NotContains(t, got, "sluice_lock_limit"+busiest)
	assert.Equal(t, "501", got["locks_held"+other])
	assert.Equal(t, "500", got["sluice_lock_wait_seconds_count"+other])
	assert.Len(t, m.locksTaken.series, maxLockSeries+1)
}

func TestModifiersApplyLive(t *testing.T) {
	m := New(nil)
	for _, name := range []string{"a", "b"} {
		m.CronTriggered(&v1alpha1.CronWorkflow{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: name}})
	}
	m.PassTook(time.Second)
	configure(t, m, `
metricsConfig:
  modifiers:
    is_leader: {disabled: true}
    cronworkflows_triggered_total: {disabledAttributes: [name]}
    operation_duration_seconds: {histogramBuckets: [3, 7]}`)
	m.PassTook(3 * time.Second)
	m.PassTook(8 * time.Second)
	got := scrape(t, m)
	assert.NotContains(t, got, "is_leader")
	assert.Subset(t, got, map[string]string{
		`cronworkflows_triggered_total{namespace="n"}`: "2",
		`operation_duration_seconds_bucket{le="3"}`:    "1",
		`operation_duration_seconds_bucket{le="7"}`:    "1",
		`operation_duration_seconds_count`:             "2",
	})
	configure(t, m, "")
	assert.Subset(t, scrape(t, m), map[string]string{"is_leader": "0", `cronworkflows_triggered_total{name="a",namespace="n"}`: "1"})
}

func sample(name string, definition any, value float64, labels ...string) pass.MetricSample {
	metric := v1alpha1.Prometheus{Name: name, Help: "help"}
	metric.Gauge, _ = definition.(*v1alpha1.Gauge)
	metric.Counter, _ = definition.(*v1alpha1.Counter)
	metric.Histogram, _ = definition.(*v1alpha1.Histogram)
	for i := 0; i < len(labels); i += 2 {
		metric.Labels = append(metric.Labels, v1alpha1.MetricLabel{Key: labels[i], Value: labels[i+1]})
	}
	return pass.MetricSample{Metric: metric, Value: value}
}

func TestWorkflowDefinedMetrics(t *testing.T) {
	m := New(nil)
	count, spread := &v1alpha1.Counter{}, &v1alpha1.Histogram{Buckets: []json.Number{"1", "5"}}
	require.NoError(t, m.Record("a", []pass.MetricSample{
		sample("runs", count, 1), sample("runs", count, 2), sample("runs", count, 1, "team", "a \"b\"\n"),
		sample("level", &v1alpha1.Gauge{}, 10), sample("level", &v1alpha1.Gauge{Operation: v1alpha1.GaugeSub}, 3),
		sample("level", &v1alpha1.Gauge{Operation: v1alpha1.GaugeAdd}, 1), sample("size", spread, 2),
	}))
	otherHelp := sample("runs", count, 1)
	otherHelp.Metric.Help = "other"
	for want, refused := range map[string]pass.MetricSample{
		"in use as a counter":        sample("runs", &v1alpha1.Gauge{}, 1),
		"with the help text":         otherHelp,
		"with the buckets [1 5]":     sample("size", &v1alpha1.Histogram{}, 1),
		"gauge argo_workflows_gauge": sample("gauge", count, 1),
		"histogram argo_workflows_s": sample("size_count", count, 1),
		"counter argo_workflows_tot": sample("total", spread, 1),
		"cannot go down":             sample("runs", count, -1),
		"letters, digits":            sample("a-b", count, 1),
		"cannot be a label's key":    sample("size", spread, 1, "le", "1"),
		"given twice":                sample("runs", count, 1, "a", "1", "a", "2"),
		"must be UTF-8":              sample("runs", count, 1, "a", "\xff"),
	} {
		assert.ErrorContains(t, m.Record("b", []pass.MetricSample{refused}), want)
	}
	assert.Subset(t, scrape(t, m), map[string]string{
		"runs": "3", `runs{team="a \"b\"\n"}`: "1", "level": "8", `size_bucket{le="1"}`: "0", `size_bucket{le="5"}`: "1",
	})
}

func TestRealTimeGaugesAndTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(nil)
		configure(t, m, "metricsConfig: {metricsTTL: 1m}")
		for _, owner := range []string{"ends", "deleted"} {
			running := sample("age", &v1alpha1.Gauge{}, 0, "of", owner)
			running.RunningSince = time.Now()
			require.NoError(t, m.Record(owner, []pass.MetricSample{running}))
		}
		time.Sleep(2 * time.Minute)
		assert.Equal(t, "120", scrape(t, m)[`age{of="ends"}`])

		require.NoError(t, m.Record("ends", []pass.MetricSample{sample("age", &v1alpha1.Gauge{}, 121, "of", "ends")}))
		m.Forget("ends")
		m.Forget("deleted")
		time.Sleep(59 * time.Second)
		assert.Equal(t, "121", scrape(t, m)[`age{of="ends"}`])
		assert.NotContains(t, scrape(t, m), `age{of="deleted"}`)

		time.Sleep(time.Second)
		assert.NotContains(t, scrape(t, m), `age{of="ends"}`)
		assert.NoError(t, m.Record("new", []pass.MetricSample{sample("age", &v1alpha1.Counter{}, 1)}))
		assert.Empty(t, m.custom.running)
	})
}

func TestOneNameCannotCrowdOutOthers(t *testing.T) {
	m := New(nil)
	record := func(name string, i int) error {
		return m.Record("a", []pass.MetricSample{sample(name, &v1alpha1.Counter{}, 1, "id", fmt.Sprint(i))})
	}
	for i := range maxSeries {
		require.NoError(t, record("wide", i))
	}
	require.ErrorContains(t, record("wide", -1), "no room")
	require.NoError(t, record("wide", 0))
	require.NoError(t, record("narrow", 0))
}

type replyWith int

func (code replyWith) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(code), Body: http.NoBody}, nil
}

func TestRequestsAreClassified(t *testing.T) {
	for request, want := range map[string][2]string{
		"GET /api/v1/pods?watch=true":                                  {"pods", "Watch"},
		"GET /api/v1/namespaces":                                       {"namespaces", "List"},
		"GET /api/v1/namespaces/api":                                   {"namespaces", "Get"},
		"POST /k8s/clusters/c/api/v1/namespaces/n/pods":                {"pods", "Create"},
		"PATCH /api/v1/namespaces/n/pods/p/status":                     {"pods", "Patch"},
		"PUT /apis/argoproj.io/v1alpha1/namespaces/n/workflows/w":      {"workflows", "Update"},
		"DELETE /apis/argoproj.io/v1alpha1/namespaces/n/cronworkflows": {"cronworkflows", "DeleteCollection"},
		"GET /apis/argoproj.io/v1alpha1":                               {"Unknown", "Unknown"},
	} {
		m := New(nil)
		method, path, _ := strings.Cut(request, " ")
		response, err := m.WrapTransport(replyWith(429)).RoundTrip(httptest.NewRequest(method, path, nil))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Contains(t, scrape(t, m), fmt.Sprintf(`k8s_request_total{kind=%q,status_code="429",verb=%q}`, want[0], want[1]))
	}
}

func TestQueuesAndLogsAreCounted(t *testing.T) {
	m := New(nil)
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[int]{Name: "q", MetricsProvider: m.Queues()})
	defer queue.ShutDown()
	for i := range 5 {
		queue.Add(i)
	}
	queue.Get()
	second, _ := queue.Get()
	queue.Done(second)

	log := logrus.New()
	log.SetOutput(io.Discard)
	log.AddHook(m.LogHook())
	log.Warn("careful")

	assert.Subset(t, scrape(t, m), map[string]string{
		`queue_depth_gauge{queue_name="q"}`: "3", `queue_adds_count{queue_name="q"}`: "5",
		`workers_busy_count{worker_type="q"}`: "1", `log_messages{level="warning"}`: "1", `log_messages{level="error"}`: "0",
	})
}
