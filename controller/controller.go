// Package controller runs workflows. It connects the watches, the lock ledger and the reconciler, and starts them in
// order once this replica leads.
package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/lastgood"
	"sluice.dev/sluice/controller/internal/metrics"
)

// ErrLeaseLost is what Run returns when the lease could not be renewed.
var ErrLeaseLost = errors.New("the leader's lease was lost")

// Controller is one replica. It follows its config from the start, and runs workflows while it leads.
type Controller struct {
	options Options
	rest    *rest.Config
	// unfenced serves what any replica may do: watching and backing up the config, and recording Events.
	unfenced *kubeClient
	monitor  *informers.Monitor
	configs  *config.Store
	events   *events.Recorder
	metrics  *metrics.Metrics
	// backups keep the last good versions for the next process.
	backups map[informers.Kind]*lastgood.Copies

	// mu orders the changes of current with the configs that are applied to it.
	mu      sync.Mutex
	current atomic.Pointer[leader]
	// rescope ends the campaign or the leadership, if a config names other objects to manage.
	rescope func(*config.Config)

	started     chan struct{}
	markStarted func()
}

// New returns a controller that does nothing until it is run.
func New(options Options) (*Controller, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	c := &Controller{options: options, monitor: informers.NewMonitor(options.Log), started: make(chan struct{})}
	c.markStarted = sync.OnceFunc(func() { close(c.started) })
	c.metrics = metrics.New(c.monitor)
	if options.Metrics != nil {
		if err := options.Metrics.Register(c.metrics); err != nil {
			return nil, fmt.Errorf("registering the metrics: %w", err)
		}
		options.Log.Logger.AddHook(c.metrics.LogHook())
	}
	c.rest = sharedConfig(options, c.metrics)
	if c.unfenced, err = newKubeClient(c.rest); err != nil {
		return nil, err
	}
	c.events = events.NewRecorder(events.Options{
		Client: c.unfenced.CoreV1(), Yield: c.yield, OnDropped: c.metrics.EventDropped, Log: options.Log,
	})
	c.backups = c.newBackups(informers.KindConfig, informers.KindWorkflowDefaults, informers.KindArtifactRepositories, informers.KindExecutorPlugin)
	c.configs = config.NewStore(config.Options{OnApply: c.applyConfig, OnReport: c.reportConfig, Backup: c.backups[informers.KindConfig], Log: options.Log})
	return c, nil
}

func (c *Controller) newBackups(kinds ...informers.Kind) map[informers.Kind]*lastgood.Copies {
	backups := map[informers.Kind]*lastgood.Copies{}
	for _, kind := range kinds {
		backups[kind] = lastgood.New(lastgood.Options{
			Client: c.unfenced.CoreV1().ConfigMaps(c.options.Namespace), Kind: kind, OnFailure: c.events.BackupFailed, Log: c.options.Log,
		})
	}
	return backups
}

// Run works until ctx ends, and then returns nil once all its goroutines have. It may be called once.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	router := informers.NewRouter(c.monitor)
	defer router.Close()
	key := informers.Key{Namespace: c.options.Namespace, Name: c.options.ConfigMap}
	running.Go(func() { c.configs.Run(ctx, c.unfenced.CoreV1(), router, key) })
	running.Go(func() { c.events.Run(ctx) })
	for _, backup := range c.backups {
		running.Go(func() { backup.Run(ctx) })
	}

	_, _ = c.configs.Wait(ctx) // It fails only when ctx has ended.
	for ctx.Err() == nil {
		if err := c.lead(ctx); err != nil {
			return err
		}
	}
	return nil
}

// lead campaigns, and then runs workflows while it holds the lease. It returns nil when ctx ends or the config changes the scope.
func (c *Controller) lead(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mu.Lock()
	scope := scopeOf(c.options, c.configs.Current())
	c.rescope = func(next *config.Config) {
		if !scope.equal(scopeOf(c.options, next)) {
			c.options.Log.Info("The config names another instance ID or namespace; opening new watches")
			cancel()
		}
	}
	c.mu.Unlock()

	lease, err := c.options.Lead(ctx, scope.instanceID)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer lease.Release()
	env := environment{options: c.options, scope: scope, lease: lease, configs: c.configs, events: c.events, metrics: c.metrics, monitor: c.monitor}
	if env.kube, env.argo, env.untyped, err = fencedClients(c.rest, lease); err != nil {
		return err
	}
	l := newLeader(env)
	l.watches.defaults.SetBackup(ctx, c.backups[informers.KindWorkflowDefaults])
	l.watches.sources.Repositories.SetBackup(ctx, c.backups[informers.KindArtifactRepositories])
	l.watches.sources.Plugins.SetBackup(ctx, c.backups[informers.KindExecutorPlugin])
	c.metrics.SetNamespaceDefaults(l.watches.defaults)
	defer c.metrics.SetNamespaceDefaults(nil)
	c.setLeader(l)
	defer c.setLeader(nil)
	return l.run(ctx, c.markStarted)
}

func (c *Controller) setLeader(l *leader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.Store(l)
	c.metrics.SetLeader(l != nil)
	if l != nil {
		l.applyConfig(c.configs.Current())
	}
}

func (c *Controller) applyConfig(next *config.Config) {
	c.metrics.Configure(next)
	c.events.SetBudget(next.Sluice.EventBudget.PerSecond, next.Sluice.EventBudget.Burst)
	c.mu.Lock()
	if l := c.current.Load(); l != nil {
		l.applyConfig(next)
	}
	if c.rescope != nil {
		c.rescope(next)
	}
	c.mu.Unlock()
	if c.options.OnConfig != nil {
		c.options.OnConfig(next)
	}
}

func (c *Controller) reportConfig(report config.Report) {
	c.metrics.ConfigReported(report)
	c.events.Config(report)
}

// yield lets passes go ahead of background requests.
func (c *Controller) yield(ctx context.Context, deadline time.Time) {
	if l := c.current.Load(); l != nil {
		l.queue.AwaitLull(ctx, deadline)
	}
}

// Started is closed once this replica leads and its workers run.
func (c *Controller) Started() <-chan struct{} { return c.started }

// Ready returns nil if this replica has a config and, should it lead, has a valid lease and runs workflows.
// Otherwise it says why not.
func (c *Controller) Ready() error {
	if err := c.configs.Ready(); err != nil {
		return err
	}
	if l := c.current.Load(); l != nil {
		return l.ready()
	}
	if !c.options.elected {
		return errStarting
	}
	return nil
}

// Healthy returns an error if there is work and no pass has ended for [Options.StallAge].
func (c *Controller) Healthy() error {
	if l := c.current.Load(); l != nil && l.working.Load() {
		if stalled := l.queue.StalledFor(); stalled > c.options.StallAge {
			return fmt.Errorf("workflows are waiting, and no pass has ended for %s", stalled.Round(time.Second))
		}
	}
	return nil
}
