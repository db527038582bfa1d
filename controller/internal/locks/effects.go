package locks

import (
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
)

// ObserveLimit takes an event of a followed ConfigMap.
func (k *Keeper) ObserveLimit(event informers.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if configMap := semaphore.ConfigMap(event.Key); k.unfollow[configMap] != nil {
		k.readLimits(configMap, "")
	}
}

// apply carries out effects. The workflow whose pass is running is not woken: apply reports that it would be.
func (k *Keeper) apply(effects semaphore.Effects, running string) (woken bool) {
	for _, ref := range effects.Wake {
		if ref.UID == running {
			woken = true
		} else {
			k.options.Wake(cache.NewObjectName(ref.Namespace, ref.Name))
		}
	}
	for _, request := range effects.Granted {
		k.options.OnGranted(request)
	}
	for _, resize := range effects.Resized {
		if configMap, _, ok := resize.Lock.Source(); ok {
			k.options.OnResized(resize, k.options.ConfigMaps.Followed(informers.Key(configMap)).ConfigMap)
		}
	}
	for _, configMap := range effects.Unwatch {
		if unfollow := k.unfollow[configMap]; unfollow != nil {
			unfollow()
			delete(k.unfollow, configMap)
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
		limits = semaphore.ReadLimits(state.ConfigMap.Data, state.ConfigMap.Annotations)
	case informers.Absent:
		limits = semaphore.MissingLimits()
	case informers.Unreadable:
		limits = semaphore.UnreadableLimits(state.Cause)
	}
	return k.apply(k.ledger.SetLimits(configMap, limits), running)
}
