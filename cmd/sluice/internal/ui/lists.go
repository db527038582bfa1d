package ui

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

// filter is the form above a list.
type filter struct {
	Path, Namespace, Name string
}

func filterOf(r *http.Request) filter {
	return filter{Path: r.URL.Path, Namespace: strings.TrimSpace(r.FormValue("namespace")), Name: strings.TrimSpace(r.FormValue("name"))}
}

// Set reports whether it leaves anything out.
func (f filter) Set() bool { return f.Namespace != "" || f.Name != "" }

func (f filter) matchesName(name string) bool {
	return f.Name == "" || strings.Contains(strings.ToLower(name), strings.ToLower(f.Name))
}

type overviewData struct {
	Now    time.Time
	Filter filter
	Locks  paged[lockRow]
	// The counts are of all that pass the filter.
	Troubled, Holders, Waiters int
}

type lockRow struct {
	*lockview.Lock

	Now time.Time
}

// overviewPage puts the locks that need attention first. The rest go by name, so that rows hold still.
func overviewPage(r *http.Request) page {
	return func(snapshot *lockview.Snapshot, now time.Time) view {
		data := overviewData{Now: now, Filter: filterOf(r)}
		var troubled, rest []*lockview.Lock
		for _, l := range snapshot.Report(lockview.Filter{Namespace: data.Filter.Namespace}).Locks {
			switch {
			case !data.Filter.matchesName(l.Name.Short()):
				continue
			case len(badgesOf(l)) > 0:
				troubled = append(troubled, l)
			default:
				rest = append(rest, l)
			}
			data.Holders, data.Waiters = data.Holders+len(l.Holders), data.Waiters+l.Waiting()
		}
		data.Troubled = len(troubled)
		data.Locks = withRows(paginate(slices.Concat(troubled, rest), r.URL, "page"), func(_ int, l *lockview.Lock) lockRow { return lockRow{l, now} })
		return view{template: "overview", section: "locks", title: "Locks", data: data}
	}
}

type workflowsData struct {
	Now       time.Time
	Filter    filter
	Workflows paged[workflowRow]
}

type workflowRow struct {
	lockview.Explanation

	Created time.Time
}

func workflowsPage(r *http.Request) page {
	return func(snapshot *lockview.Snapshot, now time.Time) view {
		data := workflowsData{Now: now, Filter: filterOf(r)}
		chosen := slices.DeleteFunc(slices.Clone(snapshot.Workflows), func(w *lockview.Workflow) bool {
			return data.Filter.Namespace != "" && w.Workflow.Namespace != data.Filter.Namespace || !data.Filter.matchesName(w.Workflow.Name)
		})
		data.Workflows = withRows(paginate(chosen, r.URL, "page"), func(_ int, w *lockview.Workflow) workflowRow {
			return workflowRow{snapshot.Explain(w), w.Workflow.Created}
		})
		return view{template: "workflows", section: "workflows", title: "Workflows", data: data}
	}
}

type configData struct {
	Now           time.Time
	Installations []*lockview.Installation
}

func configPage(*http.Request) page {
	return func(snapshot *lockview.Snapshot, now time.Time) view {
		return view{template: "config", section: "config", title: "Config", data: configData{now, snapshot.Installations}}
	}
}
