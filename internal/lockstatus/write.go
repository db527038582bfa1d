// Package lockstatus keeps a workflow's locks in its status, in Argo's format, and reads them back.
package lockstatus

import (
	"maps"
	"reflect"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

// Write returns the workflow with these requests recorded, and whether that changed it. The argument is
// never modified: the result is either that pointer or a shallow copy. Its nodes must be uncompressed,
// and the waiting ones marked already.
//
// Argo lists a lock's current holders under `waiting`. They are left out here, or every hand-over
// would rewrite every waiter.
func Write(wf *v1alpha1.Workflow, held, waiting []lock.Request) (*v1alpha1.Workflow, bool) {
	status := synchronization(wf, held, waiting)
	extra := describe(wf, held, waiting).encode()
	sameExtra := extra == wf.Annotations[lockspec.AnnotationState]
	if sameExtra && reflect.DeepEqual(status, wf.Status.Synchronization) {
		return wf, false
	}
	next := *wf
	next.Status.Synchronization = status
	if !sameExtra {
		next.Annotations = make(map[string]string, len(wf.Annotations)+1)
		maps.Copy(next.Annotations, wf.Annotations)
		next.Annotations[lockspec.AnnotationState] = extra
		if extra == "" {
			delete(next.Annotations, lockspec.AnnotationState)
		}
	}
	return &next, true
}

func synchronization(wf *v1alpha1.Workflow, held, waiting []lock.Request) *v1alpha1.SynchronizationStatus {
	if len(held)+len(waiting) == 0 {
		return nil
	}
	var semaphores v1alpha1.SemaphoreStatus
	var mutexes v1alpha1.MutexStatus
	holders := holderKeys(wf, held)
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		keys := holders[name]
		slices.Sort(keys)
		if !name.IsMutex() {
			semaphores.Holding = append(semaphores.Holding, v1alpha1.SemaphoreHolding{Semaphore: string(name), Holders: keys})
			continue
		}
		for _, key := range keys {
			mutexes.Holding = append(mutexes.Holding, v1alpha1.MutexHolding{Mutex: name.InStatus(), Holder: key})
		}
	}
	for _, name := range lockNames(waiting) {
		if name.IsMutex() {
			mutexes.Waiting = append(mutexes.Waiting, v1alpha1.MutexHolding{Mutex: name.InStatus()})
		} else {
			semaphores.Waiting = append(semaphores.Waiting, v1alpha1.SemaphoreHolding{Semaphore: string(name)})
		}
	}
	status := &v1alpha1.SynchronizationStatus{}
	if len(semaphores.Holding)+len(semaphores.Waiting) > 0 {
		status.Semaphore = &semaphores
	}
	if len(mutexes.Holding)+len(mutexes.Waiting) > 0 {
		status.Mutex = &mutexes
	}
	return status
}

func holderKeys(wf *v1alpha1.Workflow, held []lock.Request) map[lock.Name][]string {
	holders := map[lock.Name][]string{}
	for _, request := range held {
		key := wf.Namespace + "/" + wf.Name
		if request.Node != "" {
			key += "/" + request.Node
		}
		for _, claim := range request.Claims {
			holders[claim.Lock] = append(holders[claim.Lock], key)
		}
	}
	return holders
}

func lockNames(requests []lock.Request) []lock.Name {
	names := map[lock.Name]struct{}{}
	var previous []lock.Claim
	for _, request := range requests {
		if lock.SameClaims(request.Claims, previous) {
			continue
		}
		previous = request.Claims
		for _, claim := range request.Claims {
			names[claim.Lock] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(names))
}
