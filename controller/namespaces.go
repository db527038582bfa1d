package controller

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/holdings"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/report"
	"sluice.dev/sluice/controller/internal/store"
)

// namespaces knows where workflows may run. A namespace is open once its workflows and pods are listed and their
// locks are in the ledger. All namespaces count as one when the watches are cluster-wide.
type namespaces struct {
	watched   []string
	workflows *store.Store
	podWatch  *informers.Informer[*corev1.Pod]
	pods      *pods.Manager
	locks     *locks.Keeper
	reporter  *report.Reporter

	mu   sync.RWMutex
	open map[string]bool
}

// restored is what the namespaces that have just been opened hold.
type restored struct {
	// workflows are the unfinished ones, by priority and age.
	workflows []*store.Record
	// leftovers are the names with pods, or with a workflow that is being deleted.
	leftovers []cache.ObjectName
}

// allows reports whether a workflow may have a pass. One that may not is told why.
func (n *namespaces) allows(key cache.ObjectName) bool {
	n.mu.RLock()
	open := n.open[key.Namespace] || n.open[metav1.NamespaceAll]
	n.mu.RUnlock()
	if record := n.workflows.Get(key); !open && record.Active() {
		if cause := n.unreadable(key.Namespace); cause != nil {
			n.reporter.HeldUp(record, cause)
		}
	}
	return open
}

// restored returns a test for the namespaces that are open now.
func (n *namespaces) restored() func(namespace string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	open := maps.Clone(n.open)
	return func(namespace string) bool { return open[namespace] || open[metav1.NamespaceAll] }
}

// unreadable says why the workflows of a namespace cannot be run safely, if they cannot.
func (n *namespaces) unreadable(namespace string) error {
	return errors.Join(n.workflows.Unfinished.Readable(namespace), n.podWatch.Readable(namespace))
}

// anyReadable allows for broken namespaces, as long as one works.
func (n *namespaces) anyReadable() error {
	var causes []error
	for _, namespace := range n.watched {
		cause := n.unreadable(namespace)
		if cause == nil {
			return nil
		}
		causes = append(causes, cause)
	}
	return fmt.Errorf("no workflow can be run: %w", errors.Join(causes...))
}

// openReadable opens the namespaces that can now be read.
func (n *namespaces) openReadable() (r restored) {
	n.mu.Lock()
	defer n.mu.Unlock()
	opening := map[string]bool{}
	for _, namespace := range n.watched {
		if !n.open[namespace] && n.unreadable(namespace) == nil {
			opening[namespace], n.open[namespace] = true, true
		}
	}
	if len(opening) == 0 {
		return r
	}
	outside := func(namespace string) bool { return !opening[namespace] && !opening[metav1.NamespaceAll] }
	for record := range n.workflows.Unfinished.All() {
		if outside(record.Namespace) {
			continue
		}
		if record.Active() {
			r.workflows = append(r.workflows, record)
		} else {
			r.leftovers = append(r.leftovers, record.Key())
		}
	}
	tracked := slices.DeleteFunc(n.pods.All(), func(pod pods.Tracked) bool { return outside(pod.Workflow.Namespace) })
	holdings.Rebuild(n.locks, r.workflows, tracked, func(record *store.Record, cause error) {
		n.reporter.Panicked()
		n.reporter.HeldUp(record, cause)
	})
	for _, pod := range tracked {
		r.leftovers = append(r.leftovers, pod.Workflow)
	}
	slices.SortFunc(r.workflows, inQueueOrder)
	return r
}

func inQueueOrder(a, b *store.Record) int {
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)),
		cmp.Compare(a.ResourceVersion, b.ResourceVersion),
	)
}

// unfinished lists the names that have pods or an unfinished workflow.
func (n *namespaces) unfinished() []cache.ObjectName {
	keys := n.pods.Workflows()
	for record := range n.workflows.Unfinished.All() {
		keys = append(keys, record.Key())
	}
	return keys
}
