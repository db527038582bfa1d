package metrics

import (
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/controller/config"
)

type kind string

const (
	counter   kind = "counter"
	gauge     kind = "gauge"
	histogram kind = "histogram"
)

// overflow is every label's value in the series that takes what a full family has no room for.
const overflow = "(other)"

// family is the series of one metric name. It keeps every label, and applies the config's modifiers at each scrape.
type family struct {
	name, help string
	kind       kind
	labels     []string
	buckets    []float64
	maxSeries  int

	mu       sync.Mutex
	modifier config.MetricModifier
	series   map[string]*series
}

type series struct {
	labels prometheus.Labels
	// value is a histogram's sum. counts has one entry for each bucket, and a last for what is above them.
	value  float64
	counts []uint64

	// The rest is for workflow-defined metrics.
	updated      time.Time
	runningSince time.Time
	owner        string
}

const separator = "\xff" // No valid label holds this byte.

// at returns the series of some label values. The caller holds the lock.
func (f *family) at(values []string) *series {
	key := strings.Join(values, separator)
	if s := f.series[key]; s != nil {
		return s
	}
	if len(f.series) >= f.maxSeries && slices.ContainsFunc(values, func(v string) bool { return v != overflow }) {
		return f.at(slices.Repeat([]string{overflow}, len(values)))
	}
	s := &series{labels: prometheus.Labels{}}
	for i, name := range f.labels {
		s.labels[name] = strings.ToValidUTF8(values[i], "?")
	}
	f.series[key] = s
	return s
}

func (f *family) add(delta float64, values ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at(values).value += delta
}

func (f *family) set(value float64, values ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at(values).value = value
}

func (f *family) remove(values ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.series, strings.Join(values, separator))
}

func (f *family) observe(duration time.Duration, values ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at(values).observe(duration.Seconds(), f.bounds())
}

// replace swaps all series at once, so that no scrape sees half of a scan.
func (f *family) replace(fill func(add func(value int, labels ...string))) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.series = map[string]*series{}
	fill(func(value int, labels ...string) { f.at(labels).value += float64(value) })
}

func (s *series) observe(value float64, bounds []float64) {
	if s.counts == nil {
		s.counts = make([]uint64, len(bounds)+1)
	}
	s.counts[sort.SearchFloat64s(bounds, value)]++
	s.value += value
}

func (f *family) bounds() []float64 {
	if f.kind == histogram && len(f.modifier.HistogramBuckets) > 0 {
		return f.modifier.HistogramBuckets
	}
	return f.buckets
}

// modify starts a histogram afresh if its buckets change, which Prometheus takes as a restart.
func (f *family) modify(modifier config.MetricModifier) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.bounds()
	modifier.HistogramBuckets = sortedBounds(modifier.HistogramBuckets)
	if f.modifier = modifier; !slices.Equal(before, f.bounds()) {
		f.series = map[string]*series{}
	}
}

func sortedBounds(bounds []float64) []float64 {
	return slices.Compact(slices.Sorted(slices.Values(bounds)))
}

// labelKey is equal for label sets that Prometheus takes to be equal, to which an empty label is none.
func labelKey(labels prometheus.Labels) string {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if labels[name] != "" {
			key.WriteString(name + separator + labels[name] + separator)
		}
	}
	return key.String()
}

// snapshot copies the series, adding up those that differ only in disabled labels.
func (f *family) snapshot(now time.Time) (sums map[string]*series, bounds []float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.modifier.Disabled {
		return nil, nil
	}
	sums, bounds = map[string]*series{}, f.bounds()
	for _, s := range f.series {
		labels := maps.Clone(s.labels)
		for _, name := range f.modifier.DisabledAttributes {
			delete(labels, name)
		}
		key := labelKey(labels)
		if sums[key] == nil {
			sums[key] = &series{labels: labels, counts: make([]uint64, len(bounds)+1)}
		}
		sums[key].value += s.current(now)
		for i, count := range s.counts {
			sums[key].counts[i] += count
		}
	}
	return sums, bounds
}

func (s *series) current(now time.Time) float64 {
	if s.runningSince.IsZero() {
		return s.value
	}
	return now.Sub(s.runningSince).Seconds()
}

func (f *family) collect(out chan<- prometheus.Metric, now time.Time) {
	sums, bounds := f.snapshot(now)
	for _, s := range sums {
		desc := prometheus.NewDesc(f.name, f.help, nil, s.labels)
		metric, err := s.metric(desc, f.kind, bounds)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}

func (s *series) metric(desc *prometheus.Desc, k kind, bounds []float64) (prometheus.Metric, error) {
	switch k {
	case counter:
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, s.value)
	case gauge:
		return prometheus.NewConstMetric(desc, prometheus.GaugeValue, s.value)
	default:
		var total uint64
		cumulative := make(map[float64]uint64, len(bounds))
		for i, bound := range bounds {
			total += s.counts[i]
			cumulative[bound] = total
		}
		return prometheus.NewConstHistogram(desc, total+s.counts[len(bounds)], s.value, cumulative)
	}
}
