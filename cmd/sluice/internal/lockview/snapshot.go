package lockview

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// Observation is what could be read of a cluster at one time.
type Observation struct {
	Now time.Time
	// Workflows are the unfinished ones, and Pods theirs and others' that have not ended.
	Workflows []*Workflow
	Pods      []*corev1.Pod
	// OnlyIn is the one namespace whose workflows could be read, or is empty.
	OnlyIn string
	// Limits are the ConfigMaps that are labelled as holding limits. Their idle semaphores are shown too.
	Limits []*corev1.ConfigMap
	// ConfigMap reads any other. It returns nil and no error for one that does not exist.
	ConfigMap     func(lock.ConfigMap) (*corev1.ConfigMap, error)
	Installations []*Installation
	// Database is nil if no controller is known to have one for locks.
	Database *Database
	// OnlyUsed leaves out the locks that no workflow uses, but for the Named ones.
	OnlyUsed bool
	Named    []lock.Name
	// Namespaces are those that have a parallelism of their own.
	Namespaces []*corev1.Namespace
	// Notes say what else could not be read.
	Notes []string
}

// Snapshot is the state of all locks and unfinished workflows. It never changes, and is safe for concurrent use.
type Snapshot struct {
	// Locks is sorted by name.
	Locks []*Lock
	// Workflows is oldest first.
	Workflows     []*Workflow
	Installations []*Installation
	// Expires is when a rate next changes the picture by itself. It is zero if none will.
	Expires time.Time

	// hidden and unread say what could not be read: of the cluster, and of the database.
	hidden, unread []string
	// unclear are the workflows that have a problem.
	unclear []*Workflow
	byName  map[types.NamespacedName]*Workflow
	groups  map[*Workflow]*group
	// places is built on demand, since only explanations need it.
	places func() map[types.NamespacedName]*places
}

// Build works out the snapshot.
func Build(o Observation) *Snapshot {
	s := &Snapshot{
		Workflows: slices.Clone(o.Workflows), Installations: o.Installations,
		byName: make(map[types.NamespacedName]*Workflow, len(o.Workflows)), groups: make(map[*Workflow]*group, len(o.Workflows)),
	}
	s.places = sync.OnceValue(s.indexPlaces)
	slices.SortFunc(s.Workflows, func(a, b *Workflow) int {
		return cmp.Or(a.Workflow.Created.Compare(b.Workflow.Created), lockstatus.ByArrival(a.State, b.State))
	})
	if o.OnlyIn != "" {
		s.hidden = append(s.hidden, fmt.Sprintf("You may list workflows in namespace %s, but not in all. "+
			"Holders and waiters elsewhere are not shown, so a queue may be longer than it looks.", o.OnlyIn))
	}
	s.hidden = append(s.hidden, o.Notes...)
	for _, w := range s.Workflows {
		s.byName[w.key()] = w
		if w.problem != "" {
			s.unclear = append(s.unclear, w)
		}
	}
	limits := newLimitReader(o)
	for _, g := range groupsOf(o, slices.Concat(s.Workflows, orphans(o))) {
		expires := g.rebuild(o, limits)
		if s.Expires.IsZero() || !expires.IsZero() && expires.Before(s.Expires) {
			s.Expires = expires
		}
		for _, l := range g.locks {
			if s.Locks = append(s.Locks, l); l.Shared {
				limits.shared.addUsers(l, g.installation)
			}
		}
		for _, w := range g.workflows {
			s.groups[w] = g
		}
	}
	s.addIdle(limits)
	slices.SortStableFunc(s.Locks, func(a, b *Lock) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.InstanceID, b.InstanceID))
	})
	judgeShared(s.Locks)
	return s
}

func (s *Snapshot) addIdle(limits *limitReader) {
	idle, err := limits.idle(s.Locks)
	if err != nil {
		s.unread = append(s.unread, fmt.Sprintf("The database of shared locks cannot be read: %v.", err))
	}
	for _, l := range idle {
		if s.Locks = append(s.Locks, l); l.Shared {
			limits.shared.addUsers(l, nil)
		}
	}
}

