package taskset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	// resultBytes is how much of the set the finished tasks' results may fill, as JSON. With the tasks themselves
	// that stays below what the API server stores. Further results wait until the controller has taken some.
	resultBytes = 768 << 10
	// linger lets the reports that come together go in one write.
	linger       = 2 * time.Millisecond
	writeTimeout = 30 * time.Second
	firstRetry   = 50 * time.Millisecond
	slowestRetry = 2 * time.Second
)

// report is a result on its way into the status.
type report struct {
	job    job
	final  bool
	entry  json.RawMessage
	stored chan struct{}
}

func newReport(j job, result v1alpha1.NodeResult) report {
	r := report{job: j, final: result.Phase.Finished(), entry: encode(result), stored: make(chan struct{})}
	if len(r.entry) > resultBytes {
		r.replace(v1alpha1.NodeFailed, fmt.Sprintf("the reply takes %d KiB as JSON, which is over the limit of %d KiB", len(r.entry)>>10, resultBytes>>10))
	}
	return r
}

func (r *report) replace(phase v1alpha1.NodePhase, message string) {
	r.final, r.entry = true, encode(v1alpha1.NodeResult{Phase: phase, Message: message})
}

func encode(result v1alpha1.NodeResult) json.RawMessage {
	text, _ := json.Marshal(result) // It was made here, or read from JSON.
	return text
}

// writer stores reports, as many in one write as have piled up.
type writer struct {
	sets *gentype.ClientWithList[*v1alpha1.WorkflowTaskSet, *v1alpha1.WorkflowTaskSetList]
	log  *log.Logger

	waiting []report
	// singly is how many reports are still to be written each by itself, to find the one that was refused.
	singly int
	// allowed means that a write has succeeded. An API server that is starting forbids everything for a moment.
	allowed bool
	backoff time.Duration
}

func (w *writer) add(r report) { w.waiting = append(w.waiting, r) }

// write makes one attempt, if there is anything to write, and returns how long to pause before the next. Zero means
// until something has changed. It shows the new version to observe before it tells a task that its report is stored,
// so one that was withdrawn meanwhile is cancelled first.
func (w *writer) write(ctx context.Context, set *v1alpha1.WorkflowTaskSet, withdrawn []string, observe func(*v1alpha1.WorkflowTaskSet)) (time.Duration, error) {
	w.waiting = slices.DeleteFunc(w.waiting, func(r report) bool { return r.job.ctx.Err() != nil })
	entries := map[string]json.RawMessage{}
	for _, id := range withdrawn {
		entries[id] = nil
	}
	batch := w.batch(set, entries)
	if len(entries) == 0 {
		return 0, nil
	}
	patch, err := patchOf(set, entries)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	written, err := w.sets.Patch(ctx, set.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	switch {
	case err == nil:
		observe(written)
		for _, i := range slices.Backward(batch) {
			close(w.waiting[i].stored)
			w.waiting = slices.Delete(w.waiting, i, i+1)
		}
		w.allowed, w.backoff, w.singly = true, 0, max(0, w.singly-1)
		return linger, nil
	case apierrors.IsNotFound(err):
		return 0, nil
	case apierrors.IsForbidden(err) && !w.allowed:
		return 0, lacksRole(err)
	case !refusesContent(err):
	case len(batch) == 1:
		w.waiting[batch[0]].replace(v1alpha1.NodeError, fmt.Sprintf("the step's result cannot be stored: %.1000s", err))
	default:
		w.singly = len(batch)
	}
	w.log.Printf("storing results: %v", err)
	w.backoff = min(max(2*w.backoff, firstRetry), slowestRetry)
	return w.backoff, nil
}

// refusesContent reports whether a result is to blame. Argo's CRD has rules for one, such as for the names of its
// outputs. A patch for a set that has been replaced is invalid too, but names no field.
func refusesContent(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsInvalid(err) && status != nil && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0
}

// patchOf returns a JSON patch that sets entries of the status, and removes those that are nil. It may be applied
// twice, and applies to no other set of the same name.
func patchOf(set *v1alpha1.WorkflowTaskSet, entries map[string]json.RawMessage) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value,omitempty"`
	}
	patch := []operation{{"test", "/metadata/uid", set.UID}}
	if len(set.Status.Nodes) == 0 {
		patch = append(patch, operation{"add", "/status", json.RawMessage(`{"nodes":{}}`)})
	}
	for id, entry := range entries {
		if path := "/status/nodes/" + id; entry != nil {
			patch = append(patch, operation{"add", path, entry})
		} else {
			patch = append(patch, operation{"add", path, struct{}{}}, operation{Op: "remove", Path: path})
		}
	}
	return json.Marshal(patch)
}

// batch adds to entries the reports for which there is room, and returns their indexes.
func (w *writer) batch(set *v1alpha1.WorkflowTaskSet, entries map[string]json.RawMessage) (indexes []int) {
	if len(w.waiting) == 0 {
		return nil
	}
	filled := 0
	for id, result := range set.Status.Nodes {
		if _, going := entries[id]; !going && result.Phase.Finished() {
			filled += len(encode(result))
		}
	}
	for i, r := range w.waiting {
		// A report whose write landed though its reply was lost takes no further room.
		if r.final && !set.Status.Nodes[r.job.id].Phase.Finished() {
			if filled+len(r.entry) > resultBytes {
				continue
			}
			filled += len(r.entry)
		}
		if entries[r.job.id], indexes = r.entry, append(indexes, i); w.singly > 0 {
			break
		}
	}
	return indexes
}
