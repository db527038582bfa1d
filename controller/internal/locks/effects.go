package locks

import (
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
)

// ObserveLimit takes an event of a followed ConfigMap, or of one that is labelled as holding limits. The latter
// matter while nobody uses them too: their values are the last good ones when a later edit goes wrong.
func (k *Keeper) ObserveLimit(event informers.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	configMap := semaphore.ConfigMap(event.Key)
	inUse := k.unfollow[configMap] != nil
	switch {
	case event.Presence == informers.Present && (inUse || event.Kind == informers.KindSemaphore):
		k.history.observe(event.ConfigMap)
	case event.Kind == informers.KindSemaphore && !inUse:
		delete(k.history.watched, configMap) // It is deleted, or has lost its label.
	}
	if inUse {
		k.setTime("")
		k.readLimits(configMap, "")
	}
}

// setTime gives the ledger the time. Its argument and result are those of apply.
func (k *Keeper) setTime(running string) (woken bool) {
	return k.apply(k.ledger.SetTime(time.Now()), running)
}

// apply carries out effects. The workflow whose pass is running is not woken: apply reports that it would be.
func (k *Keeper) apply(effects semaphore.Effects, running string) (woken bool) {
	for _, ref := range effects.Wake {
		if ref.UID == running {
			woken = true
		} else {
			k.unseen[ref.UID] = true
			k.options.Wake(cache.NewObjectName(ref.Namespace, ref.Name))
		}
	}
	if effects.RatesChanged {
		k.saver.request()
	}
	if effects.SharingChanged && k.options.OnSharingChanged != nil {
		k.options.OnSharingChanged()
	}
	if next := k.ledger.NextExpiry(); !next.Equal(k.nextExpiry) {
		k.nextExpiry = next
		signal(k.rescheduled)
	}
	for _, request := range effects.Granted {
		k.options.OnGranted(request)
	}
	for _, resize := range effects.Resized {
		if configMap, _, ok := resize.Lock.Source(); ok {
			k.options.OnResized(resize, k.options.ConfigMaps.Followed(informers.Key(configMap)).ConfigMap)
		} else {
			k.options.Log.WithFields(logrus.Fields{"lock": resize.Lock, "from": resize.From, "to": resize.To}).Info("A limit changed")
		}
	}
	for _, configMap := range effects.Unwatch {
		if unfollow := k.unfollow[configMap]; unfollow != nil {
			unfollow()
			delete(k.unfollow, configMap)
		}
		if watched := k.history.watched[configMap]; watched != nil && !watched.labelled() {
			delete(k.history.watched, configMap)
		}
	}
	for _, configMap := range effects.Watch {
		if k.unfollow[configMap] == nil {
			k.unfollow[configMap] = k.options.ConfigMaps.Follow(informers.Key(configMap))
		}
		// A labelled or recently used ConfigMap is known at once, so its first user need not wait for an event.
		woken = k.readLimits(configMap, running) || woken
	}
	return woken
}

// readLimits gives the ledger the current state, and not an event's, which may be older than one already read.
func (k *Keeper) readLimits(configMap semaphore.ConfigMap, running string) (woken bool) {
	var limits semaphore.Limits
	switch state := k.options.ConfigMaps.Followed(informers.Key(configMap)); state.Presence {
	case informers.Unknown:
		return false
	case informers.Present:
		limits = k.history.observe(state.ConfigMap)
	case informers.Absent:
		k.history.deleted(configMap)
		limits = semaphore.MissingLimits()
	case informers.Unreadable:
		// No earlier value stands in here: the limit may have been lowered out of our sight.
		k.history.denied(configMap, state.Cause)
		limits = semaphore.UnreadableLimits(state.Cause)
	}
	return k.apply(k.ledger.SetLimits(configMap, limits), running)
}
