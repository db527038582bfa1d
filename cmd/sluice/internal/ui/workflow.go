package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

type workflowData struct {
	lockview.Explanation

	Now      time.Time
	Priority int32
	// From and To are the ends of the timeline. Problem says why there is none.
	From, To time.Time
	Tracks   paged[trackRow]
	Problem  error
}

type trackRow struct {
	lockview.Track

	Bars []bar
	// Waited and Ran are empty for none.
	Waited, Ran string
}

// bar is a span, with its place as SVG lengths.
type bar struct {
	Activity              lockview.Activity
	Left, Width, Duration string
}

// workflowDetail is what the snapshot lacks of one workflow. It is read again only when that has changed.
type workflowDetail struct {
	read time.Time
	// version is that of the snapshot's workflow at the time, which is empty for one that is not there.
	version  string
	summary  *lockview.Workflow
	tracks   []lockview.Track
	finished time.Time
	err      error
}

func (s *Server) readDetail(ctx context.Context, key types.NamespacedName, version string) workflowDetail {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	wf, summary, err := s.options.Cluster.Workflow(ctx, key)
	detail := workflowDetail{version: version, summary: summary, err: err}
	if err == nil {
		pods, _ := s.options.Cluster.Pods(ctx, wf) // Without them, a pod's start-up counts as running.
		detail.tracks, detail.finished = lockview.Timeline(wf, pods), wf.Status.FinishedAt.Time
	}
	detail.read = time.Now()
	return detail
}

func (d workflowDetail) outdated(version string, now time.Time) bool {
	passing := d.err != nil && !apierrors.IsNotFound(d.err) && !apierrors.IsForbidden(d.err)
	return d.read.IsZero() || (d.version != version || passing) && now.Sub(d.read) >= tick
}

func (s *Server) workflowPage(r *http.Request) page {
	key := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	var detail workflowDetail
	return func(snapshot *lockview.Snapshot, now time.Time) (result view) {
		defer func() { result.section = "workflows" }()
		workflow, version := snapshot.Workflow(key), ""
		if workflow != nil {
			version = workflow.ResourceVersion
		}
		if detail.outdated(version, now) || version == "" && detail.version != "" {
			detail = s.readDetail(r.Context(), key, version)
		}
		if workflow = cmp.Or(workflow, detail.summary); workflow == nil && apierrors.IsNotFound(detail.err) {
			return notice(http.StatusNotFound, "There is no such workflow", fmt.Sprintf("Namespace %.80s has no workflow %.300s. It may have been deleted.", key.Namespace, key.Name))
		} else if workflow == nil {
			return failure(detail.err)
		}
		data := workflowData{
			Explanation: snapshot.Explain(workflow), Now: now, Priority: workflow.Workflow.Priority,
			From: workflow.Workflow.Created, To: cmp.Or(detail.finished, now), Problem: detail.err,
		}
		data.Tracks = withRows(paginate(detail.tracks, r.URL, "page"), func(_ int, track lockview.Track) trackRow { return data.row(track) })
		return view{template: "workflow", title: key.Name, data: data}
	}
}

func (d workflowData) row(track lockview.Track) trackRow {
	// Even a span of no length gets a sliver, so that the step is seen.
	const sliver = 0.4
	share := func(length time.Duration) float64 {
		return min(max(100*float64(length)/float64(max(d.To.Sub(d.From), time.Second)), 0), 100)
	}
	row, spent := trackRow{Track: track}, map[bool]time.Duration{}
	for _, span := range track.Spans {
		to := cmp.Or(span.To, d.To)
		spent[span.Activity == lockview.Running] += max(to.Sub(span.From), 0)
		row.Bars = append(row.Bars, bar{
			Activity: span.Activity, Duration: lockview.Age(span.From, to),
			Left: fmt.Sprintf("%.2f%%", min(share(span.From.Sub(d.From)), 100-sliver)), Width: fmt.Sprintf("%.2f%%", max(share(to.Sub(span.From)), sliver)),
		})
	}
	if waited, did := spent[false]; did {
		row.Waited = lockview.Age(d.From, d.From.Add(waited))
	}
	if ran, did := spent[true]; did {
		row.Ran = lockview.Age(d.From, d.From.Add(ran))
	}
	return row
}
