package lockview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

// maxBlockers is how many of a lock's holders a cause names.
const maxBlockers = 10

// Explanation says why a workflow waits.
type Explanation struct {
	Namespace string                 `json:"namespace"`
	Workflow  string                 `json:"workflow"`
	Phase     v1alpha1.WorkflowPhase `json:"phase"`
	// Sentence is that of the first cause, or says that there is none.
	Sentence string  `json:"sentence"`
	Causes   []Cause `json:"causes"`
	// Holds lists the locks that the workflow or its steps hold.
	Holds []lock.Name `json:"holds,omitempty"`
	// Notes say why a position may be further back than it looks.
	Notes []string `json:"notes,omitempty"`
}

// Cause is one thing that the workflow, or some of its steps, wait for.
type Cause struct {
	Reason   Reason `json:"reason"`
	Sentence string `json:"sentence"`
	// Step is the first of the Steps that wait for this. It is empty for the workflow itself.
	Step  string    `json:"step,omitempty"`
	Steps int       `json:"steps,omitempty"`
	Lock  lock.Name `json:"lock,omitempty"`
	// Position counts from 1 in the lock's queue.
	Position int `json:"position,omitempty"`
	// Holders are the lock's, those that have held it longest first. MoreHolders counts the rest.
	Holders     []Holder `json:"holders,omitempty"`
	MoreHolders int      `json:"moreHolders,omitempty"`
}

// places is where one workflow stands.
type places struct {
	holds []lock.Name
	// queued and passedOver have the workflow's first waiter of each lock.
	queued, passedOver []place
}

type place struct {
	lock   *Lock
	waiter *Waiter
	// index is in the lock's list, and steps counts all of the workflow's waiters in that list.
	index, steps int
}

func (s *Snapshot) indexPlaces() map[types.NamespacedName]*places {
	index := map[types.NamespacedName]*places{}
	of := func(u User) *places {
		if u.Controller != "" {
			return &places{} // It may only share its name with a workflow here.
		}
		key := types.NamespacedName{Namespace: u.Namespace, Name: u.Workflow}
		if index[key] == nil {
			index[key] = &places{}
		}
		return index[key]
	}
	note := func(list *[]place, next place) {
		if last := len(*list) - 1; last >= 0 && (*list)[last].lock == next.lock {
			(*list)[last].steps++
		} else {
			*list = append(*list, next)
		}
	}
	for _, l := range s.Locks {
		for _, holder := range l.Holders {
			if p := of(holder.User); !holder.Orphaned && !slices.Contains(p.holds, l.Name) {
				p.holds = append(p.holds, l.Name)
			}
		}
		for i := range l.Waiters {
			note(&of(l.Waiters[i].User).queued, place{l, &l.Waiters[i], i, 1})
		}
		for i := range l.PassedOver {
			note(&of(l.PassedOver[i].User).passedOver, place{l, &l.PassedOver[i], i, 1})
		}
	}
	return index
}

func (s *Snapshot) placesOf(w *Workflow) *places {
	if w.Phase.Completed() {
		return &places{}
	}
	return cmp.Or(s.places()[w.key()], &places{})
}

