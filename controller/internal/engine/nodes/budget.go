package nodes

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

const (
	// fixedBytes covers a node's field names, phase, times and counters.
	fixedBytes = 400
	// parameterBytes covers the field names of one parameter.
	parameterBytes = 48
	// An exit handler may pass the limits by this fraction, so that it runs after the rest has reached them.
	exitHeadroom = 64
)

// Excess is a limit that the workflow has run into. It halts the workflow, whose other branches would only run
// into the same limit. The nodes that it ends keep it on record.
type Excess struct {
	Message string
	// InExitHandler means that an exit handler, which runs after the first excess, has had one too.
	InExitHandler bool
}

// budget counts every byte and edge of a workflow's nodes, as JSON, against one limit.
type budget struct {
	Excess Excess
	// Offloads is for [limits.SizeWith].
	Offloads bool

	bytes    int
	reserved reservation
}

// reservation is what the unfinished loops and DAGs hold in memory for nodes that may not exist yet.
type reservation struct{ nodes, bytes int }

// Bytes returns about how large the nodes are as JSON.
func (b *budget) Bytes() int { return b.bytes }

// Exceed notes that the node of that name would pass a limit.
func (b *budget) Exceed(name, message string) {
	b.Excess = Excess{cmp.Or(b.Excess.Message, message), b.Excess.InExitHandler || inExitHandler(name)}
}

// Reserve counts the nodes that an unfinished loop or DAG is going to have, and their least size, so that one which
// can never fit is refused before they are made. It reports whether they can.
func (b *budget) Reserve(name string, count, bytes int) bool {
	if b.Excess.Message != "" && (b.Excess.InExitHandler || !inExitHandler(name)) {
		return true // The workflow is halted, and makes no more.
	}
	b.reserved.nodes += count
	b.reserved.bytes += bytes
	problem := b.overLimit(name, b.reserved.nodes, b.reserved.bytes)
	if problem != "" {
		b.Exceed(name, problem)
	}
	return problem == ""
}

// charge counts the change from old, which may be nil, to node.
func (b *budget) charge(old, node *v1alpha1.NodeStatus, count int) {
	growth := sizeChange(old, node)
	if old == nil {
		count++
	}
	newOutputs := node.Outputs != nil && (old == nil || old.Outputs != node.Outputs)
	if problem := b.overLimit(node.Name, count, b.bytes+growth); problem != "" && (old == nil || newOutputs) {
		if newOutputs && b.Excess.Message != "" {
			// Steps that were running end although the workflow is halted, and there is no room for what they give.
			growth -= outputBytes(node.Outputs)
			if node.Outputs = nil; node.Phase.Finished() {
				node.Phase = v1alpha1.NodeError
				Cause{v1alpha1.NodeReasonLimitExceeded, b.Excess.Message, b.Excess.Message}.Mark(node)
			}
		}
		b.Exceed(node.Name, problem)
	}
	b.bytes += growth
}

func (b *budget) overLimit(name string, count, bytes int) string {
	most := limits.SizeWith(b.Offloads)
	maxCount, maxBytes := most.Nodes, most.NodeBytes
	if (count > maxCount || bytes > maxBytes) && inExitHandler(name) {
		maxCount, maxBytes = maxCount+maxCount/exitHeadroom, maxBytes+maxBytes/exitHeadroom
	}
	switch {
	case count > maxCount:
		return fmt.Sprintf("the workflow needs more than the limit of %d nodes: at least %d", most.Nodes, count)
	case bytes > maxBytes:
		return fmt.Sprintf("the workflow's nodes, with their inputs, outputs and edges, need at least %d KiB, which is over the limit of %d MiB",
			(bytes+1023)>>10, most.NodeBytes>>20)
	}
	return ""
}

// sizeChange measures only the parts that differ, since a parameter may be large.
func sizeChange(old, node *v1alpha1.NodeStatus) int {
	change := 0
	if old == nil {
		old, change = &v1alpha1.NodeStatus{}, fixedBytes+2*len(node.ID)
	}
	for _, text := range [][2]string{
		{old.Name, node.Name}, {old.DisplayName, node.DisplayName}, {old.Message, node.Message}, {old.Note, node.Note},
		{old.TemplateName, node.TemplateName}, {old.TemplateScope, node.TemplateScope}, {old.BoundaryID, node.BoundaryID},
	} {
		if text[0] != text[1] {
			change += jsonBytes(text[1]) - jsonBytes(text[0])
		}
	}
	if old.Inputs != node.Inputs {
		change += inputBytes(node.Inputs) - inputBytes(old.Inputs)
	}
	if old.Outputs != node.Outputs {
		change += outputBytes(node.Outputs) - outputBytes(old.Outputs)
	}
	return change + (len(node.Children)+len(node.OutboundNodes)-len(old.Children)-len(old.OutboundNodes))*edgeBytes(node)
}

// edgeBytes is the size of another node's ID in a list. The root's ID lacks the hash that all others have.
func edgeBytes(node *v1alpha1.NodeStatus) int {
	const hashAndQuotes = len(`-4294967295"",`)
	if node.ID == node.Name {
		return len(node.ID) + hashAndQuotes
	}
	return len(node.ID) + len(`"",`)
}

func inputBytes(inputs *v1alpha1.Inputs) int {
	if inputs == nil {
		return 0
	}
	return valueBytes(inputs.Parameters, inputs.Artifacts)
}

func outputBytes(outputs *v1alpha1.Outputs) int {
	if outputs == nil {
		return 0
	}
	size := valueBytes(outputs.Parameters, outputs.Artifacts)
	if outputs.Result != nil {
		size += jsonBytes(*outputs.Result)
	}
	return size
}

func valueBytes(parameters []v1alpha1.Parameter, artifacts []v1alpha1.Opaque) int {
	size := 0
	for i := range parameters {
		p := &parameters[i]
		size += parameterBytes + jsonBytes(p.Name, p.GlobalName, p.Value.String(), p.Default.String(), p.Description.String())
		for _, choice := range p.Enum {
			size += len(`"",`) + jsonBytes(string(choice))
		}
		if from := p.ValueFrom; from != nil {
			size += parameterBytes + jsonBytes(from.Path, from.Parameter, from.Expression, from.JSONPath, from.JQFilter, from.Default.String())
		}
	}
	for _, artifact := range artifacts {
		size += len(artifact)
	}
	return size
}

// jsonBytes returns the length of texts once they are escaped, as Go's encoder and the API server do.
func jsonBytes(texts ...string) int {
	size := 0
	for _, text := range texts {
		size += len(text)
		for _, c := range text {
			switch {
			case c == '"' || c == '\\' || c == '\n' || c == '\t' || c == '\r':
				size++
			case c < ' ' || c == '<' || c == '>' || c == '&' || c == utf8.RuneError || c == '\u2028' || c == '\u2029':
				size += len(`\u0000`) - 1
			}
		}
	}
	return size
}
