package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/controller/informers"
)

// Options are a store's hooks, all optional. They are called one at a time, and may read the store.
type Options struct {
	// OnApply is called with each new snapshot, once [Store.Current] returns it.
	OnApply func(*Config)
	// OnReport is called for each edit, good or bad.
	OnReport func(Report)
	Log      *logrus.Entry
}

// Store holds the last good config.
type Store struct {
	onApply func(*Config)
	reporter

	current atomic.Pointer[Config]
	problem atomic.Pointer[error]
	applied chan struct{}

	mu sync.Mutex
	// seen is the last version of the ConfigMap, and deleted whether it has gone since.
	seen    *corev1.ConfigMap
	deleted bool
	// seenProblem is why seen is not in force, if it is not.
	seenProblem error
}

var errNotRead = errors.New("the config has not been read yet")

// NewStore returns a store without a config. [Store.Run] or [Store.Observe] gives it one.
func NewStore(options Options) *Store {
	s := &Store{onApply: options.OnApply, reporter: newReporter(options.Log, options.OnReport), applied: make(chan struct{})}
	s.setProblem(errNotRead)
	return s
}

// Run follows the ConfigMap through the router until ctx ends. No hook runs after it has returned.
func (s *Store) Run(ctx context.Context, client corev1client.ConfigMapsGetter, router *informers.Router, key informers.Key) {
	subscription := router.Subscribe("config", func(event informers.Event) {
		if event.Key == key {
			s.Observe(event.State)
		}
	}, informers.KindConfig)
	defer subscription.Close()
	informers.WatchConfig(ctx, client, router, key)
}

// Current returns the snapshot in force, or nil before the first. Read it once for each decision.
func (s *Store) Current() *Config { return s.current.Load() }

// Wait returns the snapshot in force, once the first has been applied and its hooks have returned.
func (s *Store) Wait(ctx context.Context) (*Config, error) {
	select {
	case <-s.applied:
		return s.Current(), nil
	case <-ctx.Done():
		return nil, errors.Join(context.Cause(ctx), s.Problem())
	}
}

// Ready returns nil once [Store.Wait] would return, and until then says why not.
func (s *Store) Ready() error {
	select {
	case <-s.applied:
		return nil
	default:
	}
	if problem := s.Problem(); problem != nil {
		return problem
	}
	return errors.New("the config is being applied")
}

// Problem says why the config in force is not what the cluster holds: the ConfigMap is invalid, deleted or
// unreadable. Otherwise it is nil.
func (s *Store) Problem() error { return *s.problem.Load() }

func (s *Store) setProblem(err error) { s.problem.Store(&err) }

// Observe takes the ConfigMap's newest state, and returns when the hooks have.
func (s *Store) Observe(state informers.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state.Presence {
	case informers.Present:
		s.edited(state.ConfigMap)
	case informers.Absent:
		s.absent()
	case informers.Unreadable:
		s.setProblem(fmt.Errorf("the config cannot be read: %w", state.Cause))
	}
}

func (s *Store) edited(configMap *corev1.ConfigMap) {
	if s.seen != nil && !s.deleted && sameContent(s.seen, configMap) {
		s.setProblem(s.seenProblem)
		return
	}
	next, err := Parse(configMap.Data)
	if err == nil {
		err = refuseBinaryData(configMap)
	}
	if err != nil {
		s.seenProblem = fmt.Errorf("ConfigMap %s/%s is invalid: %w", configMap.Namespace, configMap.Name, err)
		s.setProblem(s.seenProblem)
		s.report(Refused, configMap, fmt.Sprintf("Config refused; %s: %v", s.fallback(), err))
	} else {
		s.seenProblem = nil
		next = s.apply(next)
		s.report(Applied, configMap, describeApplied(next))
		s.warn(configMap, next.Warnings)
		s.markApplied()
	}
	// Noted last, so that the edit is tried again if a hook panicked.
	s.seen, s.deleted = configMap, false
}

func (s *Store) absent() {
	if s.seen == nil {
		s.setProblem(nil)
		if !s.isApplied() {
			s.apply(Default())
			s.log.Info("The controller's ConfigMap does not exist; using the defaults until it does")
			s.markApplied()
		}
		return
	}
	s.setProblem(fmt.Errorf("ConfigMap %s/%s was deleted", s.seen.Namespace, s.seen.Name))
	if !s.deleted {
		s.deleted = true
		s.report(Deleted, s.seen, "ConfigMap deleted; "+s.fallback())
	}
}

func (s *Store) apply(next *Config) *Config {
	before := s.Current()
	if before == nil {
		before = Default()
	}
	next.Generation, next.Changed = before.Generation+1, changedKeys(before, next)
	s.current.Store(next)
	s.setProblem(nil)
	if s.onApply != nil {
		s.onApply(next)
	}
	return next
}

func (s *Store) isApplied() bool {
	select {
	case <-s.applied:
		return true
	default:
		return false
	}
}

func (s *Store) markApplied() {
	if !s.isApplied() {
		close(s.applied)
	}
}

func (s *Store) fallback() string {
	if current := s.Current(); current != nil {
		return fmt.Sprintf("generation %d stays in force", current.Generation)
	}
	return "nothing runs until there is a valid one"
}

func describeApplied(c *Config) string {
	changed := "nothing"
	if len(c.Changed) > 0 {
		changed = strings.Join(c.Changed, ", ")
	}
	return fmt.Sprintf("Config generation %d applied; changed: %s", c.Generation, changed)
}

// sameContent is true of an edit that touched only labels or annotations.
func sameContent(a, b *corev1.ConfigMap) bool {
	return a.UID == b.UID && maps.Equal(a.Data, b.Data) && len(a.BinaryData) == len(b.BinaryData)
}

// refuseBinaryData catches a file that kubectl stored as binary, whose settings would otherwise vanish unnoticed.
func refuseBinaryData(configMap *corev1.ConfigMap) error {
	for key := range configMap.BinaryData {
		return Problems{{Field: "binaryData." + key, Cause: "settings must be under data", Suggestion: "save the file as UTF-8"}}
	}
	return nil
}
