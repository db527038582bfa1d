package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/broker"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/overlap"
	"sluice.dev/sluice/controller/internal/persistence"
	"sluice.dev/sluice/controller/internal/report"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/dbconfig"
	"sluice.dev/sluice/internal/lock"
)

// databases are the parts of a leader that use a database, or warn that one is needed. Each is started afresh when its
// part of the config changes.
type databases struct {
	environment

	link     *persistence.Link
	archiver *persistence.Archiver
	sweeper  *persistence.Sweeper
	broker   *broker.Broker
	locks    *locks.Keeper

	persistenceHealth, synchronizationHealth health
	// edited has a channel for each call of follow.
	edited [3]chan struct{}
}

// newDatabases makes the link, which the store needs. The other parts need the store, and are added by connect.
func newDatabases(env environment, wake func(cache.ObjectName)) *databases {
	d := &databases{
		environment: env, persistenceHealth: health{environment: env, section: "persistence"},
		synchronizationHealth: health{environment: env, section: "synchronization"},
	}
	for i := range d.edited {
		d.edited[i] = make(chan struct{}, 1)
	}
	d.link = persistence.NewLink(persistence.LinkOptions{
		Secrets: env.kube.CoreV1().Secrets(env.options.Namespace), Config: env.configs.Current, InstanceID: env.scope.instanceID,
		Namespaces: env.scope.namespaces, AlwaysOffload: env.options.AlwaysOffload, Wake: wake, OnHealth: d.persistenceHealth.report,
	})
	return d
}

func (d *databases) connect(workflows *store.Store, keeper *locks.Keeper, open *namespaces, reporter *report.Reporter) {
	client, log := d.argo.RESTClient(), d.options.Log
	d.locks = keeper
	d.archiver = persistence.NewArchiver(persistence.ArchiverOptions{
		Link: d.link, Workflows: workflows, Client: client, Config: d.configs.Current, Workers: d.options.ArchiveWorkers,
		QueueMetrics: d.metrics.Queues(), Warn: reporter.Warn, Log: log,
	})
	d.sweeper = &persistence.Sweeper{Link: d.link, Workflows: workflows, Client: client, NodesTTL: d.options.OffloadTTL, Log: log}
	d.broker = broker.New(broker.Options{
		Ledger: keeper, Secrets: d.kube.CoreV1().Secrets(d.options.Namespace), Restored: open.restored,
		Installation: d.installation, Leads: d.lease.Valid, OnHealth: d.synchronizationHealth.report, Log: log,
	})
}

func (d *databases) wakeBroker() { d.broker.Wake() }

func (d *databases) reconfigure(next *config.Config) {
	for _, edited := range d.edited {
		signal(edited)
	}
	if next.HasChanged("persistence") {
		d.archiver.Reconfigure()
	}
}

// start must follow the opening of the ledger.
func (d *databases) start(ctx context.Context, goroutines *sync.WaitGroup) {
	goroutines.Go(func() { d.archiver.Run(ctx) })
	goroutines.Go(func() {
		follow(ctx, d.edited[0], func() *dbconfig.Persistence { return d.configs.Current().Databases.Persistence }, d.runPersistence)
	})
	goroutines.Go(func() {
		follow(ctx, d.edited[1], func() *dbconfig.Synchronization { return d.configs.Current().Databases.Synchronization }, d.runBroker)
	})
	goroutines.Go(func() {
		follow(ctx, d.edited[2], func() time.Duration { return d.configs.Current().Sluice.OverlapScanInterval.Duration }, d.scanOverlaps)
	})
}

// follow runs a part with the current settings, and again whenever they have changed, until ctx ends.
func follow[T any](ctx context.Context, edited <-chan struct{}, current func() T, run func(context.Context, T)) {
	for ctx.Err() == nil {
		settings := current()
		runCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { run(runCtx, settings) })
		for ctx.Err() == nil && reflect.DeepEqual(settings, current()) {
			select {
			case <-edited:
			case <-ctx.Done():
			}
		}
		stop()
		running.Wait()
	}
}

