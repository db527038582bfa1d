package observer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Rule names a promise.
type Rule string

// The promises that the observer checks.
const (
	// OverLimit: a pod was created although its lock had no room.
	OverLimit Rule = "over-limit"
	// NoGrant: a pod was created before its workflow's status recorded the grant, or that of a slot which it inherits.
	NoGrant Rule = "no-grant"
	// RanTwice: a step had two pods, or a workflow went on after its end.
	RanTwice Rule = "ran-twice"
	// Leaked: a slot, a running pod or a finalizer outlived its workflow.
	Leaked Rule = "leaked"
	// NotEnded: a workflow neither ended nor was deleted.
	NotEnded Rule = "not-ended"
)

// Violation is one broken promise.
type Violation struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
	// Workflows are those involved.
	Workflows []string `json:"workflows,omitempty"`
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.Detail }

// Tolerance says how long a lowered limit may take to bind. No controller can do without: it learns of the edit
// through a watch, and stores a grant some time after deciding on it. The zero value allows no time at all.
type Tolerance struct {
	Grace time.Duration `json:"grace"`
	// Outages, in order, are periods in which the controller was cut off. They do not use up Grace.
	Outages []Period `json:"outages,omitempty"`
}

// before returns the earliest time whose limit may stand behind a grant that was stored at t.
func (t Tolerance) before(stored time.Time) time.Time {
	left := t.Grace
	for _, outage := range slices.Backward(t.Outages) {
		if outage.From.After(stored) {
			continue
		}
		healthy := max(stored.Sub(outage.To), 0)
		if healthy >= left {
			break
		}
		left, stored = left-healthy, outage.From
	}
	return stored.Add(-left)
}

// Coverage says how much the check of limits had to work on.
type Coverage struct {
	// Holdings is the number of times that a workflow or a step began to hold a lock.
	Holdings int `json:"holdings"`
	// Filling took a lock's last slot, where one more would have been a violation.
	Filling int `json:"filling"`
	// Excused passed the limit of the moment, but not one that was in force within the tolerance.
	Excused int `json:"excused"`
	// Ahead is the number of pods that were made ahead of their workflow's status.
	Ahead int `json:"ahead"`
}

// CheckSafety reports what must never happen. It may be called at any time.
func (h *History) CheckSafety(tolerance Tolerance) ([]Violation, Coverage) {
	var (
		violations []Violation
		coverage   Coverage
	)
	holders := h.holders()
	for _, lock := range slices.Sorted(maps.Keys(holders)) {
		violations = append(violations, h.checkLock(lock, holders[lock], tolerance, &coverage)...)
	}
	for _, pod := range h.Pods {
		if pod.Inherits {
			coverage.Ahead++
		}
	}
	return append(violations, h.checkOnce()...), coverage
}

// checkLock rests on this: of the holders that overlap, one was granted last, and at that moment all of them were
// on the controller's books. So together they must fit a limit that the controller could have known then.
func (h *History) checkLock(lock string, holders []*holder, tolerance Tolerance, coverage *Coverage) (violations []Violation) {
	sweep(holders, func(active []*holder, used int) {
		next := active[len(active)-1]
		if h.HasGrants && (!next.granted.Happened() || next.granted.Revision > next.from.Revision) {
			violations = append(violations, Violation{NoGrant,
				fmt.Sprintf("%s had a pod at revision %d, before its status held %s", next, next.from.Revision, lock), []string{next.workflow}})
		}
		var lastGrant time.Time
		for _, holder := range active {
			if stored := cmp.Or(holder.granted, holder.from).Time; stored.After(lastGrant) {
				lastGrant = stored
			}
		}
		current, allowed := h.limit(lock, tolerance.before(lastGrant), next.from.Revision)
		coverage.Holdings++
		switch {
		case used > allowed:
			violation := Violation{Rule: OverLimit,
				Detail: fmt.Sprintf("%s had %d of %d slots in use at revision %d: %v", lock, used, allowed, next.from.Revision, active)}
			for _, holder := range active {
				violation.Workflows = append(violation.Workflows, holder.workflow)
			}
			violations = append(violations, violation)
		case used > current:
			coverage.Excused++
		case used == allowed:
			coverage.Filling++
		}
	})
	return violations
}

func (h *History) checkOnce() (violations []Violation) {
	first := map[[2]string]*Pod{}
	for _, pod := range h.Pods {
		step := [2]string{pod.Workflow, pod.Step}
		// An agent's pod is no step's, and is replaced if it goes.
		if earlier := first[step]; earlier != nil && pod.Step != "" {
			violations = append(violations, Violation{RanTwice,
				fmt.Sprintf("%s got a pod at revision %d and another at %d", pod.Step, earlier.Created.Revision, pod.Created.Revision), []string{pod.Workflow}})
			continue
		}
		first[step] = pod
	}
	for _, workflow := range h.sortedWorkflows() {
		if workflow.Reopened.Happened() {
			violations = append(violations, Violation{RanTwice,
				fmt.Sprintf("%s ended at revision %d and changed phase at %d", workflow.Name, workflow.Ended.Revision, workflow.Reopened.Revision), []string{workflow.Name}})
		}
	}
	return violations
}

// CheckEnd reports what must not remain once the controller has had time to finish all its work.
func (h *History) CheckEnd() (violations []Violation) {
	add := func(rule Rule, workflow, format string, args ...any) {
		violations = append(violations, Violation{rule, fmt.Sprintf(format, args...), []string{workflow}})
	}
	for _, workflow := range h.sortedWorkflows() {
		if !workflow.Over() {
			add(NotEnded, workflow.Name, "%s is in phase %q: %s", workflow.Name, workflow.Phase, workflow.Message)
		} else if len(workflow.Holding) > 0 {
			add(Leaked, workflow.Name, "%s has ended and still holds %v", workflow.Name, workflow.Holding)
		}
	}
	for _, pod := range h.Pods {
		if workflow := h.Workflows[pod.Workflow]; workflow != nil && !workflow.Over() {
			continue
		}
		if !pod.Stopped.Happened() {
			add(Leaked, pod.Workflow, "pod %s still runs after its workflow", pod.Name)
		} else if pod.Pinned {
			add(Leaked, pod.Workflow, "pod %s still has a finalizer after its workflow", pod.Name)
		}
	}
	return violations
}

// CheckFull reports the locks that have a free slot. The caller has offered each enough endless work to fill it,
// so a slot that stays free is one that the controller believes taken.
func (h *History) CheckFull(locks []string) (violations []Violation) {
	used := map[string]int{}
	for _, pod := range h.Pods {
		if !pod.Stopped.Happened() {
			for _, lock := range locks {
				used[lock] += pod.WorkflowLocks[lock] + pod.StepLocks[lock]
			}
		}
	}
	for _, lock := range locks {
		if limit, _ := h.limit(lock, time.Time{}, 1<<62); used[lock] < limit {
			violations = append(violations, Violation{Rule: Leaked, Detail: fmt.Sprintf("%s gives out only %d of %d slots", lock, used[lock], limit)})
		}
	}
	return violations
}

func (h *History) sortedWorkflows() []*Workflow {
	return slices.SortedFunc(maps.Values(h.Workflows), func(a, b *Workflow) int { return cmp.Compare(a.Created.Revision, b.Created.Revision) })
}
