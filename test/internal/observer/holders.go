package observer

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// holder is a workflow or a step that must have held a lock: from the creation of its first pod until its last
// had stopped, the gaps between steps or attempts included.
type holder struct {
	workflow string
	// step is empty for the workflow itself.
	step   string
	weight int
	from   Moment
	until  int64
	// granted is when its status first named it as a holder.
	granted Moment
}

func (h *holder) String() string { return cmp.Or(h.step, h.workflow) }

var attemptSuffix = regexp.MustCompile(`\(\d+\)$`)

// holders returns those of each lock, in the order in which they began.
func (h *History) holders() map[string][]*holder {
	type key struct{ lock, workflow, step string }
	known, byLock := map[key]*holder{}, map[string][]*holder{}
	add := func(pod *Pod, step string, locks map[string]int) {
		for lock, weight := range locks {
			k := key{lock, pod.Workflow, step}
			if known[k] == nil {
				known[k] = &holder{workflow: pod.Workflow, step: step, weight: weight, from: pod.Created, granted: h.granted(pod.Workflow, step)}
				if granted := known[k].granted; step != "" && pod.Inherits && (!granted.Happened() || granted.Revision > pod.Created.Revision) {
					known[k].granted = pod.Created
				}
				byLock[lock] = append(byLock[lock], known[k])
			}
			known[k].until = max(known[k].until, cmp.Or(pod.Stopped.Revision, math.MaxInt64))
		}
	}
	for _, pod := range h.Pods {
		add(pod, "", pod.WorkflowLocks)
		add(pod, attemptSuffix.ReplaceAllString(pod.Step, ""), pod.StepLocks)
	}
	return byLock
}

func (h *History) granted(workflow, step string) Moment {
	if h.Workflows[workflow] == nil {
		return Moment{}
	}
	node := step
	if step != "" && step != workflow {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(step)) // A hash never fails to write.
		node = fmt.Sprintf("%s-%d", workflow, hash.Sum32())
	}
	return h.Workflows[workflow].Grants[node]
}

// sweep calls visit as each holder begins, with all that hold at that revision, itself last, and their slots.
func sweep(holders []*holder, visit func(active []*holder, used int)) {
	var active []*holder
	for _, next := range holders {
		active = slices.DeleteFunc(active, func(h *holder) bool { return h.until < next.from.Revision })
		active = append(active, next)
		used := 0
		for _, h := range active {
			used += h.weight
		}
		visit(active, used)
	}
}

// limit returns the limit of a lock at a revision, and the highest that it had from since until that revision.
func (h *History) limit(lock string, since time.Time, revision int64) (current, highest int) {
	if strings.Contains(lock, "/Mutex/") {
		return 1, 1
	}
	for _, edit := range h.Limits[lock] {
		if edit.From.Revision > revision {
			break
		}
		if edit.From.Time.Before(since) {
			highest = 0
		}
		current, highest = edit.Slots, max(highest, edit.Slots)
	}
	return current, highest
}