func (w *Workflow) key() types.NamespacedName {
	return types.NamespacedName{Namespace: w.Workflow.Namespace, Name: w.Workflow.Name}
}

// Report returns the locks that the filter chooses.
func (s *Snapshot) Report(filter Filter) Report {
	report := Report{Locks: []*Lock{}, Hidden: s.hidden}
	for _, l := range s.Locks {
		if filter.matches(l) {
			report.Locks, report.Partial = append(report.Locks, l), report.Partial || l.Unseen != ""
		}
	}
	report.Notes = s.Notes(filter.Namespace, report.Locks)
	report.Partial = report.Partial || len(report.Notes) > 0
	return report
}

// Notes say why holders or waiters may be missing from some locks, or from those of a namespace, which is empty for all.
func (s *Snapshot) Notes(namespace string, locks []*Lock) []string {
	notes := slices.Concat(s.hidden, s.unread)
	shown := func(name lock.Name) bool {
		return name.Namespace() == namespace || slices.ContainsFunc(locks, func(l *Lock) bool { return l.Name == name })
	}
	for _, w := range s.unclear {
		if namespace == "" || namespace == w.Workflow.Namespace || slices.ContainsFunc(w.awaited, shown) {
			notes = append(notes, w.problem)
		}
	}
	return notes
}

// NotesOn returns the notes on a workflow's namespace and queues.
func (s *Snapshot) NotesOn(w *Workflow) []string {
	var locks []*Lock
	for _, p := range s.placesOf(w).queued {
		locks = append(locks, p.lock)
	}
	return s.Notes(w.Workflow.Namespace, locks)
}

// Named returns the locks of that full name: one for each controller that counts it.
func (s *Snapshot) Named(name lock.Name) []*Lock {
	first, _ := slices.BinarySearchFunc(s.Locks, name, func(l *Lock, name lock.Name) int { return cmp.Compare(l.Name, name) })
	end := first
	for end < len(s.Locks) && s.Locks[end].Name == name {
		end++
	}
	return s.Locks[first:end:end]
}

// Workflow returns an unfinished workflow, or nil.
func (s *Snapshot) Workflow(key types.NamespacedName) *Workflow { return s.byName[key] }

// orphans stands in for the workflows that are gone while their pods still hold slots. They have no phase.
func orphans(o Observation) []*Workflow {
	unfinished := make(map[types.UID]bool, len(o.Workflows))
	for _, w := range o.Workflows {
		unfinished[types.UID(w.Workflow.UID)] = !w.Phase.Completed()
	}
	var all []*Workflow
	byUID := map[types.UID]*Workflow{}
	for _, pod := range o.Pods {
		owner := metav1.GetControllerOf(pod)
		if owner == nil || unfinished[owner.UID] {
			continue
		}
		held, _ := lockstatus.DecodeHeld(pod.Annotations[lockstatus.AnnotationHolds]) // The controller ignores a damaged one too.
		for _, request := range held {
			w := byUID[owner.UID]
			if w == nil {
				w = &Workflow{InstanceID: pod.Labels[v1alpha1.LabelInstanceID], steps: map[string]step{}}
				w.Workflow, w.Admitted = lock.Workflow{UID: string(owner.UID), Namespace: pod.Namespace, Name: owner.Name}, true
				byUID[owner.UID], all = w, append(all, w)
			}
			if _, listed := w.steps[request.Node]; !listed {
				w.Held, w.steps[request.Node] = append(w.Held, request), step{heldSince: pod.CreationTimestamp.Time}
			}
		}
	}
	slices.SortFunc(all, func(a, b *Workflow) int { return cmp.Compare(a.Workflow.UID, b.Workflow.UID) })
	return all
}
