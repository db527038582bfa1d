package locks

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// warningInterval is half the time for which an API server keeps an Event by default.
	warningInterval = 30 * time.Minute
	// refreshInterval is how often the store is told which ConfigMaps are still watched. See forgetAfter.
	refreshInterval = 24 * time.Hour
)

// Load reads what the last leader left in the store. Call it before any ConfigMap is watched.
func (k *Keeper) Load(ctx context.Context) {
	if k.options.Store == nil {
		return
	}
	saved := k.saver.load(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.Copy(k.history.good, saved.Limits)
	k.unknownBefore = saved.UnknownBefore
	k.setTime("")
	k.apply(k.ledger.RestoreRates(saved.Rates, saved.UnknownBefore), "")
}

// Run starts the waiters that a rate lets go, keeps the store up to date and repeats warnings, until ctx ends.
// Call it after [Keeper.Load].
func (k *Keeper) Run(ctx context.Context) {
	var saving sync.WaitGroup
	defer saving.Wait()
	if k.options.Store != nil {
		saving.Go(func() { k.saver.run(ctx) })
	}
	warnings, refreshes := time.Tick(warningInterval), time.Tick(refreshInterval)
	for {
		var expiry <-chan time.Time
		if next := k.tick(); !next.IsZero() {
			expiry = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-expiry:
		case <-k.rescheduled:
		case <-refreshes:
			k.saver.request()
		case <-warnings:
			k.mu.Lock()
			k.history.repeatWarnings()
			k.mu.Unlock()
		}
	}
}

// tick gives the ledger the time, and returns when it next needs it.
func (k *Keeper) tick() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.setTime("")
	return k.nextExpiry
}
