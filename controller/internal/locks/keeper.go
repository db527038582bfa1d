// Package locks connects the ledger to the controller: it serialises the calls, follows the ConfigMaps of the
// limits in use, and wakes the workflows that the ledger names.
package locks

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// ConfigMaps is where a Keeper reads limits. [informers.ConfigMaps] implements it.
type ConfigMaps interface {
	// Follow keeps a ConfigMap up to date until the result is called. Each change must reach [Keeper.ObserveLimit].
	Follow(informers.Key) (unfollow func())
	// Followed returns what is known of a followed ConfigMap.
	Followed(informers.Key) informers.State
}

// Options say what a Keeper works with. The callbacks run under its lock, and must not block.
type Options struct {
	ConfigMaps ConfigMaps
	Wake       func(cache.ObjectName)
	// OnResized is given a nil ConfigMap if there is none any more.
	OnResized func(semaphore.Resize, *corev1.ConfigMap)
	// OnGranted is called once a grant is stored.
	OnGranted func(lock.Request)
}

// Keeper is a ledger that is safe for concurrent use.
type Keeper struct {
	options Options

	mu       sync.Mutex
	ledger   *semaphore.Ledger
	unfollow map[lock.ConfigMap]func()
	// namesakes lists the workflows in the ledger by name. A deleted one stays until its pods have stopped.
	namesakes map[cache.ObjectName][]types.UID
}

// NewKeeper returns a keeper that grants nothing until Open. ObserveLimit must be subscribed to KindFollowed.
func NewKeeper(options Options) *Keeper {
	return &Keeper{
		options:   options,
		ledger:    semaphore.New(),
		unfollow:  map[lock.ConfigMap]func(){},
		namesakes: map[cache.ObjectName][]types.UID{},
	}
}

// Change makes one call of the ledger and carries out its effects.
func (k *Keeper) Change(change func(*semaphore.Ledger) semaphore.Effects) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.apply(change(k.ledger), "")
}

// Restore enters what is stored of a workflow, unless the ledger knows it already.
func (k *Keeper) Restore(state lockstatus.State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.enter(state.Workflow) {
		k.apply(k.ledger.Restore(state.Workflow, state.Admitted, state.Held, state.Waiting), "")
	}
}

// Standings returns a copy of what the ledger says of a workflow now.
func (k *Keeper) Standings(uid types.UID) lock.Standings {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.ledger.Standings(string(uid))
}

// Answer is the ledger's reply to a demand.
type Answer struct {
	// Changed means that the engine has not seen the standings as they now are.
	Changed bool
	// Undecided means that a limit has yet to be read. The workflow is woken when it has been.
	Undecided     bool
	Held, Waiting []lock.Request
}

// Propose gives the ledger a workflow's demand.
func (k *Keeper) Propose(workflow lock.Workflow, demand lock.Demand) Answer {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.enter(workflow)
	changed, effects := k.ledger.Propose(workflow, demand)
	if k.apply(effects, workflow.UID) || changed {
		return Answer{Changed: true}
	}
	var answer Answer
	answer.Held, answer.Waiting = k.ledger.PrepareWrite(workflow.UID)
	var checked []lock.Claim
	for _, request := range answer.Waiting {
		if !lock.SameClaims(request.Claims, checked) {
			checked = request.Claims
			answer.Undecided = answer.Undecided || !k.ledger.Standing(workflow.UID, request.Node).Blocked()
		}
	}
	return answer
}

// Settle tells the ledger whether the last demand of a workflow is stored.
func (k *Keeper) Settle(uid types.UID, stored bool) {
	k.Change(func(l *semaphore.Ledger) semaphore.Effects { return l.Settle(string(uid), stored) })
}

// Replace displaces the rivals of a waiting request, and with holders returns the workflows to stop.
func (k *Keeper) Replace(uid types.UID, node string, holders bool) (stop []semaphore.Ref) {
	k.Change(func(l *semaphore.Ledger) (effects semaphore.Effects) {
		stop, effects = l.Replace(string(uid), node, holders)
		return effects
	})
	return stop
}

// Namesakes returns the workflows of that name that the ledger knows.
func (k *Keeper) Namesakes(key cache.ObjectName) []types.UID {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.namesakes[key])
}

// Shrink frees all that a workflow which will store nothing more has asked for, except the holdings that keep says
// are still in use.
func (k *Keeper) Shrink(key cache.ObjectName, uid types.UID, keep func(lock.Request) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	held, _ := k.ledger.RequestsOf(string(uid))
	demand := lock.Demand{Admission: k.ledger.Admitted(string(uid))}
	for _, request := range held {
		if keep(request) {
			demand.Requests = append(demand.Requests, request)
		}
	}
	_, effects := k.ledger.Propose(lock.Workflow{UID: string(uid), Namespace: key.Namespace, Name: key.Name}, demand)
	k.apply(effects, string(uid))
	k.apply(k.ledger.Settle(string(uid), true), string(uid))
}

// Forget frees all that a workflow holds or waits for.
func (k *Keeper) Forget(key cache.ObjectName, uid types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.namesakes[key] = slices.DeleteFunc(k.namesakes[key], func(known types.UID) bool { return known == uid })
	if len(k.namesakes[key]) == 0 {
		delete(k.namesakes, key)
	}
	k.apply(k.ledger.Forget(string(uid)), string(uid))
}

// HeldAround returns what a node's pod runs under: its own locks, its ancestors' and the workflow's.
func (k *Keeper) HeldAround(wf *v1alpha1.Workflow, node string) []lock.Request {
	k.mu.Lock()
	defer k.mu.Unlock()
	return lockstatus.HeldAround(wf, node, func(holder string) []lock.Claim { return k.ledger.Held(string(wf.UID), holder) })
}

// Usage returns the figures of each lock.
func (k *Keeper) Usage() []semaphore.Usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.ledger.Usage()
}

// enter lists a workflow under its name, and reports whether it is new.
func (k *Keeper) enter(workflow lock.Workflow) bool {
	key, uid := cache.NewObjectName(workflow.Namespace, workflow.Name), types.UID(workflow.UID)
	if slices.Contains(k.namesakes[key], uid) {
		return false
	}
	k.namesakes[key] = append(k.namesakes[key], uid)
	return true
}
