package controller

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockstatus"
)

// retire winds up the workflows of this name that are finished or deleted. Their waiters leave the queue at once;
// a slot is freed when the pods that ran under it have stopped.
func (p *pass) retire() error {
	if p.record == nil && slices.ContainsFunc(p.pods, func(pod pods.Tracked) bool { return pod.DeletionTimestamp == nil && pod.Stopped() }) {
		// A workflow that has just finished is in neither watch for a moment.
		live, err := p.workflows.Read(p.ctx, p.key)
		if err != nil {
			return fmt.Errorf("confirming that the workflow is gone: %w", err)
		}
		if live != nil && live.Completed {
			p.record = live
		}
	}
	var active types.UID
	if p.record.Active() {
		active = p.record.UID
	} else {
		p.sources.Parameters.Forget(p.key)
	}
	running := p.letGoOfStopped(active)
	for _, uid := range p.locks.Namesakes(p.key) {
		if uid == active {
			continue
		}
		if left := running[uid]; len(left) > 0 {
			p.locks.Shrink(p.key, uid, usedBy(left))
		} else {
			p.locks.Forget(p.key, uid)
		}
	}
	var errs []error
	for uid, left := range running {
		errs = append(errs, p.deleteLeftovers(uid, left))
	}
	if p.record != nil && p.record.Completed {
		errs = append(errs, p.sources.Results.Clear(p.ctx, p.key))
	}
	return errors.Join(errs...)
}

// letGoOfStopped deals with the stopped pods of all but the active workflow, and returns the others by owner.
func (p *pass) letGoOfStopped(active types.UID) map[types.UID][]pods.Tracked {
	var running map[types.UID][]pods.Tracked
	for _, pod := range p.pods {
		switch {
		case pod.Owner == active:
		case !pod.Stopped():
			if running == nil {
				running = map[types.UID][]pods.Tracked{}
			}
			running[pod.Owner] = append(running[pod.Owner], pod)
		case p.record != nil && p.record.UID == pod.Owner:
			p.podManager.Release(pod, p.collection(p.record.Phase, p.record.PodGC))
		case !errors.Is(p.workflows.Finished.Readable(p.key.Namespace), informers.ErrNotSynced):
			p.podManager.Release(pod, pods.Collection{Keep: true})
		}
	}
	return running
}

// usedBy returns a test for the requests that some of the pods run under.
func usedBy(running []pods.Tracked) func(semaphore.Request) bool {
	nodes := sets.New[string]()
	for _, pod := range running {
		held, err := lockstatus.DecodeHeld(pod.Annotations[pods.AnnotationHolds])
		if err != nil || hidesItsLocks(pod) {
			return func(semaphore.Request) bool { return true }
		}
		for _, request := range held {
			nodes.Insert(request.Node)
		}
	}
	return func(request semaphore.Request) bool { return nodes.Has(request.Node) }
}

// hidesItsLocks reports whether a pod is from before a takeover, and so does not say which locks it runs under.
func hidesItsLocks(pod pods.Tracked) bool {
	return pod.MadeByArgo() && pod.Annotations[pods.AnnotationHolds] == ""
}

func (p *pass) deleteLeftovers(uid types.UID, left []pods.Tracked) error {
	if !slices.ContainsFunc(left, func(pod pods.Tracked) bool { return pod.DeletionTimestamp == nil }) {
		return nil
	}
	owner := p.record
	if owner == nil || owner.UID != uid {
		// A workflow that was relabelled for another instance leaves the watch as a deleted one does.
		var err error
		if owner, err = p.workflows.Read(p.ctx, p.key); err != nil {
			return fmt.Errorf("confirming that the workflow is gone: %w", err)
		}
	}
	if owner != nil && owner.UID == uid && (owner.Active() || slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents)) {
		return nil
	}
	return p.podManager.DeleteOwned(p.ctx, left)
}
