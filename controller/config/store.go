package config

import (
	"cmp"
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
	"sluice.dev/sluice/controller/internal/lastgood"
)

// Options are a store's hooks, all optional. They are called one at a time, and may read the store.
type Options struct {
	// OnApply is called with each new snapshot, once [Store.Current] returns it.
	OnApply func(*Config)
	// OnReport is called for each edit, good or bad.
	OnReport func(Report)
	// Backup lets [Store.Run] go on under the last good config if it starts while the ConfigMap is invalid or deleted.
	Backup Backup
	Log    *logrus.Entry
}

// Store holds the last good config.
type Store struct {
	onApply func(*Config)
	backup  Backup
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
	// good is the version of the ConfigMap that is in force, or nil.
	good *corev1.ConfigMap
}

var errNotRead = errors.New("the config has not been read yet")

// NewStore returns a store without a config. [Store.Run] or [Store.Observe] gives it one.
func NewStore(options Options) *Store {
	s := &Store{onApply: options.OnApply, reporter: newReporter(options.Log, options.OnReport), applied: make(chan struct{})}
	s.backup = cmp.Or[Backup](options.Backup, noBackup{})
	s.setProblem(errNotRead)
	return s
}

// Run follows the ConfigMap through the router until ctx ends. No hook runs after it has returned.
func (s *Store) Run(ctx context.Context, client corev1client.ConfigMapsGetter, router *informers.Router, key informers.Key) {
	subscription := router.Subscribe("config", func(event informers.Event) {
		if event.Key == key {
			s.observe(event.State, func() *corev1.ConfigMap { return s.backup.Load(ctx, key) })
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
	s.observe(state, func() *corev1.ConfigMap { return nil })
}

func (s *Store) observe(state informers.State, loadBackup func() *corev1.ConfigMap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state.Presence {
	case informers.Present:
		s.edited(state.ConfigMap, loadBackup)
	case informers.Absent:
		s.absent(loadBackup)
	case informers.Unreadable:
		s.setProblem(fmt.Errorf("the config cannot be read: %w", state.Cause))
	}
	if s.Current() != nil && !s.isApplied() {
		close(s.applied)
	}
}

func (s *Store) edited(configMap *corev1.ConfigMap, loadBackup func() *corev1.ConfigMap) {
	if s.seen != nil && !s.deleted && sameContent(s.seen, configMap) {
		s.setProblem(s.seenProblem)
		return
	}
	next, err := Parse(configMap.Data)
	if err == nil {
		err = refuseBinaryData(configMap)
	}
	if err != nil {
		if s.restore(loadBackup()); s.good == nil && s.Current() != nil {
			s.backup.Save(withoutData(configMap)) // It was created invalid, so the defaults are the last good config.
		}
		s.seenProblem = fmt.Errorf("ConfigMap %s/%s is invalid: %w", configMap.Namespace, configMap.Name, err)
		s.setProblem(s.seenProblem)
		s.report(Refused, configMap, fmt.Sprintf("Config refused; %s: %v", s.fallback(), err))
	} else {
		s.seenProblem, s.good = nil, configMap
		next = s.apply(next)
		s.backup.Save(configMap)
		s.report(Applied, configMap, describeApplied(next))
		s.warn(configMap, next.Warnings)
	}
	// Noted last, so that the edit is tried again if a hook panicked.
	s.seen, s.deleted = configMap, false
}

func (s *Store) absent(loadBackup func() *corev1.ConfigMap) {
	s.restore(loadBackup())
	if s.seen = cmp.Or(s.seen, s.good); s.seen == nil {
		s.setProblem(nil)
		if !s.isApplied() {
			s.apply(Default())
			s.log.Info("The controller's ConfigMap does not exist; using the defaults until it does")
		}
		return
	}
	s.setProblem(fmt.Errorf("ConfigMap %s/%s was deleted", s.seen.Namespace, s.seen.Name))
	if !s.deleted {
		s.deleted = true
		s.report(Deleted, s.seen, "ConfigMap deleted; "+s.fallback()+". To return to the defaults, create it empty")
	}
}

// restore applies the backup if no config is in force, or if this replica missed the last good edit.
func (s *Store) restore(saved *corev1.ConfigMap) {
	if saved == nil || s.good != nil && !lastgood.Newer(saved.ResourceVersion, s.good.ResourceVersion) {
		return
	}
	next, err := Parse(saved.Data)
	if err != nil {
		s.log.WithError(err).Error("The saved copy of the last good config is invalid too")
		return
	}
	s.good = saved
	s.apply(next)
	s.log.WithField("resourceVersion", saved.ResourceVersion).Info("Restored the last good config")
}

func (s *Store) apply(next *Config) *Config {
	before := s.Current()
	if before == nil {
		before = Default()
	}
	next.inheritRepository(before)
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

func withoutData(configMap *corev1.ConfigMap) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: configMap.ObjectMeta}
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
