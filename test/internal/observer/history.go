// Package observer judges a controller from the outside. It records what the cluster's store went through and
// checks that record. It shares no code with the controller, not even the API types, and it does not ask the
// controller which locks a pod needs: the test's own workflows say so in pod annotations.
package observer

import (
	"time"
)

// The pod annotations that name the locks a pod runs under, as "lock=weight,lock=weight". A lock's name has
// Argo's format: "<namespace>/ConfigMap/<name>/<key>" or "<namespace>/Mutex/<name>".
const (
	WorkflowLocks = "observer/workflow-locks"
	StepLocks     = "observer/step-locks"
)

// Moment is a change in the store. Revisions order all changes, of whatever resource; an object's resource version
// is the revision that last changed it. The zero Moment has not happened.
type Moment struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
}

// Happened reports whether the moment has come.
func (m Moment) Happened() bool { return m.Revision != 0 }

// Pod is the life of one pod.
type Pod struct {
	Name string `json:"name"`
	// Workflow is the name of its workflow, and Step the name of its node.
	Workflow      string         `json:"workflow"`
	Step          string         `json:"step"`
	WorkflowLocks map[string]int `json:"workflowLocks,omitempty"`
	StepLocks     map[string]int `json:"stepLocks,omitempty"`

	Created Moment `json:"created"`
	// Stopped is when it reached a final phase, or was deleted with no grace period left.
	Stopped Moment `json:"stopped,omitzero"`
	Deleted Moment `json:"deleted,omitzero"`
	Phase   string `json:"phase"`
	// Pinned means that it still has a finalizer.
	Pinned bool `json:"pinned,omitempty"`
	// Inherits means that the pod says it is ahead of the status, which then held each lock of its step for other steps.
	Inherits bool `json:"inherits,omitempty"`
}

// Workflow is the life of one workflow. Tests never use a name twice.
type Workflow struct {
	Name    string `json:"name"`
	Phase   string `json:"phase"`
	Message string `json:"message,omitempty"`
	Created Moment `json:"created"`
	// Seen is when it first had a phase, and Ended when it first had a final one.
	Seen    Moment `json:"seen,omitzero"`
	Ended   Moment `json:"ended,omitzero"`
	Deleted Moment `json:"deleted,omitzero"`
	// Reopened is when its phase changed after it had ended.
	Reopened Moment `json:"reopened,omitzero"`
	// Grants says when its status first named each holder: "" for itself, else a node's ID.
	Grants map[string]Moment `json:"grants,omitempty"`
	// Holding lists the locks that its status holds now.
	Holding []string `json:"holding,omitempty"`
	// heldAtDeletion stays its own until the controller's watch has shown the deletion.
	heldAtDeletion []string
}

// Over reports whether the workflow has ended or was deleted.
func (w *Workflow) Over() bool { return w.Ended.Happened() || w.Deleted.Happened() }

// Limit is a semaphore's limit from one moment on.
type Limit struct {
	From  Moment `json:"from"`
	Slots int    `json:"slots"`
}

// Period is a stretch of time.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// History is all that happened in one namespace.
type History struct {
	// Pods is in order of creation.
	Pods      []*Pod               `json:"pods"`
	Workflows map[string]*Workflow `json:"workflows"`
	Limits    map[string][]Limit   `json:"limits"`
	// HasGrants means that statuses were read, so that Grants, Holding and Message are filled in.
	HasGrants bool `json:"hasGrants"`

	// These running totals let a waiter test its condition without a scan.
	PodsStopped   int `json:"-"`
	WorkflowsSeen int `json:"-"`
	WorkflowsOver int `json:"-"`
}

// Open is the number of workflows that are not over.
func (h *History) Open() int { return len(h.Workflows) - h.WorkflowsOver }
