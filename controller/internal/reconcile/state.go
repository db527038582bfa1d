package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
)

// state is what the passes over one workflow name hand on. The API server holds all that matters; this only saves
// work, and remembers the requests whose outcome is unknown.
type state struct {
	decoded

	// evicted means that a draft has been dropped to make room.
	evicted bool
	// yielded means that the last pass left work undone, or a draft that goes on at once.
	yielded bool
	// earlierSpec is the spec before a client's edit, until the verdict on that edit is stored.
	earlierSpec *v1alpha1.WorkflowSpec
	attempts    pods.Attempts
	// prerequisitesExist is about the workflow's claims and disruption budget.
	prerequisitesExist bool
	// unconfirmed is the plan of a write that returned an error, and may have landed.
	unconfirmed *pass.Plan
	// flushAt is when a deferred version must be stored. It is zero if there is none.
	flushAt time.Time
	// gather is [Result.Gather], by the last plan.
	gather time.Duration
}

// decoded is the part of a state that belongs to one stored version.
type decoded struct {
	document *store.Document
	// draft is what follows the document, or nil. Replayed means that the pods have been asked for one.
	draft    *draft
	replayed bool
	// footprint is that of the latest version, if that is large.
	footprint *footprint
	memory    engine.Memory
	sweep     pass.Sweep
}

// latest returns the version that the engine goes on from.
func (d *decoded) latest() *v1alpha1.Workflow {
	if d.draft != nil {
		return d.draft.workflow
	}
	return d.document.Workflow
}

// size is about how much memory it takes.
func (d *decoded) size() int {
	// A node takes about this many times its JSON, by [store.Document.Size].
	const expansion = 4
	switch {
	case d.document == nil:
		return 0
	case d.draft == nil:
		return d.document.Size()
	}
	return d.document.Size() + expansion*d.draft.growth
}

// subject is the workflow that a pass is about, as the steps of the pass share it.
type subject struct {
	*state

	ctx      context.Context
	key      cache.ObjectName
	settings Settings
	budget   Budget
	// record is the latest version, or nil if there is no such workflow.
	record *store.Record
	// pods are those of the workflow and of earlier ones of its name.
	pods []pods.Tracked
	// throttled means that the rate limit has held back some of the pods to start.
	throttled bool
	result    Result
}

func (s *subject) logTo(log *logrus.Entry) *logrus.Entry {
	return log.WithFields(logrus.Fields{"namespace": s.key.Namespace, "workflow": s.key.Name})
}

// load decodes the record, unless the state holds that very version.
func (s *subject) load(workflows Workflows) *v1alpha1.Workflow {
	known := s.document
	switch {
	case known == nil:
	case known.Workflow.UID != s.record.UID:
		*s.state, known = state{}, nil
	case known.Workflow.ResourceVersion == s.record.ResourceVersion:
		return known.Workflow
	}
	// A client may have changed anything, so nothing derived from the old version stands.
	s.decoded, s.prerequisitesExist = decoded{document: s.record.DecodeAfter(known)}, false
	s.earlierSpec = cmp.Or(s.earlierSpec, workflows.TakeEarlierSpec(s.record))
	// The cache has an edit a moment before the store is told of it.
	if s.earlierSpec == nil && known != nil && known.MalformedSpec == nil && known.SpecDiffers(s.document) {
		s.earlierSpec = &known.Workflow.Spec
	}
	nodes.Upgrade(s.document.Workflow.Status.Nodes)
	return s.document.Workflow
}

// loadOffloaded completes what load has returned, if its nodes are in the database.
func (s *subject) loadOffloaded(workflows Workflows) error {
	if s.document.Workflow.Status.OffloadNodeStatusVersion == "" {
		return nil
	}
	err := workflows.LoadNodes(s.ctx, s.document)
	nodes.Upgrade(s.document.Workflow.Status.Nodes)
	return err
}

// podsOf returns the pods that the engine is to know of, by node ID.
func (s *subject) podsOf(wf *v1alpha1.Workflow) map[string]podstate.Pod {
	byNode := make(map[string]podstate.Pod, len(s.pods))
	for _, pod := range s.pods {
		if pod.Owner == wf.UID && !pod.Stored && (pod.Node == podspec.AgentID || !cleared(wf, pod)) {
			byNode[pod.Node] = pod.Pod
		}
	}
	return byNode
}

// cleared reports whether a client has deleted a pod and removed its node, as `argo retry` does to run it again.
func cleared(wf *v1alpha1.Workflow, pod pods.Tracked) bool {
	return wf.Status.Nodes[pod.Node] == nil && (pod.Gone || pod.DeletionTimestamp != nil)
}