func (d *databases) runPersistence(ctx context.Context, settings *dbconfig.Persistence) {
	defer d.persistenceHealth.forget()
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() { d.sweeper.Run(ctx, settings) })
	d.link.Run(ctx, settings)
	<-ctx.Done()
}

func (d *databases) runBroker(ctx context.Context, settings *dbconfig.Synchronization) {
	defer d.synchronizationHealth.forget()
	d.broker.Run(ctx, settings)
	<-ctx.Done()
}

// installation tells this controller from one with the same settings in another cluster or namespace, by the account
// that it runs as. Any account may ask for that.
func (d *databases) installation(ctx context.Context) (string, error) {
	text, err := d.kube.CoreV1().RESTClient().Post().AbsPath("/apis", authenticationv1.SchemeGroupVersion.String(), "selfsubjectreviews").
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body([]byte("{}")).DoRaw(ctx)
	var review authenticationv1.SelfSubjectReview
	if err == nil {
		err = json.Unmarshal(text, &review)
	}
	user := review.Status.UserInfo
	return fmt.Sprintf("%q %q %q", user.UID, user.Username, d.scope.instanceID), err
}

func (d *databases) scanOverlaps(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			d.reportOverlaps(ctx)
		}
	}
}

func (d *databases) reportOverlaps(ctx context.Context) {
	unshared := sets.New[lock.Name]()
	for _, usage := range d.locks.Usage() {
		unshared.Insert(usage.Lock)
	}
	for _, shared := range d.locks.Sharing().Locks {
		unshared.Delete(shared.Name)
	}
	if len(unshared) == 0 {
		return
	}
	found, err := overlap.Find(ctx, d.argo.RESTClient(), d.scope.watched(), d.scope.instanceID, unshared)
	if err != nil && ctx.Err() == nil {
		d.options.Log.WithError(err).Warn("Cannot look for other instances that use the same locks")
	}
	for _, o := range found {
		object, remedy := d.configMapReference(d.options.Namespace, d.options.ConfigMap), "Give the mutex database: true"
		if source, _, ok := o.Lock.Source(); ok {
			object, remedy = d.configMapReference(source.Namespace, source.Name), "Annotate the ConfigMap with "+lock.AnnotationShared+`: "true"`
		}
		d.options.Log.WithFields(logrus.Fields{"lock": o.Lock, "instances": o.Instances}).Warn("Another instance hands out the same lock")
		d.events.Record(events.Event{Object: object, Warning: true, Reason: "LimitNotShared", Message: fmt.Sprintf(
			"Instances %q each hand out the whole of %s. %s, and give them one database", append(o.Instances, d.scope.instanceID), o.Lock, remedy)})
	}
}

func (environment) configMapReference(namespace, name string) corev1.ObjectReference {
	return events.ConfigMapReference(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

// health reports whether the database of one section of the config is usable. One goroutine calls it at a time.
type health struct {
	environment

	section string
	// warned is when the present outage was last logged. It is zero if there is none.
	warned time.Time
}

func (h *health) report(cause error) {
	log := h.options.Log.WithField("section", h.section)
	h.metrics.DatabaseUp(h.section, cause == nil)
	switch {
	case cause == nil:
		h.warned = time.Time{}
		log.Info("Using the database")
	case time.Since(h.warned) > time.Minute:
		h.warned = time.Now()
		log.WithError(cause).Warn("Cannot use the database; trying again")
		h.events.Record(events.Event{
			Object: h.configMapReference(h.options.Namespace, h.options.ConfigMap), Warning: true, Reason: "DatabaseUnavailable",
			Message: fmt.Sprintf("The database under %s cannot be used: %v", h.section, cause),
		})
	}
}

func (h *health) forget() {
	h.warned = time.Time{}
	h.metrics.ForgetDatabase(h.section)
}
