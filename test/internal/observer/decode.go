package observer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	argo    = "workflows.argoproj.io/"
	journal = "status.sluice.dev/journal"
)

// recorder turns stored values into history. An empty value is a deletion.
type recorder struct {
	options Options
	history *History
	pods    map[string]*Pod
}

func newRecorder(options Options) recorder {
	history := &History{Workflows: map[string]*Workflow{}, Limits: map[string][]Limit{}, HasGrants: options.Grants}
	return recorder{options: options, history: history, pods: map[string]*Pod{}}
}

func (r *recorder) record(key string, value []byte, now Moment) error {
	resource, name, ok := strings.Cut(key, "/"+r.options.Namespace+"/")
	if !ok || r.options.Ignore != "" && strings.HasPrefix(name, r.options.Ignore) {
		return nil
	}
	switch resource {
	case "pods":
		return r.pod(name, value, now)
	case "configmaps":
		return r.limits(name, value, now)
	case "argoproj.io/workflows":
		return r.workflow(name, value, now)
	}
	return nil
}

// decodeBuiltIn reads Kubernetes' storage format: a magic number, and protobuf in a protobuf envelope.
func decodeBuiltIn(value []byte, into interface{ Unmarshal([]byte) error }) error {
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(bytes.TrimPrefix(value, []byte("k8s\x00"))); err != nil {
		return err
	}
	return into.Unmarshal(envelope.Raw)
}

func (r *recorder) pod(name string, value []byte, now Moment) error {
	var stored corev1.Pod
	if err := decodeBuiltIn(value, &stored); err != nil {
		return err
	}
	pod, deleted := r.pods[name], len(value) == 0
	if pod == nil {
		if deleted {
			return nil
		}
		pod = &Pod{Name: name, Workflow: stored.Labels[argo+"workflow"], Step: stored.Annotations[argo+"node-name"], Created: now}
		var err error
		if pod.WorkflowLocks, err = parseLocks(stored.Annotations[WorkflowLocks]); err != nil {
			return err
		}
		if pod.StepLocks, err = parseLocks(stored.Annotations[StepLocks]); err != nil {
			return err
		}
		pod.Inherits = stored.Annotations[journal] != "" && r.history.Workflows[pod.Workflow].holdsAll(pod.StepLocks)
		r.pods[name] = pod
		r.history.Pods = append(r.history.Pods, pod)
	}
	pod.Pinned = len(stored.Finalizers) > 0
	if deleted {
		pod.Deleted = now
		delete(r.pods, name)
	} else {
		pod.Phase = string(stored.Status.Phase)
	}
	if !pod.Stopped.Happened() && (deleted || hasStopped(&stored)) {
		pod.Stopped = now
		r.history.PodsStopped++
	}
	return nil
}

func hasStopped(pod *corev1.Pod) bool {
	grace := pod.DeletionGracePeriodSeconds
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || grace != nil && *grace == 0
}

func parseLocks(text string) (map[string]int, error) {
	if text == "" {
		return nil, nil
	}
	locks := map[string]int{}
	for claim := range strings.SplitSeq(text, ",") {
		lock, weight, _ := strings.Cut(claim, "=")
		slots, err := strconv.Atoi(weight)
		if err != nil {
			return nil, fmt.Errorf("the weight in %q: %w", claim, err)
		}
		locks[lock] = slots
	}
	return locks, nil
}

// limits records each key as a limit. One that is missing or is no number lets nothing new start.
func (r *recorder) limits(name string, value []byte, now Moment) error {
	var stored corev1.ConfigMap
	if err := decodeBuiltIn(value, &stored); err != nil {
		return err
	}
	prefix := r.options.Namespace + "/ConfigMap/" + name + "/"
	slots := map[string]int{}
	for lock := range r.history.Limits {
		if strings.HasPrefix(lock, prefix) {
			slots[lock] = 0
		}
	}
	for key, text := range stored.Data {
		if limit, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			slots[prefix+key] = limit
		}
	}
	for lock, limit := range slots {
		if edits := r.history.Limits[lock]; len(edits) == 0 || edits[len(edits)-1].Slots != limit {
			r.history.Limits[lock] = append(edits, Limit{now, limit})
		}
	}
	return nil
}

type storedWorkflow struct {
	Metadata struct{ Labels map[string]string }
	Status   struct {
		Message         string
		Synchronization struct {
			Semaphore, Mutex struct{ Holding []storedHolding }
		}
	}
}

type storedHolding struct {
	Semaphore, Mutex, Holder string
	Holders                  []string
}

func (r *recorder) workflow(name string, value []byte, now Moment) error {
	workflow := r.history.Workflows[name]
	if workflow == nil {
		workflow = &Workflow{Name: name, Created: now}
		r.history.Workflows[name] = workflow
	}
	wasOver := workflow.Over()
	if len(value) == 0 {
		workflow.Deleted, workflow.Holding, workflow.heldAtDeletion = now, nil, workflow.Holding
	} else {
		stored, err := r.decodeWorkflow(value)
		if err != nil {
			return err
		}
		r.phase(workflow, stored.Metadata.Labels[argo+"phase"], now)
		workflow.Message = stored.Status.Message
		locks := stored.Status.Synchronization
		workflow.hold(append(locks.Semaphore.Holding, locks.Mutex.Holding...), now)
	}
	if !wasOver && workflow.Over() {
		r.history.WorkflowsOver++
	}
	return nil
}

func (r *recorder) decodeWorkflow(value []byte) (stored storedWorkflow, err error) {
	if r.options.Grants {
		err = json.Unmarshal(value, &stored)
		return stored, err
	}
	// The keys are stored in order, so the large spec and status are never read.
	decoder := json.NewDecoder(bytes.NewReader(value))
	for {
		token, err := decoder.Token()
		if err != nil {
			return stored, err
		}
		if token == "metadata" {
			err = decoder.Decode(&stored.Metadata)
			return stored, err
		}
	}
}

func (r *recorder) phase(workflow *Workflow, phase string, now Moment) {
	if phase == workflow.Phase {
		return
	}
	workflow.Phase = phase
	if !workflow.Seen.Happened() {
		workflow.Seen = now
		r.history.WorkflowsSeen++
	}
	switch {
	case workflow.Ended.Happened():
		workflow.Reopened = now
	case phase == "Succeeded" || phase == "Failed" || phase == "Error":
		workflow.Ended = now
	}
}

func (w *Workflow) hold(holdings []storedHolding, now Moment) {
	w.Holding = nil
	for _, holding := range holdings {
		if holding.Holder != "" {
			holding.Holders = append(holding.Holders, holding.Holder)
		}
		for _, key := range holding.Holders {
			w.Holding = append(w.Holding, holding.Semaphore+holding.Mutex)
			node := ""
			if parts := strings.Split(key, "/"); len(parts) == 3 {
				node = parts[2]
			}
			if w.Grants == nil {
				w.Grants = map[string]Moment{}
			}
			if !w.Grants[node].Happened() {
				w.Grants[node] = now
			}
		}
	}
}

func (w *Workflow) holdsAll(locks map[string]int) bool {
	for lock := range locks {
		if w == nil || !slices.Contains(w.Holding, lock) && !slices.Contains(w.heldAtDeletion, lock) {
			return false
		}
	}
	return true
}
