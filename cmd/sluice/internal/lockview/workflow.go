package lockview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// Workflow is the little that is kept of a stored workflow. Nobody may modify it.
type Workflow struct {
	lockstatus.State

	ResourceVersion string
	InstanceID      string
	Phase           v1alpha1.WorkflowPhase
	Message         string

	suspended, deadlocked bool
	// passedOver are requests that the controller keeps out of their queues.
	passedOver []lock.Request
	// steps describes each request by its node ID. The empty ID is the workflow itself.
	steps map[string]step
	// delays are the waits that have nothing to do with locks, one for each reason.
	delays  []delay
	running int
	// problem says why some of its requests may be missing. With one, awaited has the locks whose queues may lack them.
	problem string
	awaited []lock.Name
}

type step struct {
	name, message string
	waitsFor      lock.Name
	heldSince     time.Time
}

// Decode returns as much of a workflow as can be read, with its nodes expanded, even with an error. A malformed
// spec is no error here: that is the controller's to report.
func Decode(text []byte) (*v1alpha1.Workflow, error) {
	wf := &v1alpha1.Workflow{}
	var parts struct{ Metadata, Spec, Status json.RawMessage }
	if err := json.Unmarshal(text, &parts); err != nil {
		return wf, err
	}
	err := json.Unmarshal(parts.Metadata, &wf.ObjectMeta)
	_ = json.Unmarshal(parts.Spec, &wf.Spec)
	if err == nil && parts.Status != nil {
		err = json.Unmarshal(parts.Status, &wf.Status)
	}
	if err == nil && wf.Status.CompressedNodes != "" {
		wf.Status.Nodes, err = compressednodes.Expand(wf.Status.CompressedNodes)
	}
	for id, node := range wf.Status.Nodes {
		if node == nil {
			delete(wf.Status.Nodes, id)
		}
	}
	return wf, err
}

// Summarize takes the results of [Decode].
func Summarize(wf *v1alpha1.Workflow, unreadable error) *Workflow {
	w := &Workflow{
		State: lockstatus.Read(wf), ResourceVersion: wf.ResourceVersion, InstanceID: wf.Labels[v1alpha1.LabelInstanceID],
		Phase: wf.Status.Phase, Message: wf.Status.Message,
		suspended:  ptr.Deref(cmp.Or(wf.Spec.Suspend, wf.ExecSpec().Suspend), false),
		deadlocked: slices.ContainsFunc(wf.Status.Conditions, func(c v1alpha1.Condition) bool { return c.Type == v1alpha1.ConditionDeadlock }),
	}
	if wf.Status.OffloadNodeStatusVersion != "" && len(wf.Status.Nodes) == 0 && len(lockstatus.Awaited(wf)) > 0 {
		w.problem = fmt.Sprintf("The steps of workflow %s/%s are offloaded to a database, so those that wait may be missing from their queues.", wf.Namespace, wf.Name)
	}
	if unreadable != nil {
		w.problem = fmt.Sprintf("The status of workflow %s/%s cannot be read in full: %v.", wf.Namespace, wf.Name, unreadable)
	}
	if w.problem != "" {
		w.awaited = lockstatus.Awaited(wf)
	}
	if w.Phase.Completed() {
		return w
	}
	w.Waiting, w.passedOver = splitWaiters(wf, w.State, w.suspended)
	w.describeRequests(wf)
	w.delays, w.running = delaysOf(wf, w)
	return w
}

func (w *Workflow) describeRequests(wf *v1alpha1.Workflow) {
	requests := slices.Concat(w.Held, w.Waiting, w.passedOver)
	if len(requests) > 0 {
		w.steps = make(map[string]step, len(requests))
	}
	for _, request := range requests {
		var described step
		if node := wf.Status.Nodes[request.Node]; node != nil {
			described = step{name: node.DisplayName, message: node.Message, waitsFor: awaitedBy(node), heldSince: activeSince(node)}
		} else if described.heldSince = request.Since; request.Node == "" {
			described.message = wf.Status.Message
			// A workflow has no nodes until it has its own locks.
			if root := wf.Status.Nodes[wf.Name]; root != nil && !root.StartedAt.IsZero() {
				described.heldSince = root.StartedAt.Time
			}
		}
		w.steps[request.Node] = described
	}
}

// awaitedBy returns the lock that an unfinished node says it waits for.
func awaitedBy(node *v1alpha1.NodeStatus) lock.Name {
	if node.SynchronizationStatus == nil || node.Phase.Finished() {
		return ""
	}
	return lock.Name(node.SynchronizationStatus.Waiting)
}

// activeSince returns when a node began, not counting a wait for its locks.
func activeSince(node *v1alpha1.NodeStatus) time.Time {
	if node.LockAcquiredAt.After(node.StartedAt.Time) {
		return node.LockAcquiredAt.Time
	}
	return node.StartedAt.Time
}

// awaitsAdmission reports whether parallelism alone holds back a workflow that asks for no lock.
func (w *Workflow) awaitsAdmission() bool {
	return w.Phase == v1alpha1.WorkflowPending && len(w.Waiting) == 0 && !w.suspended && w.Message == lock.MessagePostponed
}

func (w *Workflow) user(node string, slots int, share string, since time.Time) User {
	return User{
		Namespace: w.Workflow.Namespace, Workflow: w.Workflow.Name, NodeID: node, Step: w.steps[node].name,
		Slots: slots, Priority: w.Workflow.Priority, Share: share, Since: since.UTC(), created: w.Workflow.Created,
	}
}
