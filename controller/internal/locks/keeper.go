// Package locks connects the ledger to the controller: it serialises the calls, follows the ConfigMaps of the
// limits in use, and wakes the workflows that the ledger names.
package locks

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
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
	// OnUnreadable, if set, is told why a limit cannot be read: at once, and again now and then until it is mended.
	OnUnreadable func(name lock.Name, configMap *corev1.ConfigMap, cause string)
	// OnSharingChanged, if set, is called when [Keeper.Sharing] may have something new.
	OnSharingChanged func()
	// Store may be nil. Then nothing but what the workflows say outlasts the Keeper.
	Store Store
	// Log may be nil for the standard logger.
	Log *logrus.Entry
}

// Keeper is a ledger that is safe for concurrent use.
type Keeper struct {
	options Options
	saver   *saver
	// rescheduled tells Run that nextExpiry has changed.
	rescheduled chan struct{}

	mu       sync.Mutex
	ledger   *semaphore.Ledger
	history  limitHistory
	unfollow map[lock.ConfigMap]func()
	// nextExpiry is the last result of the ledger's NextExpiry, and unknownBefore what its RestoreRates was given.
	nextExpiry, unknownBefore time.Time
	// namesakes lists the workflows in the ledger by name. A deleted one stays until its pods have stopped.
	namesakes map[cache.ObjectName][]types.UID
	// unseen holds the workflows whose standings have changed since they were last asked for.
	unseen map[string]bool
}

// NewKeeper returns a keeper that grants nothing until the ledger is opened. [Keeper.ObserveLimit] must be
// subscribed to KindFollowed and KindSemaphore.
func NewKeeper(options Options) *Keeper {
	if options.Log == nil {
		options.Log = logrus.NewEntry(logrus.StandardLogger())
	}
	if options.OnUnreadable == nil {
		options.OnUnreadable = func(lock.Name, *corev1.ConfigMap, string) {}
	}
	k := &Keeper{
		options:     options,
		rescheduled: make(chan struct{}, 1),
		ledger:      semaphore.New(),
		unfollow:    map[lock.ConfigMap]func(){},
		namesakes:   map[cache.ObjectName][]types.UID{},
		unseen:      map[string]bool{},
	}
	k.saver = newSaver(options, k.toSave)
	k.history = limitHistory{
		log: options.Log, onUnreadable: options.OnUnreadable, onChanged: k.saver.request,
		good: map[string]lock.GoodLimits{}, watched: map[lock.ConfigMap]*watchedLimits{},
	}
	return k
}

func (k *Keeper) toSave() lock.Saved {
	k.mu.Lock()
	defer k.mu.Unlock()
	return lock.Saved{Limits: k.history.toSave(time.Now()), Rates: k.ledger.RecentGrants(), UnknownBefore: k.unknownBefore}
}

// Change makes one call of the ledger and carries out its effects.
func (k *Keeper) Change(change func(*semaphore.Ledger) semaphore.Effects) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.setTime("")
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
	delete(k.unseen, string(uid))
	return k.ledger.Standings(string(uid))
}

// Sharing returns the state of the locks that are shared with other controllers.
func (k *Keeper) Sharing() semaphore.Sharing {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.ledger.Sharing()
}

// Answer is the ledger's reply to a demand.
type Answer struct {
	// Changed means that the engine has not seen the standings as they now are.
	Changed bool
	// Undecided means that a limit has yet to be read, the database to be asked, or a grant under a rate to be saved.
	// The workflow is woken when that is done.
	Undecided     bool
	Held, Waiting []lock.Request
}

// Propose gives the ledger a workflow's demand. If the answer has a new grant of a lock with a rate, Propose waits
// until the store has counted it, so that a later leader knows of every grant that was acted on.
func (k *Keeper) Propose(workflow lock.Workflow, demand lock.Demand) Answer {
	answer, mustSave := k.propose(workflow, demand)
	if mustSave && !k.saver.await(cache.NewObjectName(workflow.Namespace, workflow.Name)) {
		answer.Undecided = true
	}
	return answer
}

func (k *Keeper) propose(workflow lock.Workflow, demand lock.Demand) (answer Answer, mustSave bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.enter(workflow)
	woken := k.setTime(workflow.UID)
	changed, effects := k.ledger.Propose(workflow, demand)
	if k.apply(effects, workflow.UID) || changed || woken || k.unseen[workflow.UID] {
		delete(k.unseen, workflow.UID)
		return Answer{Changed: true}, false
	}
	answer.Held, answer.Waiting = k.ledger.PrepareWrite(workflow.UID)
	var checked []lock.Claim
	for _, request := range answer.Waiting {
		if !lock.SameClaims(request.Claims, checked) {
			checked = request.Claims
			standing := k.ledger.Standing(workflow.UID, request.Node)
			answer.Undecided = answer.Undecided || !standing.Blocked()
			if standing.Reason == lock.ReasonLimitUnreadable {
				configMap, key, _ := standing.BlockedBy.Source()
				k.history.warnOnce(configMap, key)
			}
		}
	}
	return answer, k.ledger.ReservesRate(workflow.UID)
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
	k.setTime(string(uid))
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
	k.setTime(string(uid))
	k.apply(k.ledger.Forget(string(uid)), string(uid))
	delete(k.unseen, string(uid))
}

// HeldAround returns what a node's pod runs under: its own locks, its ancestors' and the workflow's.
func (k *Keeper) HeldAround(wf *v1alpha1.Workflow, node string) []lock.Request {
	k.mu.Lock()
	defer k.mu.Unlock()
	return lockstatus.HeldAround(wf, node, func(holder string) []lock.Claim { return k.ledger.Held(string(wf.UID), holder) })
}

// Usage is the figures of one lock.
type Usage struct {
	semaphore.Usage

	// Unreadable means that its limit is invalid or may not be read, even if a last good value is in force.
	Unreadable bool
}

// Usage returns, by name, the figures of each lock that is in use or whose limit is unreadable.
func (k *Keeper) Usage() []Usage {
	k.mu.Lock()
	defer k.mu.Unlock()
	var all []Usage
	unreadable := k.history.unreadable()
	for _, usage := range k.ledger.Usage() {
		all = append(all, Usage{Usage: usage, Unreadable: unreadable[usage.Lock]})
		delete(unreadable, usage.Lock)
	}
	for name := range unreadable {
		all = append(all, Usage{Usage: semaphore.Usage{Lock: name}, Unreadable: true})
	}
	slices.SortFunc(all, func(a, b Usage) int { return cmp.Compare(a.Lock, b.Lock) })
	return all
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
