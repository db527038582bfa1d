package testbed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/observer"
)

// Occupancy judges the locks that several clusters share, whose stores have no common order. The simulated nodes tell
// it of each pod that they start, on one clock. A pod that nobody stops lives from before then until after its runtime
// has passed, so an overlap that is seen here was real.
type Occupancy struct {
	mu    sync.Mutex
	stays map[string][]stay
}

type stay struct {
	pod      string
	slots    int
	from, to time.Time
}

// Script is the simulated nodes' script. A workflow that holds a lock itself must run one pod at a time.
func (o *Occupancy) Script(pod *corev1.Pod) simnode.Outcome {
	outcome, now := Failing(pod), time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stays == nil {
		o.stays = map[string][]stay{}
	}
	for claim := range strings.SplitSeq(pod.Annotations[observer.WorkflowLocks]+","+pod.Annotations[observer.StepLocks], ",") {
		lock, weight, _ := strings.Cut(claim, "=")
		if slots, err := strconv.Atoi(weight); err == nil {
			o.stays[lock] = append(o.stays[lock], stay{pod: pod.Name, slots: slots, from: now, to: now.Add(outcome.After)})
		}
	}
	return outcome
}

// Check returns each start of a pod that passed a lock's limit, and adds what it looked at to the coverage.
func (o *Occupancy) Check(lock Lock, limit int, coverage *observer.Coverage) (violations []observer.Violation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stays := o.stays[lock.String()]
	slices.SortFunc(stays, func(a, b stay) int { return a.from.Compare(b.from) })
	var active []stay
	for _, next := range stays {
		active = append(slices.DeleteFunc(active, func(s stay) bool { return !s.to.After(next.from) }), next)
		used, pods := 0, []string{}
		for _, s := range active {
			used, pods = used+s.slots, append(pods, s.pod)
		}
		if coverage.Holdings++; used == limit {
			coverage.Filling++
		} else if used > limit {
			violations = append(violations, observer.Violation{Rule: observer.OverLimit,
				Detail: fmt.Sprintf("%s had %d of %d slots in use at %s: %v", lock, used, limit, next.from.Format(time.StampMilli), pods)})
		}
	}
	return violations
}

// InUse returns the slots of a lock whose pods' runtime has not passed.
func (o *Occupancy) InUse(lock Lock) (slots int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.stays[lock.String()] {
		if s.to.After(time.Now()) {
			slots += s.slots
		}
	}
	return slots
}
