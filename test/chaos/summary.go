package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// summary is the content of summary.json.
type summary struct {
	Seed uint64 `json:"seed"`
	// Passed means that every round was run and that none had a violation.
	Passed     bool                 `json:"passed"`
	Violations []observer.Violation `json:"violations"`
	Seconds    float64              `json:"seconds"`

	// Workflows and Outcomes count the load alone, without the probes and the canaries.
	Workflows int               `json:"workflows"`
	Outcomes  map[string]int    `json:"outcomes"`
	Disturbed int               `json:"disturbed"`
	Pods      int               `json:"pods"`
	Requests  int               `json:"httpRequests"`
	Coverage  observer.Coverage `json:"coverage"`

	Faults map[string]int `json:"faults"`
	// RequestsStruck counts the requests that the proxies' faults really hit.
	RequestsStruck map[string]int `json:"requestsStruck"`
	// Exits counts the times that a replica ended by itself.
	Exits       int64     `json:"exits"`
	LimitEdits  int       `json:"limitEdits"`
	ConfigEdits int       `json:"configEdits"`
	HandOvers   []float64 `json:"handOverSeconds"`
	Schedule    []struck  `json:"schedule"`
}

type struck struct {
	Fault string    `json:"fault"`
	Time  time.Time `json:"time"`
}

func (s *summary) add(violations ...observer.Violation) {
	s.Violations = append(s.Violations, violations...)
}

func (t *trial) conclude(ctx context.Context, complete bool) (*summary, error) {
	s := &t.summary
	s.Passed, s.Seconds = complete && len(s.Violations) == 0, time.Since(t.began).Seconds()
	s.Workflows, s.Disturbed, s.Outcomes, s.RequestsStruck = len(t.jobs), len(t.disturbed), map[string]int{}, map[string]int{}
	t.Observer.Read(func(h *observer.History) {
		s.Pods = len(h.Pods)
		for name := range t.jobs {
			s.Outcomes[outcome(h.Workflows[name])]++
		}
	})
	for _, r := range t.fleet.replicas {
		s.Exits += r.exits.Load()
		for fault, hits := range r.Proxy.Hits() {
			s.RequestsStruck[fault] += hits
		}
	}
	s.print(t.progress, t.out)
	err := t.save("summary.json", s)
	if len(s.Violations) > 0 {
		err = errors.Join(err, t.keepEvidence(ctx))
	}
	return s, err
}

func outcome(workflow *observer.Workflow) string {
	switch {
	case workflow == nil || !workflow.Over():
		return "open"
	case workflow.Ended.Happened():
		return workflow.Phase
	}
	return "deleted"
}

// shown is how many violations are printed, and have their workflows kept.
const shown = 20

func (s *summary) print(progress io.Writer, out string) {
	fmt.Fprintf(progress, "\nSeed %d: %d workflows (%d succeeded; %d were disturbed on purpose), %d pods, %d faults, %d edits, in %.0f s\n",
		s.Seed, s.Workflows, s.Outcomes["Succeeded"], s.Disturbed, s.Pods, len(s.Schedule), s.LimitEdits+s.ConfigEdits, s.Seconds)
	fmt.Fprintf(progress, "Locks were taken %d times, %d of them to the last slot\n", s.Coverage.Holdings, s.Coverage.Filling)
	if len(s.HandOvers) > 0 {
		fmt.Fprintf(progress, "Hand-over in %d rolling restarts: %.2f to %.2f s\n", len(s.HandOvers), slices.Min(s.HandOvers), slices.Max(s.HandOvers))
	}
	for _, violation := range s.Violations[:min(len(s.Violations), shown)] {
		fmt.Fprintln(progress, "VIOLATION", violation)
	}
	fmt.Fprintf(progress, "%d violations; see %s\n", len(s.Violations), out)
}

func (s settings) save(name string, value any) error {
	content, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.out, name), content, 0o644)
}

// keepEvidence saves the whole history, the replicas' stacks, and every stored version of the workflows involved.
func (t *trial) keepEvidence(ctx context.Context) (err error) {
	t.fleet.dumpGoroutines()
	latest := map[string]int64{}
	t.Observer.Read(func(h *observer.History) {
		err = errors.Join(t.save("history.json", h), t.save("tolerance.json", t.tolerance))
		for _, violation := range t.summary.Violations[:min(len(t.summary.Violations), shown)] {
			for _, name := range violation.Workflows {
				if workflow := h.Workflows[name]; workflow != nil {
					latest[name] = max(workflow.Deleted.Revision-1, 0)
				}
			}
		}
	})
	for name, revision := range latest {
		err = errors.Join(err, t.save("workflow-"+name+".json", t.versions(ctx, name, revision)))
	}
	return err
}

type version struct {
	Revision int64           `json:"revision"`
	Workflow json.RawMessage `json:"workflow"`
}

// versions walks back from a revision, or from now if it is 0, as far as etcd remembers.
func (t *trial) versions(ctx context.Context, name string, revision int64) (versions []version) {
	for {
		stored, err := t.Store.Get(ctx, testbed.WorkflowKey(name), clientv3.WithRev(revision))
		if err != nil || len(stored.Kvs) == 0 {
			slices.Reverse(versions)
			return versions
		}
		versions = append(versions, version{stored.Kvs[0].ModRevision, stored.Kvs[0].Value})
		revision = stored.Kvs[0].ModRevision - 1
	}
}
