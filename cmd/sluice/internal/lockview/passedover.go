package lockview

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/lockstatus"
	"sluice.dev/sluice/internal/template"
)

// splitWaiters tells the requests that are in a queue from those that the controller has taken out of it, because
// the workflow is suspended or at its own parallelism. Such a node still names its lock, but the workflow does not.
func splitWaiters(wf *v1alpha1.Workflow, state lockstatus.State, suspended bool) (queued, passedOver []lock.Request) {
	awaited, known := lockstatus.Awaited(wf), map[string]bool{}
	for _, request := range state.Held {
		known[request.Node] = true
	}
	for _, request := range state.Waiting {
		known[request.Node] = true
		if !suspended && slices.ContainsFunc(request.Claims, func(c lock.Claim) bool { return slices.Contains(awaited, c.Lock) }) {
			queued = append(queued, request)
		} else {
			passedOver = append(passedOver, request)
		}
	}
	for id, node := range wf.Status.Nodes {
		if name := awaitedBy(node); name != "" && !known[id] {
			passedOver = append(passedOver, lock.Request{Node: id, Claims: []lock.Claim{{Lock: name, Weight: 1}}, Since: node.StartedAt.Time})
		}
	}
	if suspended && wf.Status.Phase == v1alpha1.WorkflowPending && !known[""] {
		if claims := ownClaims(wf); len(claims) > 0 {
			passedOver = append(passedOver, lock.Request{Claims: claims, Since: wf.CreationTimestamp.Time})
		}
	}
	slices.SortFunc(passedOver, func(a, b lock.Request) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Node, b.Node)) })
	return queued, passedOver
}

// ownClaims reads the locks of a workflow's spec. It returns none if a name needs more than the workflow itself holds.
func ownClaims(wf *v1alpha1.Workflow) []lock.Claim {
	spec := wf.ExecSpec()
	scope := template.Map{"workflow.name": wf.Name, "workflow.namespace": wf.Namespace, "workflow.uid": string(wf.UID)}
	for _, parameter := range spec.Arguments.Parameters {
		if parameter.Value != nil {
			scope["workflow.parameters."+parameter.Name] = parameter.Value.String()
		}
	}
	for key, value := range wf.Labels {
		scope["workflow.labels."+key] = value
	}
	synchronization, err := template.Apply(spec.Synchronization, scope)
	if err != nil {
		return nil
	}
	resolved, _ := lockspec.Resolve(wf.Namespace, synchronization, wf.Annotations) // A fault gives no claims.
	return resolved.Claims
}
