package lockstatus

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

// State is what a stored workflow says of its locks: the arguments of the ledger's Restore.
type State struct {
	Workflow lock.Workflow
	// Admitted means that it counts under the controller's and the namespace's parallelism.
	Admitted bool
	Held     []lock.Request
	// Waiting is in order of arrival.
	Waiting []lock.Request
}

// Identity returns what the ledger needs to know of a workflow.
func Identity(wf *v1alpha1.Workflow) lock.Workflow {
	identity := lock.Workflow{
		UID: string(wf.UID), Namespace: wf.Namespace, Name: wf.Name,
		Created: wf.CreationTimestamp.Time, Labels: groupingLabels(wf.Labels),
	}
	identity.Sequence, _ = sequenceOf(wf)
	if priority := cmp.Or(wf.Spec.Priority, wf.ExecSpec().Priority); priority != nil {
		identity.Priority = *priority
	}
	return identity
}

// groupingLabels leaves out the two that follow the phase. Most workflows have no others, and so cost the ledger no map.
func groupingLabels(labels map[string]string) (kept map[string]string) {
	for key, value := range labels {
		if key == v1alpha1.LabelPhase || key == v1alpha1.LabelCompleted {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

// Read returns the locks of a workflow that Sluice or Argo wrote. Its nodes must be uncompressed.
// A completed workflow has none, whatever its status still lists.
func Read(wf *v1alpha1.Workflow) State {
	state := State{Workflow: Identity(wf)}
	if wf.Status.Phase.Completed() {
		return state
	}
	if wf.Status.Synchronization != nil {
		var extra details
		if json.Unmarshal([]byte(wf.Annotations[lockspec.AnnotationState]), &extra) != nil {
			extra = details{} // Absent, or edited by hand: Argo's format stands alone.
		}
		held := readHeld(wf, extra)
		holders := holderFinder{wf: wf, held: held, found: map[string]string{}}
		state.Held = requests(wf, held, holders)
		state.Waiting = requests(wf, readWaiting(wf, extra, held), holders)
		for i := range state.Waiting {
			state.Waiting[i].Behind = max(extra.Behind[shortID(wf, state.Waiting[i].Node)], 0)
		}
		sortByArrival(wf, state.Held, nil)
		sortByArrival(wf, state.Waiting, extra.Order)
	}
	state.Admitted = len(state.Held) > 0 ||
		wf.Status.Phase == v1alpha1.WorkflowRunning && (len(state.Waiting) == 0 || hasActiveStep(wf, state.Waiting))
	return state
}

func readHeld(wf *v1alpha1.Workflow, extra details) map[string]claimList {
	held := map[string]claimList{}
	type holding struct {
		node string
		name lock.Name
	}
	seen := map[holding]bool{}
	weight := extra.weightReader(wf)
	add := func(name lock.Name, key string) {
		if name == "" || key == "" {
			return
		}
		if node := holderNode(wf, name, key); !seen[holding{node, name}] {
			seen[holding{node, name}] = true
			held[node] = append(held[node], lock.Claim{Lock: name, Weight: weight(node, name)})
		}
	}
	if semaphores := wf.Status.Synchronization.Semaphore; semaphores != nil {
		for _, holding := range semaphores.Holding {
			for _, key := range holding.Holders {
				add(lock.Name(holding.Semaphore), key)
			}
		}
	}
	if mutexes := wf.Status.Synchronization.Mutex; mutexes != nil {
		for _, holding := range mutexes.Holding {
			add(lock.MutexInStatus(holding.Mutex), holding.Holder)
		}
	}
	return held
}

// holderNode returns the node that a holder key names, which is empty for the workflow itself.
func holderNode(wf *v1alpha1.Workflow, name lock.Name, key string) string {
	if _, rest, qualified := strings.Cut(key, "/"); qualified {
		_, node, _ := strings.Cut(rest, "/")
		return node
	}
	// Old keys are bare, and the root node's ID is the workflow's name.
	if key == wf.Name && !rootHolds(wf, name) {
		return ""
	}
	return key
}

func rootHolds(wf *v1alpha1.Workflow, name lock.Name) bool {
	sync := wf.ExecSpec().Synchronization
	if sync == nil {
		return true
	}
	own, err := lockspec.Resolve(wf.Namespace, sync)
	computed := slices.ContainsFunc(own.Claims, func(c lock.Claim) bool { return strings.Contains(string(c.Lock), "{{") })
	return err == nil && !computed && !claimList(own.Claims).has(name)
}

func readWaiting(wf *v1alpha1.Workflow, extra details, held map[string]claimList) map[string]claimList {
	waiting := map[string]claimList{}
	locks := awaitedLocks(wf.Status.Synchronization)
	if len(locks) > 0 && len(wf.Status.Nodes) == 0 && wf.Status.OffloadNodeStatusVersion == "" {
		waiting[""] = locks
	}
	byTemplate := extra.byTemplate()
	plain := map[lock.Name]claimList{}
	for id, node := range wf.Status.Nodes {
		name := awaited(node)
		if name == "" || node.Phase.Finished() {
			continue
		}
		if waiting[id] = byTemplate[templateKeyOf(node)]; waiting[id] != nil {
			continue
		}
		if mutex := lock.MutexInStatus(string(name)); locks.has(mutex) && !locks.has(name) {
			name = mutex // As Argo names it.
		}
		if plain[name] == nil {
			plain[name] = claimList{{Lock: name, Weight: 1}}
		}
		waiting[id] = plain[name]
	}
	for _, group := range extra.Waiting {
		for _, node := range group.Nodes {
			waiting[fullID(wf, node)] = group.Claims
		}
	}
	// Argo leaves a mutex under `waiting` after it is taken.
	maps.DeleteFunc(waiting, func(node string, _ claimList) bool { return held[node] != nil })
	return waiting
}

// Awaited returns the locks in whose queues a workflow or its steps stand.
func Awaited(wf *v1alpha1.Workflow) (names []lock.Name) {
	if wf.Status.Synchronization != nil {
		for _, claim := range awaitedLocks(wf.Status.Synchronization) {
			names = append(names, claim.Lock)
		}
	}
	return names
}

func awaitedLocks(status *v1alpha1.SynchronizationStatus) claimList {
	var names []string
	if status.Semaphore != nil {
		for _, entry := range status.Semaphore.Waiting {
			names = append(names, entry.Semaphore)
		}
	}
	if status.Mutex != nil {
		for _, entry := range status.Mutex.Waiting {
			names = append(names, string(lock.MutexInStatus(entry.Mutex)))
		}
	}
	slices.Sort(names)
	var claims claimList
	for _, name := range slices.Compact(names) {
		if name != "" {
			claims = append(claims, lock.Claim{Lock: lock.Name(name), Weight: 1})
		}
	}
	return claims
}

func sortedRequests(byNode map[string]claimList) []lock.Request {
	var list []lock.Request
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		if len(byNode[node]) > 0 {
			list = append(list, lock.Request{Node: node, Claims: byNode[node]})
		}
	}
	return list
}

// requests completes claims with what the nodes say.
func requests(wf *v1alpha1.Workflow, byNode map[string]claimList, holders holderFinder) []lock.Request {
	list := sortedRequests(byNode)
	for i := range list {
		request := &list[i]
		request.Since = wf.CreationTimestamp.Time
		if node := wf.Status.Nodes[request.Node]; node != nil {
			request.Parent = holders.around(request.Node)
			if !node.StartedAt.IsZero() {
				request.Since = node.StartedAt.Time
			}
		}
	}
	return list
}

// holderFinder finds the nearest node around another that holds locks. It visits each node once in all.
type holderFinder struct {
	wf    *v1alpha1.Workflow
	held  map[string]claimList
	found map[string]string
}

func (f holderFinder) around(id string) (holder string) {
	var path []string
	for id != "" && holder == "" {
		if known, visited := f.found[id]; visited {
			holder = known
			break
		}
		f.found[id] = "" // This ends a loop, which a status edited by hand may hold.
		path = append(path, id)
		retry, boundary := parentsOf(f.wf, id)
		if retry != "" && f.held[retry] != nil {
			holder = retry
		} else if f.held[boundary] != nil {
			holder = boundary
		}
		id = boundary
	}
	for _, id := range path {
		f.found[id] = holder
	}
	return holder
}

// hasActiveStep reports whether a step is under way beside those that wait for locks.
func hasActiveStep(wf *v1alpha1.Workflow, waiting []lock.Request) bool {
	waits := make(map[string]bool, len(waiting))
	for _, request := range waiting {
		waits[request.Node] = true
	}
	for id, node := range wf.Status.Nodes {
		if node == nil || node.Phase.Finished() || waits[id] {
			continue
		}
		if node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeSuspend || node.Type.RunsInAgent() {
			return true
		}
	}
	return false
}
