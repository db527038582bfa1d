package lockstatus

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

// waiterBudget bounds, roughly in bytes, what is said about waiters. Those beyond it are read back with the
// one lock that their node names, which is safe: a workflow states all its claims again before it runs anything.
const waiterBudget = 8 << 10

// details is the annotation that holds what Argo's format cannot say.
type details struct {
	// Sequence is [lock.Workflow.Sequence].
	Sequence uint64 `json:"sequence,string,omitempty"`
	// Order lists the first waiting nodes as they are served, where their start times and names suggest otherwise.
	Order []string `json:"order,omitempty"`
	// Weights is the weight of a holding, by "<namespace>/<ConfigMap>", where that is mostly above 1.
	Weights map[string]int `json:"weights,omitempty"`
	// Held lists the holdings that have another weight than that.
	Held []heldGroup `json:"held,omitempty"`
	// Waiting lists the waiters that want more than one slot of the lock that their node names.
	Waiting []waitingGroup `json:"waiting,omitempty"`
	// Behind is [lock.Request.Behind], by node.
	Behind map[string]int `json:"behind,omitempty"`
}

type heldGroup struct {
	Source string   `json:"configMap"`
	Weight int      `json:"weight"`
	Nodes  []string `json:"nodes"`
	// Key is set only where a node takes several keys of the ConfigMap.
	Key string `json:"key,omitempty"`
}

// waitingGroup is for the listed nodes or, if none is listed, for each node of the template that waits for
// one of the claims.
type waitingGroup struct {
	Claims   claimList `json:"claims"`
	Template string    `json:"template,omitempty"`
	Nodes    []string  `json:"nodes,omitempty"`
}

func describe(wf *v1alpha1.Workflow, held, waiting []lock.Request) details {
	d := details{Sequence: sequenceToRecord(wf, len(held)+len(waiting) > 0), Order: orderToRecord(wf, waiting)}
	d.describeHeld(wf, held)
	d.describeWaiting(wf, waiting)
	for _, request := range waiting {
		if request.Behind > 0 && len(d.Behind) < maxOrderedSteps {
			if d.Behind == nil {
				d.Behind = map[string]int{}
			}
			d.Behind[shortID(wf, request.Node)] = request.Behind
		}
	}
	return d
}

func (d details) encode() string {
	if d.Sequence == 0 && len(d.Order)+len(d.Weights)+len(d.Held)+len(d.Waiting)+len(d.Behind) == 0 {
		return ""
	}
	text, _ := json.Marshal(d) // Strings and numbers always encode.
	return string(text)
}

// weightClass is the holdings of one ConfigMap that have one weight.
type weightClass struct {
	source, key string
	weight      int
}

func (d *details) describeHeld(wf *v1alpha1.Workflow, held []lock.Request) {
	if !slices.ContainsFunc(held, isWeighted) {
		return
	}
	classes := map[weightClass][]string{}
	for _, request := range held {
		for _, claim := range request.Claims {
			if class, ok := classOf(claim, request.Claims); ok {
				classes[class] = append(classes[class], shortID(wf, request.Node))
			}
		}
	}
	groups := make([]heldGroup, 0, len(classes))
	for class, nodes := range classes {
		slices.Sort(nodes)
		groups = append(groups, heldGroup{Source: class.source, Key: class.key, Weight: class.weight, Nodes: nodes})
	}
	slices.SortFunc(groups, func(a, b heldGroup) int {
		return cmp.Or(len(b.Nodes)-len(a.Nodes), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Key, b.Key), a.Weight-b.Weight)
	})
	usual := map[string]int{}
	d.Weights = map[string]int{}
	for _, group := range groups {
		if usual[group.Source] == 0 {
			usual[group.Source] = group.Weight
		}
		if group.Weight != usual[group.Source] {
			d.Held = append(d.Held, group)
		} else if group.Weight > 1 {
			d.Weights[group.Source] = group.Weight
		}
	}
}

func isWeighted(request lock.Request) bool {
	return slices.ContainsFunc(request.Claims, func(claim lock.Claim) bool { return claim.Weight > 1 })
}

func classOf(claim lock.Claim, all []lock.Claim) (weightClass, bool) {
	source, key, ok := claim.Lock.Semaphore()
	class := weightClass{source: source, weight: claim.Weight}
	for _, other := range all {
		if otherSource, _, semaphore := other.Lock.Semaphore(); semaphore && otherSource == source && other.Weight != claim.Weight {
			class.key = key
		}
	}
	return class, ok
}

