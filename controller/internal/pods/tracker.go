// Package pods does all I/O on pods: it follows them, starts them, stops them, and releases them once
// their outcome is stored.
package pods

import (
	"cmp"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
)

// Tracked is a pod and what the controller knows of it.
type Tracked struct {
	podstate.Pod

	Workflow cache.ObjectName
	// Owner is the UID of the workflow that made the pod, even if the reference to it has since been removed.
	Owner types.UID
	Node  string
	// Stored means that the pod's outcome is in its workflow, or is of no use to anyone.
	Stored bool
	// LeftWatch means that the pod left the watch without having ended. It may still exist.
	LeftWatch bool

	disposal *Disposal
	disposed bool
	// stopBegan is when the pod was first to be stopped, and signalled means that the kubelet has been told.
	stopBegan time.Time
	signalled bool
	// unwatchedSince is set while the pod is known only from a request of our own.
	unwatchedSince time.Time
}

// Tracker holds the pods that the controller has not released, by workflow. It joins the watch with the
// controller's own writes, and remembers a deleted pod until its outcome is stored.
type Tracker struct {
	// wake asks for a pass. Urgent is set when a step has ended, since that may free a slot.
	wake func(workflow cache.ObjectName, urgent bool)
	// release asks for a pod's disposal to be carried out now.
	release func(pod types.UID)

	mu    sync.Mutex
	byUID map[types.UID]*Tracked
	// A pod that is not released is in one of these two.
	byWorkflow, shelved index
}

// Observe takes in an event of the pod watch, whose transform must be Trim.
func (t *Tracker) Observe(change informers.Change[*corev1.Pod]) {
	if change.Deleted {
		t.observeDeletion(change.Object)
	} else {
		t.observe(change.Object, true)
	}
}

// observeReply takes in a pod that the API server gave us directly.
func (t *Tracker) observeReply(pod *corev1.Pod) { t.observe(Trim(pod), false) }

func (t *Tracker) observe(pod *corev1.Pod, watched bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known, ok := t.byUID[pod.UID]
	if !ok {
		known = t.add(pod)
	}
	if watched {
		known.unwatchedSince = time.Time{}
	}
	if ok && !newer(pod.ResourceVersion, known.ResourceVersion) {
		known.LeftWatch = known.LeftWatch && !watched
		return
	}
	known.Pod, known.LeftWatch = known.Next(pod), false
	t.unshelve(known)
	switch {
	case known.disposal != nil:
		if pod.DeletionTimestamp != nil {
			t.release(pod.UID)
		}
	case !untouched(pod):
		t.wake(known.Workflow, known.Ended())
	}
}

func (t *Tracker) observeDeletion(last *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known, ok := t.byUID[last.UID]
	if !ok {
		return
	}
	if known.Stored {
		t.remove(known)
		return
	}
	if newer(last.ResourceVersion, known.ResourceVersion) {
		known.Pod = known.Next(last)
	}
	// A pod whose label was taken off looks deleted too.
	known.Gone = known.Stopped()
	known.LeftWatch = !known.Gone
	t.unshelve(known)
	t.wake(known.Workflow, true)
}

// Of returns the pods of every workflow that has had this name, but for those that are shelved or whose disposal
// is decided.
func (t *Tracker) Of(workflow cache.ObjectName) []Tracked {
	t.mu.Lock()
	defer t.mu.Unlock()
	pods := make([]Tracked, 0, len(t.byWorkflow[workflow]))
	for _, pod := range t.byWorkflow[workflow] {
		pods = append(pods, *pod)
	}
	return pods
}

// All returns what Of would for every workflow.
func (t *Tracker) All() []Tracked {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []Tracked
	for _, pods := range t.byWorkflow {
		for _, pod := range pods {
			all = append(all, *pod)
		}
	}
	return all
}

// Has reports whether a workflow of that name has a pod that is not released.
func (t *Tracker) Has(workflow cache.ObjectName) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byWorkflow[workflow])+len(t.shelved[workflow]) > 0
}

// Workflows returns the names that have pods.
func (t *Tracker) Workflows() []cache.ObjectName {
	t.mu.Lock()
	defer t.mu.Unlock()
	names := make([]cache.ObjectName, 0, len(t.byWorkflow))
	for name := range t.byWorkflow {
		names = append(names, name)
	}
	return names
}

// CountByPhase counts the pods that exist.
func (t *Tracker) CountByPhase() map[corev1.PodPhase]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := map[corev1.PodPhase]int{}
	for _, pod := range t.byUID {
		if !pod.Gone {
			counts[pod.Status.Phase]++
		}
	}
	return counts
}

func (t *Tracker) get(uid types.UID) (Tracked, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pod, ok := t.byUID[uid]; ok {
		return *pod, true
	}
	return Tracked{}, false
}

// update changes a pod's entry, if it is still there.
func (t *Tracker) update(uid types.UID, change func(*Tracked)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pod, ok := t.byUID[uid]; ok {
		change(pod)
	}
}

func (t *Tracker) add(pod *corev1.Pod) *Tracked {
	workflow := cache.NewObjectName(pod.Namespace, pod.Labels[v1alpha1.LabelWorkflow])
	tracked := &Tracked{
		Workflow: workflow,
		Owner:    cmp.Or(ownerOf(pod), types.UID("orphans of "+workflow.String())),
		Node:     pod.Annotations[v1alpha1.AnnotationNodeID],

		unwatchedSince: time.Now(),
	}
	if podspec.IsAgent(pod) {
		tracked.Node = podspec.AgentID
	}
	t.byUID[pod.UID] = tracked
	t.byWorkflow.add(pod.UID, tracked)
	return tracked
}

func (t *Tracker) remove(pod *Tracked) {
	delete(t.byUID, pod.UID)
	t.detach(pod)
}

func (t *Tracker) detach(pod *Tracked) {
	t.byWorkflow.remove(pod)
	t.shelved.remove(pod)
}

func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func ownerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == v1alpha1.KindWorkflow {
		return owner.UID
	}
	return ""
}

// untouched reports whether a pod is as it was created, which tells its workflow nothing new.
func untouched(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil &&
		len(pod.Status.Conditions) == 0 && len(pod.Status.ContainerStatuses) == 0 && len(pod.Status.InitContainerStatuses) == 0
}
