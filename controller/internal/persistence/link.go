// Package persistence uses the database of the config's section of that name. It archives finished workflows, holds
// the nodes of large ones, and deletes from both tables what is no longer needed.
package persistence

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/dbconfig"
)

// pingInterval is how soon a database that has fallen silent is noticed.
const pingInterval = 5 * time.Second

// errAway hides the cause, which may name hosts and accounts, from the workflow's owner.
var (
	errAway         = errors.New("the database cannot be used now; the controller's log says why")
	errUnconfigured = errors.New("the controller's config names no database under persistence")
)

// LinkOptions say what a Link works with.
type LinkOptions struct {
	Secrets    database.Secrets
	Config     func() *config.Config
	InstanceID string
	// Namespaces is empty for all.
	Namespaces []string
	// AlwaysOffload offloads the nodes of every workflow, and not only of those that do not fit.
	AlwaysOffload bool
	// Wake asks for a pass over a workflow that met an outage.
	Wake func(cache.ObjectName)
	// OnHealth is given nil when the database has become usable, and the cause of each failure to reach it.
	OnHealth func(error)
}

// Link is the connection to the database. While that is away, each call fails at once, so that no worker waits.
// It implements [store.Offload].
type Link struct {
	options LinkOptions
	// doubt asks for a ping ahead of time.
	doubt chan struct{}

	mu sync.Mutex
	// current is nil during an outage, and back is closed when that ends.
	current *uptime
	back    chan struct{}
	refused sets.Set[cache.ObjectName]
}

// uptime is a stretch of time in which the database answers.
type uptime struct {
	tables *database.Persistence
	ctx    context.Context
}

// NewLink returns a link that is down until it is run.
func NewLink(options LinkOptions) *Link {
	return &Link{options: options, doubt: make(chan struct{}, 1), back: make(chan struct{}), refused: sets.New[cache.ObjectName]()}
}

// Run keeps the link up with one version of the settings, which may be nil, until ctx ends.
func (l *Link) Run(ctx context.Context, settings *dbconfig.Persistence) {
	if settings == nil || settings.Server() == nil {
		return
	}
	db, err := database.Open(settings.Connection, l.options.Secrets)
	if err != nil {
		l.options.OnHealth(err)
		return
	}
	defer db.Close()
	tables := database.NewPersistence(db, settings, l.options.InstanceID, l.options.Namespaces)
	backoff := database.Backoff(settings.Reconnection)
	for {
		if err = ping(ctx, tables, settings); err == nil && !settings.SkipMigration {
			err = tables.Migrate(ctx)
		}
		if err == nil {
			err, backoff = l.stayUp(ctx, tables, settings), database.Backoff(settings.Reconnection)
		}
		if ctx.Err() != nil {
			return
		}
		l.options.OnHealth(err)
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

func ping(ctx context.Context, tables *database.Persistence, settings *dbconfig.Persistence) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(settings.TimeoutSeconds)*time.Second)
	defer cancel()
	return tables.Ping(ctx)
}

// stayUp returns why the link went down.
func (l *Link) stayUp(ctx context.Context, tables *database.Persistence, settings *dbconfig.Persistence) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.options.OnHealth(nil)
	l.set(&uptime{tables, ctx})
	defer l.set(nil)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.doubt:
		case <-time.After(pingInterval):
		}
		// A pool whose connections are all at work keeps the ping waiting too.
		if err := ping(ctx, tables, settings); err != nil && (!errors.Is(err, context.DeadlineExceeded) || !tables.Saturated()) {
			return err
		}
	}
}

func (l *Link) set(next *uptime) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current = next; next == nil {
		l.back = make(chan struct{})
		return
	}
	close(l.back)
	for key := range l.refused {
		l.options.Wake(key)
	}
	clear(l.refused)
}

// await returns when the link is up, or ctx has ended.
func (l *Link) await(ctx context.Context) {
	l.mu.Lock()
	back := l.back
	l.mu.Unlock()
	select {
	case <-back:
	case <-ctx.Done():
	}
}

// use makes requests that end when the link goes down. The workflow, if there is one, is woken when it is back.
func (l *Link) use(ctx context.Context, workflow *store.Record, do func(context.Context, *database.Persistence) error) error {
	l.mu.Lock()
	up := l.current
	if up == nil && workflow != nil {
		l.refused.Insert(workflow.Key())
	}
	l.mu.Unlock()
	if up == nil {
		if settings := l.options.Config().Databases.Persistence; settings == nil || settings.Server() == nil {
			return errUnconfigured
		}
		return errAway
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up.ctx, cancel)()
	err := do(ctx, up.tables)
	if err != nil {
		signal(l.doubt)
	}
	return err
}

// Above implements [store.Offload].
func (l *Link) Above(maxBytes int) (int, bool) {
	if l.options.AlwaysOffload {
		maxBytes = 0
	}
	return maxBytes, l.options.Config().Offloads()
}

// SaveNodes implements [store.Offload].
func (l *Link) SaveNodes(ctx context.Context, workflow *store.Record, version, nodes string) error {
	return l.use(ctx, workflow, func(ctx context.Context, tables *database.Persistence) error {
		return tables.SaveNodes(ctx, database.NodesVersion{Namespace: workflow.Namespace, UID: workflow.UID, Version: version}, nodes)
	})
}

// LoadNodes implements [store.Offload]. It works with nodeStatusOffLoad turned off too, so that a workflow can leave
// the database.
func (l *Link) LoadNodes(ctx context.Context, workflow *store.Record, version string) (nodes []byte, err error) {
	err = l.use(ctx, workflow, func(ctx context.Context, tables *database.Persistence) (err error) {
		nodes, err = tables.LoadNodes(ctx, database.NodesVersion{UID: workflow.UID, Version: version})
		return err
	})
	return nodes, err
}

func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}
