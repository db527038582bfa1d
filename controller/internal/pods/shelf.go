package pods

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// index holds pods by the name of their workflow.
type index map[cache.ObjectName]map[types.UID]*Tracked

func (x index) add(uid types.UID, pod *Tracked) {
	if x[pod.Workflow] == nil {
		x[pod.Workflow] = map[types.UID]*Tracked{}
	}
	x[pod.Workflow][uid] = pod
}

func (x index) remove(pod *Tracked) (was bool) {
	_, was = x[pod.Workflow][pod.UID]
	if delete(x[pod.Workflow], pod.UID); len(x[pod.Workflow]) == 0 {
		delete(x, pod.Workflow)
	}
	return was
}

// Shelve hides a stopped pod whose outcome is read but not stored yet, until it changes. Thousands may be in that
// state, and a pass need not look at them.
func (t *Tracker) Shelve(pod Tracked) {
	t.update(pod.UID, func(known *Tracked) {
		if known.ResourceVersion == pod.ResourceVersion && !known.Gone && t.byWorkflow.remove(known) {
			t.shelved.add(pod.UID, known)
		}
	})
}

// Unshelve undoes Shelve for all pods of a name, and returns them.
func (t *Tracker) Unshelve(workflow cache.ObjectName) (pods []Tracked) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pod := range t.shelved[workflow] {
		t.unshelve(pod)
		pods = append(pods, *pod)
	}
	return pods
}

func (t *Tracker) unshelve(pod *Tracked) {
	if t.shelved.remove(pod) {
		t.byWorkflow.add(pod.UID, pod)
	}
}
