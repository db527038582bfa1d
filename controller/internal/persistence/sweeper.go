package persistence

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/throttle"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/dbconfig"
)

// sweepTimeout bounds one sweep. The next goes on where it stopped.
const sweepTimeout = 10 * time.Minute

// Sweeper deletes the archived workflows that have expired, and the nodes that no workflow names any more.
// All its fields are required.
type Sweeper struct {
	Link      *Link
	Workflows *store.Store
	// Client is the REST client of the API group.
	Client rest.Interface
	// NodesTTL is how long a version of the nodes stays after it was saved, for the readers that are still to ask for it.
	NodesTTL time.Duration
	Log      *logrus.Entry
}

// Run sweeps with one version of the settings, which may be nil, until ctx ends.
func (s *Sweeper) Run(ctx context.Context, settings *dbconfig.Persistence) {
	if settings == nil || settings.Server() == nil {
		return
	}
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	if ttl := time.Duration(settings.ArchiveTTL); settings.Archive && ttl > 0 {
		sweeping.Go(func() {
			s.repeat(ctx, "expired workflows", min(ttl, time.Hour), func(ctx context.Context, tables *database.Persistence) error {
				deleted, err := tables.ExpireArchive(ctx, time.Now().Add(-ttl))
				if deleted > 0 {
					s.Log.WithField("workflows", deleted).Info("Deleted expired workflows from the archive")
				}
				return err
			})
		})
	}
	if settings.NodeStatusOffload {
		s.repeat(ctx, "old nodes", min(s.NodesTTL, time.Minute), s.sweepNodes)
	}
}

func (s *Sweeper) repeat(ctx context.Context, what string, period time.Duration, sweep func(context.Context, *database.Persistence) error) {
	for ctx.Err() == nil {
		s.Link.await(ctx)
		timed, cancel := context.WithTimeout(throttle.WithRank(ctx, throttle.Background), sweepTimeout)
		if err := s.Link.use(timed, nil, sweep); err != nil && ctx.Err() == nil {
			s.Log.WithError(err).Warnf("Cannot delete %s from the database", what)
		}
		cancel()
		select {
		case <-ctx.Done():
		case <-time.After(max(period, time.Second)):
		}
	}
}

// sweepNodes takes the caches only as a hint. The API server confirms each deletion, since a row that is needed may be
// all there is of a run.
func (s *Sweeper) sweepNodes(ctx context.Context, tables *database.Persistence) error {
	rows, err := tables.OldNodes(ctx, s.NodesTTL)
	if err != nil || len(rows) == 0 {
		return err
	}
	cached := map[types.UID]*store.Record{}
	for record := range s.Workflows.All() {
		cached[record.UID] = record
	}
	live := liveWorkflows{client: s.Client, names: map[string]map[types.UID]string{}, versions: map[types.UID]string{}}
	for _, row := range rows {
		record := cached[row.UID]
		if record != nil && record.Offloaded == row.Version {
			continue
		}
		needed, failure := live.need(ctx, row, record)
		if failure == nil && !needed {
			failure = tables.DeleteNodes(ctx, row, s.NodesTTL)
		}
		if errors.Is(failure, context.Canceled) || errors.Is(failure, context.DeadlineExceeded) {
			return failure
		} else if err == nil {
			err = failure
		}
	}
	return err
}

// liveWorkflows reads each workflow, and lists each namespace, once in a sweep.
type liveWorkflows struct {
	client   rest.Interface
	names    map[string]map[types.UID]string
	versions map[types.UID]string
}

// need reports whether a row may still be read. The record is nil for a workflow that is not in the caches. That is
// either gone, or another instance's, whose rows are its own to delete.
func (l liveWorkflows) need(ctx context.Context, row database.NodesVersion, record *store.Record) (bool, error) {
	if record == nil {
		names, err := l.list(ctx, row.Namespace)
		return names[row.UID] != "", err
	}
	if _, known := l.versions[row.UID]; !known {
		live, err := store.ReadRecord(ctx, l.client, v1alpha1.ResourceWorkflows, cache.MetaObjectToName(record))
		if err != nil {
			return true, err
		}
		if l.versions[row.UID] = ""; live != nil && live.UID == row.UID {
			l.versions[row.UID] = live.Offloaded
		}
	}
	return l.versions[row.UID] == row.Version, nil
}

func (l liveWorkflows) list(ctx context.Context, namespace string) (map[types.UID]string, error) {
	if names := l.names[namespace]; names != nil {
		return names, nil
	}
	names := map[types.UID]string{}
	for next, more := "", true; more; more = next != "" {
		text, err := l.client.Get().Namespace(namespace).Resource(v1alpha1.ResourceWorkflows).Param("limit", "500").Param("continue", next).
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
		var page metav1.PartialObjectMetadataList
		if err == nil {
			err = json.Unmarshal(text, &page)
		}
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			names[item.UID] = item.Name
		}
		next = page.Continue
	}
	l.names[namespace] = names
	return names, nil
}
