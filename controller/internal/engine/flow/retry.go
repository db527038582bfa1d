package flow

import (
	"fmt"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// retry runs the attempts of a call that has a retry strategy.
type retry struct {
	// attempt is the call of the latest attempt.
	attempt *call
	// backingOff means that the last advance found it waiting between two attempts.
	backingOff bool

	strategy strategy
	// judged is the attempt that verdict is about.
	judged  *v1alpha1.NodeStatus
	verdict verdict
}

func (r *retry) advance(w *walk, c *call) *v1alpha1.NodeStatus {
	attempts, parents := w.Nodes.Attempts(w.Nodes.Get(c.ID)), below(c.ID)
	var done nodes.Progress
	for _, earlier := range attempts[:max(len(attempts)-1, 0)] {
		done.Add(nodes.ProgressOf(earlier))
		if !earlier.Phase.Finished() {
			// `argo resubmit --memoized` resets every failed attempt, and only the last one runs again.
			w.Nodes.Finish(earlier.ID, v1alpha1.NodeSkipped, nodes.Saying("a later attempt runs instead"))
		}
	}
	r.backingOff = false
	var last *v1alpha1.NodeStatus
	for number := max(len(attempts), 1); ; number++ {
		attempt := w.run(r.attemptCall(w, c, number), parents)
		if attempt == nil {
			return r.awaitAttempt(w, c, last, done)
		}
		last = attempt
		done.Add(progressOf(last))
		node := followDaemon(w, w.Nodes.SetProgress(c.ID, done), last)
		if !last.Phase.Finished() {
			return clearBackoff(w, node)
		}
		v, decided := r.judge(w, c, last, number)
		if v.phase != "" {
			return finishRetry(w, c, last, v.phase, v.cause)
		}
		if !decided || w.Now.Before(v.retryAt) {
			w.admission.Working(c.ID)
			if r.backingOff = decided; !decided {
				return node
			}
			w.WakeAt(v.retryAt)
			return w.Nodes.SetMessage(node, "Backoff for "+spellDuration(v.wait))
		}
	}
}

// attemptCall returns the call of an attempt, counted from 1.
func (r *retry) attemptCall(w *walk, c *call, number int) *call {
	if r.attempt == nil || r.attempt.Attempt != number {
		r.attempt = &call{Call: scope.Call{
			Address: w.Nodes.AddressOf(scope.AttemptName(&c.Call, number)), Step: c.Step, Attempt: number, Owner: &c.Call,
			Boundary: c.Boundary, Item: c.Item, Depth: c.Depth, Hook: c.Hook, InHook: c.InHook, OnExit: c.OnExit,
		}}
	}
	// The limit on all attempts together spares the first.
	if number > 1 {
		r.attempt.deadline = r.strategy.deadline(w, c)
	}
	return r.attempt
}

// judge says what follows a finished attempt. It reports false if this pass has no work left to find out.
func (r *retry) judge(w *walk, c *call, last *v1alpha1.NodeStatus, number int) (verdict, bool) {
	switch cause := w.Halt(c.OnExit); {
	case !last.Phase.Unsuccessful():
		return verdict{phase: v1alpha1.NodeSucceeded}, true
	case cause.Reason == v1alpha1.NodeReasonDeadlineExceeded:
		return giveUp(last, fmt.Sprintf("retry exceeded workflow deadline %s", w.Deadline().UTC().Truncate(time.Second))), true
	case !cause.None():
		return verdict{phase: last.Phase, cause: cause}, true
	}
	if deadline := r.strategy.deadline(w, c); r.judged != last || !deadline.IsZero() && !w.Now.Before(deadline) {
		if w.Work.Exhausted() {
			return verdict{}, false
		}
		var err error
		if r.verdict, err = r.strategy.apply(w, c, last, number); err != nil {
			r.verdict = verdict{phase: v1alpha1.NodeError, cause: nodes.Saying("retryStrategy: " + err.Error())}
		}
		r.judged = last
	}
	return r.verdict, true
}

// clearBackoff removes the message of an unfinished retry node, unless it waits for a lock.
func clearBackoff(w *walk, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if nodes.IsWaiter(node) {
		return node
	}
	return w.Nodes.SetMessage(node, "")
}

// awaitAttempt handles a retry whose next attempt cannot begin. The last one, if any, has failed.
func (*retry) awaitAttempt(w *walk, c *call, last *v1alpha1.NodeStatus, done nodes.Progress) *v1alpha1.NodeStatus {
	cause := w.Halt(c.OnExit)
	if cause.None() && !c.Hook && w.failsFast(c.Boundary) {
		cause = failFast
	}
	if !cause.None() {
		return finishRetry(w, c, last, v1alpha1.NodeFailed, cause)
	}
	return clearBackoff(w, w.Nodes.SetProgress(c.ID, done))
}

func finishRetry(w *walk, c *call, last *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, cause nodes.Cause) *v1alpha1.NodeStatus {
	end := ending{phase: phase, cause: cause}
	if last != nil {
		end.outputs = last.Outputs
	}
	for _, attempt := range w.Nodes.Attempts(w.Nodes.Get(c.ID)) {
		end.parts = append(end.parts, attempt.ID)
	}
	return end.finish(w, c.ID)
}
