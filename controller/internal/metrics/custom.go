package metrics

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

// Limits on the metrics that workflows define. One name cannot use up the room of all the others.
const (
	maxCustomNames  = 1000
	maxCustomSeries = 20_000
	maxLabels       = 32
	maxBuckets      = 100
	maxTextBytes    = 1024
)

var validName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]{0,199}$`)

// custom is the metrics that workflows define. Its lock is taken before a family's.
type custom struct {
	mu       sync.Mutex
	families map[string]*family
	series   int
	// running has the real-time gauges that still count up, by owner.
	running map[string]map[*series]*family
	swept   time.Time
}

// Record applies the samples of one stored version of a workflow. The owner is any key that tells the workflow
// from others. A sample that is refused does not stop the rest; the error suits the MetricsError condition.
func (m *Metrics) Record(owner string, samples []pass.MetricSample) error {
	if len(samples) == 0 {
		return nil
	}
	m.custom.mu.Lock()
	defer m.custom.mu.Unlock()
	now := time.Now()
	if now.Sub(m.custom.swept) > time.Minute { // There may be no scrapes to do it.
		m.custom.sweep(now, m.ttl())
	}
	var problems []error
	for _, sample := range samples {
		if err := m.record(owner, sample, now); err != nil && len(problems) < 5 {
			problems = append(problems, fmt.Errorf("metric %.200q: %w", sample.Metric.Name, err))
		}
	}
	return errors.Join(problems...)
}

// Forget drops the real-time gauges that still count up for a workflow that has ended or is gone.
func (m *Metrics) Forget(owner string) {
	c := &m.custom
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, f := range c.running[owner] {
		f.mu.Lock()
		delete(f.series, labelKey(s.labels))
		f.mu.Unlock()
		c.series--
	}
	delete(c.running, owner)
}

func (m *Metrics) record(owner string, sample pass.MetricSample, now time.Time) error {
	wanted, labels, err := readSample(sample)
	if err != nil {
		return err
	}
	f, err := m.familyLike(wanted)
	if err != nil {
		return err
	}
	c := &m.custom
	f.mu.Lock()
	defer f.mu.Unlock()
	key := labelKey(labels)
	s := f.series[key]
	if s == nil {
		if len(f.series) >= maxSeries || c.series >= maxCustomSeries {
			return fmt.Errorf("there is no room for another series, with %d for a name and %d in all: "+
				"use fewer label values, or set metricsConfig.metricsTTL", maxSeries, maxCustomSeries)
		}
		s = &series{labels: labels}
		f.series[key] = s
		c.series++
	}
	s.apply(sample, f.bounds(), now)
	c.setOwner(f, s, owner)
	return nil
}

func (s *series) apply(sample pass.MetricSample, bounds []float64, now time.Time) {
	s.value, s.runningSince, s.updated = s.current(now), time.Time{}, now
	switch gauge := sample.Metric.Gauge; {
	case sample.Metric.Histogram != nil:
		s.observe(sample.Value, bounds)
	case gauge != nil && !sample.RunningSince.IsZero():
		s.runningSince = sample.RunningSince
	case gauge == nil || gauge.Operation == v1alpha1.GaugeAdd:
		s.value += sample.Value
	case gauge.Operation == v1alpha1.GaugeSub:
		s.value -= sample.Value
	default:
		s.value = sample.Value
	}
}

func (c *custom) setOwner(f *family, s *series, owner string) {
	if delete(c.running[s.owner], s); len(c.running[s.owner]) == 0 {
		delete(c.running, s.owner)
	}
	if s.owner = ""; s.runningSince.IsZero() {
		return
	}
	if c.running[owner] == nil {
		c.running[owner] = map[*series]*family{}
	}
	s.owner, c.running[owner][s] = owner, f
}

// familyLike finds or adds a family. Prometheus refuses a whole scrape in which two definitions disagree.
func (m *Metrics) familyLike(wanted *family) (*family, error) {
	c := &m.custom
	if f := c.families[wanted.name]; f != nil {
		switch {
		case f.kind != wanted.kind:
			return nil, fmt.Errorf("it is already in use as a %s", f.kind)
		case f.help != wanted.help:
			return nil, fmt.Errorf("it is already in use with the help text %q", f.help)
		case !slices.Equal(f.buckets, wanted.buckets):
			return nil, fmt.Errorf("it is already in use with the buckets %v", f.buckets)
		}
		return f, nil
	}
	for _, f := range slices.AppendSeq(slices.Clone(m.all), maps.Values(c.families)) {
		if f.exposes(wanted.name) || wanted.exposes(f.name) {
			return nil, fmt.Errorf("its name collides with that of the %s %s", f.kind, f.name)
		}
	}
	if len(c.families) >= maxCustomNames {
		return nil, fmt.Errorf("workflows already define %d metrics, which is the limit", maxCustomNames)
	}
	wanted.series = map[string]*series{}
	wanted.modify(m.modifier(wanted.name))
	c.families[wanted.name] = wanted
	return wanted, nil
}

func (f *family) exposes(name string) bool {
	suffix, ok := strings.CutPrefix(name, f.name)
	return ok && (suffix == "" || (f.kind == histogram && slices.Contains([]string{"_count", "_sum", "_bucket"}, suffix)))
}

func (c *custom) live(now time.Time, ttl time.Duration) []*family {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweep(now, ttl)
	return slices.Collect(maps.Values(c.families))
}

// sweep drops expired series. A name with none left is free to be defined anew.
func (c *custom) sweep(now time.Time, ttl time.Duration) {
	c.swept, c.series = now, 0
	for name, f := range c.families {
		f.mu.Lock()
		maps.DeleteFunc(f.series, func(_ string, s *series) bool {
			return ttl > 0 && s.runningSince.IsZero() && now.Sub(s.updated) >= ttl
		})
		if c.series += len(f.series); len(f.series) == 0 {
			delete(c.families, name)
		}
		f.mu.Unlock()
	}
}

func readSample(sample pass.MetricSample) (*family, prometheus.Labels, error) {
	metric := sample.Metric
	f := &family{name: argoPrefix + metric.Name, help: metric.Help, kind: gauge}
	switch {
	case !validName.MatchString(metric.Name):
		return nil, nil, errors.New("a name has up to 200 letters, digits and underscores, and starts with no digit")
	case !validText(metric.Help):
		return nil, nil, fmt.Errorf("help must be UTF-8 text of at most %d bytes", maxTextBytes)
	case math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0):
		return nil, nil, errors.New("its value is not a finite number")
	case metric.Histogram != nil:
		f.kind = histogram
		var err error
		if f.buckets, err = readBuckets(metric.Histogram); err != nil {
			return nil, nil, err
		}
	case metric.Gauge == nil:
		if f.kind = counter; sample.Value < 0 {
			return nil, nil, errors.New("a counter cannot go down")
		}
	}
	labels, err := readLabels(metric.Labels, f.kind)
	return f, labels, err
}

func validText(text string) bool { return len(text) <= maxTextBytes && utf8.ValidString(text) }

func readBuckets(definition *v1alpha1.Histogram) ([]float64, error) {
	if len(definition.Buckets) > maxBuckets {
		return nil, fmt.Errorf("a histogram has at most %d buckets", maxBuckets)
	}
	bounds := make([]float64, len(definition.Buckets))
	for i, bucket := range definition.Buckets {
		var err error
		if bounds[i], err = bucket.Float64(); err != nil {
			return nil, fmt.Errorf("buckets[%d] is not a number", i)
		}
	}
	return sortedBounds(bounds), nil
}

func readLabels(list []v1alpha1.MetricLabel, k kind) (prometheus.Labels, error) {
	if len(list) > maxLabels {
		return nil, fmt.Errorf("a metric has at most %d labels", maxLabels)
	}
	labels := prometheus.Labels{}
	for _, label := range list {
		_, repeated := labels[label.Key]
		switch {
		case !validName.MatchString(label.Key) || strings.HasPrefix(label.Key, "__") || (k == histogram && label.Key == "le"):
			return nil, fmt.Errorf("%.200q cannot be a label's key", label.Key)
		case repeated:
			return nil, fmt.Errorf("label %s is given twice", label.Key)
		case !validText(label.Value):
			return nil, fmt.Errorf("label %s must be UTF-8 text of at most %d bytes", label.Key, maxTextBytes)
		}
		labels[label.Key] = label.Value
	}
	return labels, nil
}
