package informers

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// follower tracks one ConfigMap. At any time its state comes from exactly one watch: a labelled informer, or its own.
type follower struct {
	key   Key
	users int
	state State
	// version is the resource version at which the last readable state held.
	version string
	// labelled is the informer that its state comes from. If that is nil, it has a watch by name, which stopOwn ends.
	labelled *configMapInformer
	stopOwn  context.CancelFunc
	linger   *time.Timer
}

// Follow publishes the states of a ConfigMap as [KindFollowed] until release is called. The ConfigMap may have any
// labels and be in any namespace. Users of one key share a watch, and none is needed while a labelled informer
// has it. A state that is known already is not published again: read it from [ConfigMaps.Followed].
//
// The states never go back in time. Losing the label is not absence, and a passing outage keeps the last state.
func (c *ConfigMaps) Follow(key Key) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return func() {}
	}
	f := c.followers[key]
	if f == nil {
		f = &follower{key: key}
		c.followers[key] = f
		c.selectWatch(f)
	}
	f.users++
	f.stopLingering()
	return sync.OnceFunc(func() { c.whileOpen(c.life, func() { c.release(f) }) })
}

// Followed returns the state of a followed ConfigMap, which is never older than its last event.
func (c *ConfigMaps) Followed(key Key) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.followers[key]; f != nil {
		return f.state
	}
	return State{}
}

func (c *ConfigMaps) release(f *follower) {
	if f.users--; f.users > 0 {
		return
	}
	if c.options.Linger <= 0 {
		c.unfollow(f)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(c.options.Linger, func() {
		c.whileOpen(c.life, func() {
			if f.linger == timer {
				c.unfollow(f)
			}
		})
	})
	f.linger = timer
}

func (c *ConfigMaps) unfollow(f *follower) {
	f.stopLingering()
	f.closeOwn()
	delete(c.followers, f.key)
	c.options.Router.forget(KindFollowed, f.key)
}

// selectWatch picks the watch that f's state comes from. Another informer takes over only once it has caught up.
func (c *ConfigMaps) selectWatch(f *follower) {
	for _, informer := range c.labelled {
		state := stateIn(informer, f.key)
		if state.Presence != Present {
			continue
		}
		if version := state.ConfigMap.ResourceVersion; informer == f.labelled || !older(version, f.version) {
			f.closeOwn()
			f.labelled = informer
			c.set(f, state, version)
			return
		}
	}
	if f.stopOwn == nil {
		c.openOwn(f)
	}
}

// openOwn starts a watch by name. Its first state is a consistent read, and so no older than any seen before.
func (c *ConfigMaps) openOwn(f *follower) {
	ctx, stop := context.WithCancel(c.life)
	f.labelled, f.stopOwn = nil, stop
	c.start(ctx, func() {
		watchByName(ctx, c.api, c.options.Router.monitor, KindFollowed, f.key, func(state State, version string) {
			c.whileOpen(ctx, func() {
				if failure, ok := errors.AsType[*WatchError](state.Cause); ok && !failure.Broken && f.state.Presence != Unknown {
					return
				}
				c.set(f, state, version)
				c.selectWatch(f)
			})
		})
	})
}

func (c *ConfigMaps) set(f *follower, state State, version string) {
	if version != "" {
		f.version = version
	}
	if !sameState(f.state, state) {
		f.state = state
		c.options.Router.Publish(Event{Kind: KindFollowed, Key: f.key, State: state})
	}
}

func (f *follower) closeOwn() {
	if f.stopOwn != nil {
		f.stopOwn()
		f.stopOwn = nil
	}
}

func (f *follower) stopLingering() {
	if f.linger != nil {
		f.linger.Stop()
		f.linger = nil
	}
}

func sameState(a, b State) bool {
	switch {
	case a.Presence != b.Presence:
		return false
	case a.Presence == Present:
		return a.ConfigMap.ResourceVersion == b.ConfigMap.ResourceVersion
	case a.Presence == Unreadable:
		return a.Cause.Error() == b.Cause.Error()
	default:
		return true
	}
}

func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
