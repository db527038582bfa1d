package semaphore

import (
	"fmt"
	"time"

	data "sluice.dev/sluice/internal/lock"
)

// cause is what a waiter is told.
type cause struct {
	lock    *lock
	reason  Reason
	message string
}

func (n cause) busy() bool { return n.reason == ReasonBusy }

func (n cause) standing() Standing {
	standing := Standing{Reason: n.reason, Busy: n.busy(), Message: n.message}
	if n.lock != nil {
		standing.BlockedBy = n.lock.name
	}
	return standing
}

// busy is what a waiter is told when the lock has no room. The text is Argo's, without the count of
// slots, which would go stale.
func (k *lock) busy() cause {
	if k.busyMessage == "" {
		k.busyMessage = fmt.Sprintf("Waiting for %s lock.", k.name)
	}
	return cause{lock: k, reason: ReasonBusy, message: k.busyMessage}
}

// rateLimited turns the standing of a waiter for a busy lock into one that says when this lock's rate lets it start,
// unless it names a later time already.
func (k *lock) rateLimited(standing Standing, at time.Time) Standing {
	if standing.Busy && at.After(standing.NotBefore) {
		standing.Reason, standing.BlockedBy, standing.NotBefore = ReasonRateLimited, k.name, at
		standing.Message = fmt.Sprintf("Waiting for %s lock. Its rate allows a start at %s", k.name, at.Format(time.RFC3339))
	}
	return standing
}

// obstacleTo returns why no release could ever let these needs be met. It is zero if one could.
func obstacleTo(needs []need) cause {
	var first cause
	for _, n := range needs {
		if k := n.lock; k.limit.shared && k.outage != "" {
			return cause{lock: k, reason: ReasonLimitUnreadable, message: fmt.Sprintf("Waiting for %s lock. %s", k.name, k.outage)}
		}
		if n.lock.limit.state == limitUnknown {
			return cause{lock: n.lock, reason: ReasonLimitPending}
		}
		if found := n.obstacle(); first.lock == nil || first.busy() && found.lock != nil && !found.busy() {
			first = found
		}
	}
	return first
}

func (n need) obstacle() cause {
	k := n.lock
	switch {
	case k.limit.state == limitAbsent && k.name.InDatabase():
		return cause{lock: k, reason: ReasonLimitMissing, message: fmt.Sprintf("Waiting for %s lock. %s", k.name, k.limit.problem)}
	case k.limit.state == limitBroken || k.limit.state == limitAbsent && !n.optional:
		configMap, _, _ := k.name.Source()
		reason := ReasonLimitUnreadable
		if k.limit.state == limitAbsent {
			reason = ReasonLimitMissing
		}
		return cause{lock: k, reason: reason, message: fmt.Sprintf("Waiting for %s lock. ConfigMap %s %s", k.name, configMap, k.limit.problem)}
	case k.slots() == 0:
		return k.busy()
	case n.weight > k.slots():
		return cause{lock: k, reason: ReasonWeightAboveLimit, message: fmt.Sprintf("Waiting for %s lock. It needs %d slots, but the limit is %d", k.name, n.weight, k.slots())}
	case k.limit.shared && n.weight > data.MaxSharedWeight:
		return cause{lock: k, reason: ReasonWeightAboveLimit, message: fmt.Sprintf("Waiting for %s lock. It needs %d slots, but a shared lock gives at most %d at once", k.name, n.weight, data.MaxSharedWeight)}
	case k.limit.rate.Slots > 0 && n.weight > k.limit.rate.Slots:
		return cause{lock: k, reason: ReasonWeightAboveLimit, message: fmt.Sprintf("Waiting for %s lock. It needs %d slots, but the rate is %s", k.name, n.weight, k.limit.rate)}
	default:
		return cause{}
	}
}

func (r *request) standing() Standing {
	switch {
	case r == nil || r.state == releasing:
		return Standing{}
	case r.state == replaced:
		return Standing{Reason: ReasonReplaced, ReplacedBy: r.replacedBy.Name, Message: "Replaced by workflow " + r.replacedBy.Name}
	case r.state == waiting:
		standing := r.batch.cause.standing()
		standing.Deadlock = r.batch.deadlock
		for _, n := range r.batch.needs {
			if at, told := n.lock.expected[r]; told {
				standing = n.lock.rateLimited(standing, at)
			}
		}
		return standing
	default:
		return Standing{Granted: true}
	}
}