// weightReader returns the weight with which a node holds a lock.
func (d details) weightReader(wf *v1alpha1.Workflow) func(node string, name lock.Name) int {
	type holding struct{ source, key, node string }
	exceptions := map[holding]int{}
	for _, group := range d.Held {
		for _, node := range group.Nodes {
			exceptions[holding{group.Source, group.Key, fullID(wf, node)}] = group.Weight
		}
	}
	return func(node string, name lock.Name) int {
		source, key, ok := name.Semaphore()
		if !ok {
			return 1
		}
		return validWeight(cmp.Or(exceptions[holding{source, key, node}], exceptions[holding{source, "", node}], d.Weights[source]))
	}
}

func (d *details) describeWaiting(wf *v1alpha1.Workflow, waiting []lock.Request) {
	budget := waiterBudget
	var byTemplate map[templateKey]claimList
	for _, request := range waiting {
		if isPlain(request.Claims) || budget <= 0 {
			continue
		}
		if node := wf.Status.Nodes[request.Node]; awaited(node) != "" && byTemplate[templateKeyOf(node)] == nil {
			d.Waiting = append(d.Waiting, waitingGroup{Claims: request.Claims, Template: templateOf(node)})
			budget -= claimList(request.Claims).size()
			byTemplate = d.byTemplate()
		}
	}
	for _, request := range waiting {
		if budget > 0 && !isImplied(wf, request, byTemplate) {
			budget -= d.list(shortID(wf, request.Node), request.Claims)
		}
	}
}

// isImplied reports whether a waiter is read back rightly without being listed.
func isImplied(wf *v1alpha1.Workflow, request lock.Request, byTemplate map[templateKey]claimList) bool {
	if request.Node == "" {
		return len(wf.Status.Nodes) == 0 && !slices.ContainsFunc(request.Claims, isSpecial)
	}
	node := wf.Status.Nodes[request.Node]
	if claims := byTemplate[templateKeyOf(node)]; claims != nil {
		return lock.SameClaims(claims, request.Claims)
	}
	return isPlain(request.Claims) && request.Claims[0].Lock == awaited(node)
}

// list names a waiter, and returns the bytes that this takes.
func (d *details) list(node string, claims claimList) int {
	const quotes = 3
	for i, group := range d.Waiting {
		if len(group.Nodes) > 0 && lock.SameClaims(group.Claims, claims) {
			d.Waiting[i].Nodes = append(group.Nodes, node)
			return len(node) + quotes
		}
	}
	d.Waiting = append(d.Waiting, waitingGroup{Claims: claims, Nodes: []string{node}})
	return len(node) + claims.size()
}

// templateKey picks the waiters of one template that say they wait for one lock.
type templateKey struct {
	template string
	awaited  lock.Name
}

func templateKeyOf(node *v1alpha1.NodeStatus) templateKey {
	if node == nil {
		return templateKey{}
	}
	return templateKey{templateOf(node), awaited(node)}
}

// byTemplate indexes the groups that list no nodes. The first that fits a node wins.
func (d details) byTemplate() map[templateKey]claimList {
	index := map[templateKey]claimList{}
	for _, group := range slices.Backward(d.Waiting) {
		if len(group.Nodes) == 0 {
			for _, claim := range group.Claims {
				index[templateKey{group.Template, claim.Lock}] = group.Claims
			}
		}
	}
	return index
}

func isSpecial(claim lock.Claim) bool { return claim.Weight > 1 || claim.Optional }

func isPlain(claims []lock.Claim) bool { return len(claims) == 1 && !isSpecial(claims[0]) }

// awaited returns the lock that a node says it waits for.
func awaited(node *v1alpha1.NodeStatus) lock.Name {
	if node == nil || node.SynchronizationStatus == nil {
		return ""
	}
	return lock.Name(node.SynchronizationStatus.Waiting)
}

func templateOf(node *v1alpha1.NodeStatus) string {
	if node.TemplateRef != nil {
		return node.TemplateRef.Template
	}
	return node.TemplateName
}

// shortID drops the workflow's name from a node's ID, leaving "-<hash>".
func shortID(wf *v1alpha1.Workflow, node string) string {
	if strings.HasPrefix(node, wf.Name+"-") {
		return node[len(wf.Name):]
	}
	return node
}

func fullID(wf *v1alpha1.Workflow, short string) string {
	if strings.HasPrefix(short, "-") {
		return wf.Name + short
	}
	return short
}
