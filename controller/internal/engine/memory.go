package engine

import (
	"reflect"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
)

// Memory keeps what the engine derived from one workflow, so that the next pass need not derive it again.
// It is only a cache, and never assumes that a plan was stored.
type Memory struct {
	uid       types.UID
	startedAt int64
	spec      v1alpha1.WorkflowSpec

	validated bool
	// unchangedTemplate is the referenced spec that last passed the check of Secure mode.
	unchangedTemplate *v1alpha1.WorkflowSpec
	// dangling holds the children that are listed but have no node, as Argo and its CLI may leave them.
	dangling map[string]bool

	definitions map[string]*definition
	root        *call
	// waiters is reused from pass to pass.
	waiters []waiter
}

// refreshMemory empties the memory if it stems from another workflow, another run of it or another spec.
func (p *pass) refreshMemory() {
	memory, spec := p.Memory, *p.spec
	spec.Suspend, spec.Shutdown = nil, ""
	startedAt := max(p.Workflow.Status.StartedAt.Unix(), 0)
	rerun := memory.startedAt != 0 && (memory.startedAt != startedAt || p.Workflow.Status.Phase == "")
	if memory.definitions == nil || memory.uid != p.wf.UID || rerun || !reflect.DeepEqual(&memory.spec, &spec) {
		*memory = Memory{uid: p.wf.UID, definitions: map[string]*definition{}, dangling: p.danglingChildren()}
	}
	// The latest copy shares the most with the next pass's, which keeps the comparison short.
	memory.spec, memory.startedAt = spec, startedAt
}

func (p *pass) danglingChildren() map[string]bool {
	var dangling map[string]bool
	for _, node := range p.wf.Status.Nodes {
		for _, child := range node.Children {
			if p.wf.Status.Nodes[child] != nil {
				continue
			}
			if dangling == nil {
				dangling = map[string]bool{}
			}
			dangling[child] = true
		}
	}
	return dangling
}
