// Package lockview shows who holds and who awaits each lock. It rebuilds a ledger from the stored workflows,
// as the controller does when it starts, so it needs only read access and writes nothing.
package lockview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/controller/semaphore"
)

// Report is the state of the chosen locks.
type Report struct {
	Locks []Lock `json:"locks"`
	// Partial means that holders or waiters may be missing. Notes says why.
	Partial bool     `json:"partial"`
	Notes   []string `json:"notes,omitempty"`
}

// Lock is one semaphore or mutex.
type Lock struct {
	Name semaphore.Name `json:"name"`
	// InstanceID is that of the controller that keeps this count. Each controller counts by itself.
	InstanceID string `json:"instanceID,omitempty"`
	// Limit is nil if there is none to be read, and Problem says why.
	Limit     *int     `json:"limit"`
	Problem   string   `json:"problem,omitempty"`
	FairShare string   `json:"fairShare,omitempty"`
	Used      int      `json:"used"`
	Holders   []User   `json:"holders"`
	Waiters   []Waiter `json:"waiters"`
}

// User is a workflow, or one of its steps, that takes slots.
type User struct {
	Namespace string `json:"namespace"`
	Workflow  string `json:"workflow"`
	NodeID    string `json:"nodeID,omitempty"`
	Step      string `json:"step,omitempty"`
	Slots     int    `json:"slots"`
	Priority  int32  `json:"priority"`
	Share     string `json:"share,omitempty"`
}

// Waiter is a user in a queue.
type Waiter struct {
	User

	Since time.Time `json:"since"`
	// WaitsFor is a lock's name, or "parallelism". It is empty if nothing is seen to stop the waiter.
	WaitsFor string `json:"waitsFor,omitempty"`
	Deadlock bool   `json:"deadlock,omitempty"`
	// Message is the one in the workflow's status.
	Message string `json:"message,omitempty"`
}

const waitsForParallelism = "parallelism"

// Filter chooses locks.
type Filter struct {
	// Namespace keeps the locks that live in it or that its workflows use. Empty is all.
	Namespace string
	// Name is a lock's full name, a mutex's name, or a semaphore's ConfigMap, key or "<ConfigMap>/<key>". Empty is all.
	Name string
}

func (f Filter) matches(lock Lock) bool {
	configMap, key, _ := lock.Name.Source()
	named := slices.Contains([]string{"", string(lock.Name), lock.Name.Short(), configMap.Name, key}, f.Name)
	return named && (f.Namespace == "" || lock.Name.Namespace() == f.Namespace ||
		slices.ContainsFunc(lock.Holders, func(u User) bool { return u.Namespace == f.Namespace }) ||
		slices.ContainsFunc(lock.Waiters, func(w Waiter) bool { return w.Namespace == f.Namespace }))
}

// observation is what could be read of the cluster.
type observation struct {
	workflows []*workflow
	// onlyIn is the one namespace whose workflows could be read, or is empty.
	onlyIn string
	// labelled are the ConfigMaps that are marked as holding limits. Their idle semaphores are shown too.
	labelled  []*corev1.ConfigMap
	configMap func(semaphore.ConfigMap) (*corev1.ConfigMap, error)
	notes     []string
}

func (o observation) report(filter Filter) Report {
	report := Report{Locks: []Lock{}, Notes: o.notes}
	if o.onlyIn != "" {
		report.Notes = append(report.Notes, fmt.Sprintf("You may list workflows in namespace %s, but not in all. "+
			"Holders and waiters elsewhere are not shown, so a queue may be longer than it looks.", o.onlyIn))
	}
	instances := map[string][]*workflow{}
	for _, w := range o.workflows {
		instances[w.instanceID] = append(instances[w.instanceID], w)
		if w.problem != "" {
			report.Notes = append(report.Notes, w.problem)
		}
	}
	var locks []Lock
	for id, workflows := range instances {
		locks = append(locks, o.rebuild(id, workflows)...)
	}
	for _, lock := range append(locks, o.idle(locks)...) {
		if filter.matches(lock) {
			report.Locks = append(report.Locks, lock)
		}
	}
	slices.SortFunc(report.Locks, func(a, b Lock) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.InstanceID, b.InstanceID))
	})
	slices.Sort(report.Notes)
	report.Partial = len(report.Notes) > 0
	return report
}

