package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/test/internal/proxy"
)

// result is one run.
type result struct {
	Workload string    `json:"workload"`
	Size     int       `json:"size"`
	Column   string    `json:"column"`
	Kind     kind      `json:"kind"`
	Defaults bool      `json:"defaults,omitempty"`
	Args     []string  `json:"args,omitempty"`
	Env      []string  `json:"env,omitempty"`
	Build    string    `json:"build"`
	Began    time.Time `json:"began"`

	Error    string               `json:"error,omitempty"`
	TimedOut bool                 `json:"timedOut,omitempty"`
	Figures  map[figure]float64   `json:"figures"`
	Series   map[string][]float64 `json:"series,omitempty"`
	Requests proxy.Counts         `json:"requests,omitempty"`
}

func (r *result) addSeries(name string, values []float64) {
	if r.Series == nil {
		r.Series = map[string][]float64{}
	}
	r.Series[name] = values
}

func (r result) summary() string {
	if r.Error != "" {
		return r.Error
	}
	var parts []string
	for _, l := range legends {
		if value, ok := r.Figures[l.figure]; ok {
			parts = append(parts, string(l.figure)+" "+l.format(value))
		}
	}
	return strings.Join(parts, ", ")
}

// conditions must be equal for results to be compared.
type conditions struct {
	Machine string `json:"machine"`
	QPS     int    `json:"qps"`
	Shrink  int    `json:"shrink"`
}

// results is the content of results.json.
type results struct {
	conditions
	Runs []result `json:"runs"`

	dir string
}

func openResults(s settings) (*results, error) {
	now := conditions{fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU()), s.qps, s.shrink}
	saved, path := &results{conditions: now, dir: s.out}, filepath.Join(s.out, "results.json")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, saved); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if saved.conditions != now {
		return nil, fmt.Errorf("%s was measured with %+v, not %+v: choose another folder", path, saved.conditions, now)
	}
	return saved, nil
}

// usable counts the good runs of this very build.
func (s *results) usable(w workload, c column) (runs int) {
	for _, r := range s.of(w.name, c.name) {
		if r.Build == c.build && r.Error == "" {
			runs++
		}
	}
	return runs
}

// add drops the runs of other builds, and time-outs. Any other failure stays until the build changes.
func (s *results) add(r result) {
	s.Runs = append(slices.DeleteFunc(s.Runs, func(old result) bool {
		return old.Workload == r.Workload && old.Column == r.Column && (old.Build != r.Build || old.TimedOut)
	}), r)
}

func (s *results) of(workload, column string) []result {
	return slices.DeleteFunc(slices.Clone(s.Runs), func(r result) bool { return r.Workload != workload || r.Column != column })
}

func (s *results) save() error {
	content, err := json.MarshalIndent(s, "", " ")
	if err != nil {
		return err
	}
	for name, content := range map[string]string{"results.json": string(content), "results.md": s.markdown(), "results.svg": s.plot()} {
		path := filepath.Join(s.dir, name)
		// The rename keeps an interrupt from costing the earlier results.
		if err := os.WriteFile(path+".new", []byte(content), 0o644); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}

// spread is one figure over the good runs of a workload in a column.
type spread struct {
	column            string
	median, low, high float64
	runs              int
}

func (s *results) spread(workload, column string, f figure) spread {
	var values []float64
	for _, r := range s.of(workload, column) {
		if value, ok := r.Figures[f]; ok && r.Error == "" {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return spread{column: column}
	}
	return spread{column, median(values), slices.Min(values), slices.Max(values), len(values)}
}

// bestPeer returns the tuning that does best on this very figure.
func (s *results) bestPeer(workload string, f figure) (best spread) {
	for _, r := range s.Runs {
		if r.Workload == workload && r.Kind == kindPeer && !r.Defaults {
			if other := s.spread(workload, r.Column, f); other.runs > 0 && (best.runs == 0 || other.median < best.median) {
				best = other
			}
		}
	}
	return best
}

// columns returns one run of each column that ran the workload, in the order of the report.
func (s *results) columns(workload string) (columns []result) {
	for _, r := range s.Runs {
		if r.Workload == workload && !slices.ContainsFunc(columns, func(c result) bool { return c.Column == r.Column }) {
			columns = append(columns, r)
		}
	}
	rank := func(r result) string {
		return fmt.Sprint(r.Defaults, slices.Index([]kind{kindSluice, kindFloor, kindPeer}, r.Kind), r.Column)
	}
	slices.SortFunc(columns, func(a, b result) int { return strings.Compare(rank(a), rank(b)) })
	return columns
}

// title names a workload at the size that it ran with. It is empty if it has not run.
func (s *results) title(name string) string {
	columns := s.columns(name)
	for _, w := range allWorkloads() {
		if w.name == name && len(columns) > 0 {
			return fmt.Sprintf(w.title, columns[0].Size)
		}
	}
	return ""
}
