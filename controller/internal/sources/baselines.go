package sources

import (
	"context"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
)

// These bound the memory that estimates take. A larger run gives an estimate only for the workflow as a whole.
const (
	maxBaselines     = 2000
	maxBaselineBytes = 32 << 10
)

// Baselines remembers the newest successful run of each template and schedule, for estimatedDuration. It keeps one
// even after that workflow is deleted.
type Baselines struct {
	client  *v1alpha1.Client
	enabled bool

	mu       sync.Mutex
	byOrigin *lru.Cache
}

type baseline struct {
	created time.Time
	// load returns the durations. For a run that another leader finished, its first call reads the workflow.
	load func(context.Context) pass.Baseline
}

// NewBaselines returns baselines that know of no run. Unless enabled, they never will.
func NewBaselines(client *v1alpha1.Client, enabled bool) *Baselines {
	return &Baselines{client: client, enabled: enabled, byOrigin: lru.New(maxBaselines)}
}

// Remember takes a workflow that this controller has just completed.
func (b *Baselines) Remember(wf *v1alpha1.Workflow) {
	if origin := store.OriginOf(wf); origin != "" && wf.Status.Phase == v1alpha1.WorkflowSucceeded {
		durations := durationsOf(wf)
		b.offer(wf, origin, true, func(context.Context) pass.Baseline { return durations })
	}
}

// Observe takes a change among the finished workflows.
func (b *Baselines) Observe(change informers.Change[*store.Record]) {
	record := change.Object
	if change.Deleted || record.Origin == "" || record.Phase != v1alpha1.WorkflowSucceeded {
		return
	}
	var once sync.Once
	var durations pass.Baseline
	b.offer(record, record.Origin, false, func(ctx context.Context) pass.Baseline {
		once.Do(func() {
			// An estimate is not worth a retry. Nodes that are compressed are too many to keep anyway.
			if wf, err := b.client.Workflows(record.Namespace).Get(ctx, record.Name, metav1.GetOptions{}); err == nil {
				durations = durationsOf(wf)
			}
		})
		return durations
	})
}

func (b *Baselines) offer(run metav1.Object, origin string, loaded bool, load func(context.Context) pass.Baseline) {
	if !b.enabled {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key, created := cache.NewObjectName(run.GetNamespace(), origin), run.GetCreationTimestamp().Time
	if value, found := b.byOrigin.Get(key); found {
		if known := value.(baseline); known.created.After(created) || !loaded && known.created.Equal(created) {
			return
		}
	}
	b.byOrigin.Add(key, baseline{created, load})
}

func (b *Baselines) of(ctx context.Context, record *store.Record) pass.Baseline {
	if record.Origin == "" {
		return pass.Baseline{}
	}
	value, found := b.byOrigin.Get(cache.NewObjectName(record.Namespace, record.Origin))
	if !found {
		return pass.Baseline{}
	}
	return value.(baseline).load(ctx)
}

func durationsOf(wf *v1alpha1.Workflow) pass.Baseline {
	// Zero would mean that there is no estimate.
	seconds := func(start, end metav1.Time) int { return int(max(end.Unix()-start.Unix(), 1)) }
	durations, size := pass.Baseline{Workflow: seconds(wf.Status.StartedAt, wf.Status.FinishedAt), Nodes: map[string]int{}}, 0
	for _, node := range wf.Status.Nodes {
		if node == nil || node.StartedAt.IsZero() || node.Type == v1alpha1.NodeTypeSkipped {
			continue
		}
		if size += len(node.Name); size > maxBaselineBytes {
			return pass.Baseline{Workflow: durations.Workflow}
		}
		durations.Nodes[strings.TrimPrefix(node.Name, wf.Name)] = seconds(node.StartedAt, node.FinishedAt)
	}
	return durations
}