// Explain says why a workflow waits. One that has ended need not be among the snapshot's.
func (s *Snapshot) Explain(w *Workflow) Explanation {
	at := s.placesOf(w)
	e := Explanation{Namespace: w.Workflow.Namespace, Workflow: w.Workflow.Name, Phase: w.Phase, Causes: []Cause{}, Holds: at.holds}
	words := wording{workflow: w, group: cmp.Or(s.groups[w], &group{})}
	told := map[string]bool{}
	for _, p := range slices.Concat(at.queued, at.passedOver) {
		// A request for several locks is explained at the one that stops it.
		blocker := p.waiter.BlockedBy()
		elsewhere := blocker != p.lock.Name && slices.ContainsFunc(at.queued, func(other place) bool { return other.lock.Name == blocker })
		if !elsewhere && !told[p.waiter.NodeID] {
			told[p.waiter.NodeID] = true
			if e.Causes = append(e.Causes, words.ofLock(p)); p.lock.Unseen != "" && !slices.Contains(e.Notes, p.lock.Unseen+".") {
				e.Notes = append(e.Notes, p.lock.Unseen+".")
			}
		}
	}
	if len(e.Causes) > 0 {
		e.Notes = append(e.Notes, s.NotesOn(w)...)
	}
	for _, d := range w.delays {
		e.Causes = append(e.Causes, Cause{Reason: d.reason, Step: d.step, Steps: d.steps, Sentence: words.ofDelay(d)})
	}
	switch {
	case len(e.Causes) > 0:
		e.Sentence = e.Causes[0].Sentence
	case w.Phase.Completed():
		e.Sentence = quoting(fmt.Sprintf("It has ended as %s", w.Phase), w.Message)
	case len(w.Waiting)+len(w.passedOver) > 0:
		e.Sentence = quoting("It waits for a lock whose queue cannot be seen", w.Message)
	case w.running > 0:
		e.Sentence = fmt.Sprintf("It waits for nothing: %s running.", Count(w.running, "step is", "steps are"))
	default:
		e.Sentence = "It waits for nothing but the controller's next pass."
	}
	return e
}

// Promotion is what it takes to put a workflow first in all its queues.
type Promotion struct {
	// Queued is false for a workflow that waits in no queue.
	Queued bool
	// Overtakes counts the workflows that it would pass. If there are none, Priority is its present one.
	Overtakes int
	Priority  int64
	// FairShare names a lock at which priority counts only within the workflow's own share.
	FairShare lock.Name
}

// Promotion works out the least priority that is above those of all who wait ahead of a workflow.
func (s *Snapshot) Promotion(w *Workflow) Promotion {
	queued := s.placesOf(w).queued
	p := Promotion{Queued: len(queued) > 0 || w.awaitsAdmission(), Priority: int64(w.Workflow.Priority)}
	ahead := map[claimant]bool{}
	passed := func(rival claimant, priority int32) {
		ahead[rival], p.Priority = true, max(p.Priority, int64(priority)+1)
	}
	pass := func(rival *Workflow) {
		first, second := rival.Workflow, w.Workflow
		if cmp.Or(cmp.Compare(second.Priority, first.Priority), first.Created.Compare(second.Created), cmp.Compare(first.Sequence, second.Sequence)) < 0 {
			passed(claimant{namespace: first.Namespace, workflow: first.Name}, first.Priority)
		}
	}
	needsAdmission := w.awaitsAdmission()
	for _, at := range queued {
		needsAdmission = needsAdmission || at.waiter.Reason == ReasonParallelism
		if at.lock.FairShare != "" {
			p.FairShare = at.lock.Name
		}
		for i, rival := range at.lock.Waiters {
			if rival.Controller == "" && rival.Share == at.waiter.Share {
				pass(s.byName[types.NamespacedName{Namespace: rival.Namespace, Name: rival.Workflow}])
			} else if rival.Controller != "" && i < at.index {
				passed(claimant{controller: rival.Controller, namespace: rival.Namespace, workflow: rival.Workflow}, rival.Priority)
			}
		}
	}
	if needsAdmission {
		for _, rival := range s.groups[w].workflows {
			if rival.awaitsAdmission() || !rival.Admitted && len(rival.Waiting) > 0 {
				pass(rival)
			}
		}
	}
	p.Overtakes = len(ahead)
	return p
}

// quoting ends a sentence with a message from a status, if there is one.
func quoting(sentence, message string) string {
	if message != "" {
		sentence += ": " + strings.TrimSuffix(strings.TrimSpace(message), ".")
	}
	return sentence + "."
}

// Count returns a number with the words that agree with it.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
