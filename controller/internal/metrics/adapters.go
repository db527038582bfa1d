package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/util/workqueue"
)

// Queues returns the provider for a work queue's config. The queue needs a name.
func (m *Metrics) Queues() workqueue.MetricsProvider { return queueProvider{m.catalog} }

type queueProvider struct{ *catalog }

// queueMetric is one queue's series of a family, in every form that a work queue asks for.
type queueMetric struct {
	family *family
	queue  string
}

func (q queueMetric) Inc()              { q.family.add(1, q.queue) }
func (q queueMetric) Dec()              { q.family.add(-1, q.queue) }
func (q queueMetric) Set(value float64) { q.family.set(value, q.queue) }
func (q queueMetric) Observe(seconds float64) {
	q.family.observe(time.Duration(seconds*float64(time.Second)), q.queue)
}

// workMetric also counts busy workers: a queue reports a key's wait as a worker takes it, and its work as that ends.
type workMetric struct {
	queueMetric

	busy  *family
	delta float64
}

func (w workMetric) Observe(seconds float64) {
	w.queueMetric.Observe(seconds)
	w.busy.add(w.delta, w.queue)
}

func (p queueProvider) NewDepthMetric(name string) workqueue.GaugeMetric {
	p.queueDepth.set(0, name) // An earlier queue of this name may have been shut down with keys left.
	return queueMetric{p.queueDepth, name}
}

func (p queueProvider) NewAddsMetric(name string) workqueue.CounterMetric {
	return queueMetric{p.queueAdds, name}
}

func (p queueProvider) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return workMetric{queueMetric{p.queueLatency, name}, p.workersBusy, 1}
}

func (p queueProvider) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return workMetric{queueMetric{p.queueDuration, name}, p.workersBusy, -1}
}

func (p queueProvider) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueMetric{p.queueUnfinished, name}
}

func (p queueProvider) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueMetric{p.queueLongest, name}
}

func (p queueProvider) NewRetriesMetric(name string) workqueue.CounterMetric {
	return queueMetric{p.queueRetries, name}
}

// WrapTransport counts and times requests. It suits rest.Config.Wrap.
func (m *Metrics) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return transport{m.catalog, next}
}

type transport struct {
	*catalog

	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections below, to close them.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	start := time.Now()
	response, err := t.next.RoundTrip(request)
	code := "0"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	resource, verb := classify(request)
	t.requests.add(1, resource, verb, code)
	t.requestDuration.observe(time.Since(start), resource, verb, code)
	return response, err
}

// classify reads /api/v1 or /apis/group/version, then perhaps namespaces/name, then resource/name. A proxy such
// as Rancher puts a prefix before it all.
func classify(request *http.Request) (resource, verb string) {
	var parts []string
	for all := strings.Split(request.URL.Path, "/"); len(all) > 2 && parts == nil; all = all[1:] {
		switch all[0] {
		case "api":
			parts = all[2:]
		case "apis":
			parts = all[3:]
		}
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	if len(parts) == 0 {
		return "Unknown", "Unknown"
	}
	return parts[0], verbOf(request, len(parts) > 1)
}

func verbOf(request *http.Request, named bool) string {
	switch method := request.Method; {
	case method == http.MethodPost:
		return "Create"
	case method == http.MethodPut:
		return "Update"
	case method == http.MethodPatch:
		return "Patch"
	case method == http.MethodDelete && named:
		return "Delete"
	case method == http.MethodDelete:
		return "DeleteCollection"
	case request.URL.Query().Get("watch") == "true":
		return "Watch"
	case named:
		return "Get"
	}
	return "List"
}

// LogHook returns a hook that counts log lines.
func (m *Metrics) LogHook() logrus.Hook {
	hook := logHook{m.logs}
	for _, level := range hook.Levels() {
		m.logs.add(0, level.String())
	}
	return hook
}

type logHook struct{ lines *family }

func (logHook) Levels() []logrus.Level {
	return []logrus.Level{logrus.InfoLevel, logrus.WarnLevel, logrus.ErrorLevel}
}

func (h logHook) Fire(entry *logrus.Entry) error {
	h.lines.add(1, entry.Level.String())
	return nil
}