// rebuild never opens its ledger, so that it shows what is stored and grants nothing of its own.
func (o observation) rebuild(instanceID string, workflows []*workflow) []Lock {
	slices.SortFunc(workflows, byArrival)
	ledger, byUID := semaphore.New(), make(map[string]*workflow, len(workflows))
	var used []semaphore.ConfigMap
	for _, w := range workflows {
		byUID[w.Workflow.UID] = w
		used = append(used, ledger.Restore(w.Workflow, w.Admitted, w.Held, w.Waiting).Watch...)
	}
	hidden := map[semaphore.ConfigMap]bool{}
	for _, ref := range used {
		switch configMap, err := o.configMap(ref); {
		case apierrors.IsNotFound(err):
			ledger.SetLimits(ref, semaphore.MissingLimits())
		case err != nil:
			hidden[ref] = true
			ledger.SetLimits(ref, semaphore.UnreadableLimits(err))
		default:
			ledger.SetLimits(ref, semaphore.ReadLimits(configMap.Data, configMap.Annotations))
		}
	}
	var locks []Lock
	for _, view := range ledger.Locks() {
		lock := describe(view)
		lock.InstanceID = instanceID
		for _, entry := range view.Holders {
			lock.Holders = append(lock.Holders, byUID[entry.Workflow.UID].user(entry))
		}
		for _, entry := range view.Waiters {
			source, _, _ := entry.Standing.BlockedBy.Source()
			lock.Waiters = append(lock.Waiters, byUID[entry.Workflow.UID].waiter(entry, hidden[source]))
		}
		locks = append(locks, lock)
	}
	return locks
}

func describe(view semaphore.Lock) Lock {
	lock := Lock{Name: view.Lock, FairShare: view.FairShare.String(), Used: view.Held, Holders: []User{}, Waiters: []Waiter{}}
	if view.HasLimit {
		lock.Limit = &view.Limit
	} else if configMap, _, ok := view.Lock.Source(); ok {
		lock.Problem = fmt.Sprintf("ConfigMap %s %s", configMap, view.Problem)
	}
	return lock
}

func (o observation) idle(inUse []Lock) []Lock {
	used := make(map[semaphore.Name]bool, len(inUse))
	for _, lock := range inUse {
		used[lock.Name] = true
	}
	var locks []Lock
	for _, configMap := range o.labelled {
		limits := semaphore.ReadLimits(configMap.Data, configMap.Annotations)
		for key := range configMap.Data {
			if name := semaphore.SemaphoreName(configMap.Namespace, configMap.Name, key); !used[name] {
				locks = append(locks, describe(limits.Idle(name)))
			}
		}
	}
	return locks
}

func (w *workflow) user(entry semaphore.Entry) User {
	return User{
		Namespace: entry.Workflow.Namespace, Workflow: entry.Workflow.Name, NodeID: entry.Node, Step: w.steps[entry.Node].name,
		Slots: entry.Weight, Priority: entry.Priority, Share: entry.Share,
	}
}

// waiter falls back on the status for what the rebuilt ledger cannot know: the controller's parallelism,
// and a limit that is hidden from the user but not from the controller.
func (w *workflow) waiter(entry semaphore.Entry, limitHidden bool) Waiter {
	step := w.steps[entry.Node]
	waiter := Waiter{
		User: w.user(entry), Since: entry.Since.UTC(), WaitsFor: string(entry.Standing.BlockedBy),
		Message: step.message, Deadlock: w.deadlocked && strings.HasPrefix(step.message, "Deadlock"),
	}
	switch {
	case waiter.WaitsFor != "" && !limitHidden:
	case step.message == semaphore.MessagePostponed:
		waiter.WaitsFor = waitsForParallelism
	case limitHidden:
		waiter.WaitsFor = cmp.Or(step.waitsFor, waiter.WaitsFor)
	}
	return waiter
}
