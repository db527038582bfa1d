// Package holdings keeps the ledger in step with what the API server holds. It is the one place where the ledger is
// rebuilt, and where the locks of a workflow that stores nothing more are freed.
//
// A holding is recorded twice. A workflow's status has all that it holds and waits for. Each pod also lists the
// holdings that it runs under, since it can outlive its workflow, or be ahead of the status of a large one.
package holdings

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// Annotate records on a new pod the holdings that it runs under.
func Annotate(keeper *locks.Keeper, pod *corev1.Pod, wf *v1alpha1.Workflow, node string) {
	delete(pod.Annotations, pods.AnnotationHolds)
	if holds := lockstatus.EncodeHeld(keeper.HeldAround(wf, node)); holds != "" && node != podspec.AgentID {
		pod.Annotations[pods.AnnotationHolds] = holds
	}
}

// Rebuild enters into the ledger the locks of some unfinished workflows, and then those of the pods that outlive
// theirs. A workflow whose status makes the reader panic is passed to failed, and counts only by its pods.
func Rebuild(keeper *locks.Keeper, workflows []*store.Record, tracked []pods.Tracked, failed func(*store.Record, error)) {
	var stored []lockstatus.State
	byOwner := map[types.UID][]podstate.Pod{}
	for _, pod := range tracked {
		byOwner[pod.Owner] = append(byOwner[pod.Owner], pod.Pod)
	}
	for _, record := range workflows {
		if record.Phase == "" {
			continue
		}
		if state, err := read(record, byOwner[record.UID]); err != nil {
			failed(record, err)
		} else {
			stored = append(stored, state)
		}
	}
	slices.SortFunc(stored, lockstatus.ByArrival)
	// The keeper ignores a workflow that it knows already.
	for _, state := range slices.Concat(stored, heldByPods(tracked)) {
		keeper.Restore(state)
	}
}

func read(record *store.Record, owned []podstate.Pod) (state lockstatus.State, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading its locks: %v", cause)
		}
	}()
	wf := record.DecodeLocks()
	return journal.Read(wf, owned).Locks(wf), nil
}

func heldByPods(tracked []pods.Tracked) []lockstatus.State {
	var states []lockstatus.State
	index, listed := map[types.UID]int{}, map[[2]string]bool{}
	for _, pod := range tracked {
		held, err := lockstatus.DecodeHeld(pod.Annotations[pods.AnnotationHolds])
		if err != nil || pod.Stopped() {
			continue
		}
		if _, known := index[pod.Owner]; !known {
			index[pod.Owner] = len(states)
			workflow := lock.Workflow{UID: string(pod.Owner), Namespace: pod.Workflow.Namespace, Name: pod.Workflow.Name}
			states = append(states, lockstatus.State{Workflow: workflow, Admitted: true})
		}
		for _, request := range held {
			if state, key := &states[index[pod.Owner]], [2]string{string(pod.Owner), request.Node}; !listed[key] {
				listed[key], state.Held = true, append(state.Held, request)
			}
		}
	}
	return states
}

// Release frees the locks of the workflows of a name that are finished or deleted, which is all but the active one.
// Their waiters leave the queue at once; a slot is freed when the pods that ran under it have stopped.
func Release(keeper *locks.Keeper, key cache.ObjectName, active types.UID, tracked []pods.Tracked) {
	for _, uid := range keeper.Namesakes(key) {
		if uid == active {
			continue
		}
		running := slices.DeleteFunc(slices.Clone(tracked), func(pod pods.Tracked) bool { return pod.Owner != uid || pod.Stopped() })
		if len(running) > 0 {
			keeper.Shrink(key, uid, usedBy(running))
		} else {
			keeper.Forget(key, uid)
		}
	}
}

// usedBy returns a test for the requests that some of the pods run under.
func usedBy(running []pods.Tracked) func(lock.Request) bool {
	nodes := map[string]bool{}
	for _, pod := range running {
		text := pod.Annotations[pods.AnnotationHolds]
		held, err := lockstatus.DecodeHeld(text)
		// A pod from before a takeover does not say which locks it runs under, and an agent serves any step.
		if err != nil || text == "" && pod.MadeByArgo() || pod.Node == podspec.AgentID {
			return func(lock.Request) bool { return true }
		}
		for _, request := range held {
			nodes[request.Node] = true
		}
	}
	return func(request lock.Request) bool { return nodes[request.Node] }
}
