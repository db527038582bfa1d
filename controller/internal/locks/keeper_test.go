package locks_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

var (
	db           = lock.SemaphoreName("ci", "limits", "db")
	wantsDB      = lock.Demand{Requests: []lock.Request{{Claims: []lock.Claim{{Lock: db, Weight: 1}}}}}
	limitsKey    = informers.Key{Namespace: "ci", Name: "limits"}
	errForbidden = apierrors.NewForbidden(corev1.Resource("configmaps"), "state", errors.New("no"))
)

// cluster is one ConfigMap of limits and a store, which outlast the keepers that use them.
type cluster struct {
	t        *testing.T
	keeper   *locks.Keeper
	stop     func()
	logs     *logtest.Hook
	labelled bool
	version  int

	mu       sync.Mutex
	limits   informers.State
	saved    []byte
	storeErr error
	saves    int
	woken    []string
	warnings []string
}

// inCluster runs a test on a fake clock.
func inCluster(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, stop: func() {}, saved: []byte("{}"), limits: informers.State{Presence: informers.Absent}}
		c.restart()
		defer func() { c.stop() }()
		test(t, c)
	})
}

// with changes or reads the cluster once the keeper has come to rest.
func (c *cluster) with(use func()) {
	synctest.Wait()
	c.locked(use)
}

func (c *cluster) locked(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use()
}

func (c *cluster) Follow(informers.Key) func() { return func() {} }

func (c *cluster) Followed(informers.Key) (state informers.State) {
	c.locked(func() { state = c.limits })
	return state
}

func (c *cluster) Load(context.Context) (saved lock.Saved, err error) {
	c.locked(func() { err = json.Unmarshal(c.saved, &saved) })
	return saved, err
}

func (c *cluster) Save(_ context.Context, saved lock.Saved) (err error) {
	c.locked(func() {
		if err = c.storeErr; err == nil {
			c.saved, err = json.Marshal(saved)
			c.saves++
		}
	})
	return err
}

func (c *cluster) restart() {
	c.with(func() { c.warnings, c.woken = nil, nil })
	c.stop()
	var logger *logrus.Logger
	logger, c.logs = logtest.NewNullLogger()
	c.keeper = locks.NewKeeper(locks.Options{
		ConfigMaps: c, Store: c, Log: logrus.NewEntry(logger),
		Wake:      func(key cache.ObjectName) { c.locked(func() { c.woken = append(c.woken, key.Name) }) },
		OnResized: func(semaphore.Resize, *corev1.ConfigMap) {}, OnGranted: func(lock.Request) {},
		OnUnreadable: func(name lock.Name, _ *corev1.ConfigMap, cause string) {
			c.locked(func() { c.warnings = append(c.warnings, name.Short()+": "+cause) })
		},
	})
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	c.stop = func() { cancel(); running.Wait() }
	c.keeper.Load(ctx)
	running.Go(func() { c.keeper.Run(ctx) })
	c.publish()
	c.keeper.Change((*semaphore.Ledger).Open)
}

func (c *cluster) publish() {
	event := informers.Event{Kind: informers.KindFollowed, Key: limitsKey, State: c.Followed(limitsKey)}
	c.keeper.ObserveLimit(event)
	if c.labelled {
		event.Kind = informers.KindSemaphore
		c.keeper.ObserveLimit(event)
	}
}

func (c *cluster) setState(state informers.State) {
	c.with(func() { c.limits = state })
	c.publish()
}

// setLimit also takes annotations, as pairs.
func (c *cluster) setLimit(value string, annotations ...string) {
	c.version++
	meta := metav1.ObjectMeta{Namespace: "ci", Name: "limits", UID: "1", ResourceVersion: strconv.Itoa(c.version)}
	for i := 0; i < len(annotations); i += 2 {
		metav1.SetMetaDataAnnotation(&meta, annotations[i], annotations[i+1])
	}
	data := map[string]string{"db": value}
	if c.labelled {
		metav1.SetMetaDataLabel(&meta, v1alpha1.LabelConfigMapType, v1alpha1.ConfigMapTypeSemaphore)
	} else {
		data["url"] = "not a limit"
	}
	c.setState(informers.State{Presence: informers.Present, ConfigMap: &corev1.ConfigMap{ObjectMeta: meta, Data: data}})
}

// propose asks until the answer is stable. Workflows are ordered by their one-letter names.
func (c *cluster) propose(name string, demand lock.Demand) locks.Answer {
	for {
		answer := c.keeper.Propose(lock.Workflow{UID: name, Namespace: "ci", Name: name, Sequence: uint64(name[0])}, demand)
		if !answer.Changed {
			return answer
		}
	}
}

// ask runs a pass of each workflow, and returns those that hold the lock.
func (c *cluster) ask(names ...string) (holders []string) {
	for _, name := range names {
		if answer := c.propose(name, wantsDB); !answer.Undecided {
			c.keeper.Settle(types.UID(name), true)
			if len(answer.Held) > 0 {
				holders = append(holders, name)
			}
		}
	}
	return holders
}

func (c *cluster) forget(names ...string) {
	for _, name := range names {
		c.keeper.Forget(cache.NewObjectName("ci", name), types.UID(name))
	}
}

func (c *cluster) logged(message string) (entries []logrus.Fields) {
	synctest.Wait()
	for _, entry := range c.logs.AllEntries() {
		if entry.Message == message {
			entries = append(entries, entry.Data)
		}
	}
	return entries
}

func TestAMistypedLimitKeepsItsLastGoodValue(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		warning := `limits/db: "1O" is not a whole number from 0 to 1000000000; the last good value, 2, stays in force`
		c.setLimit("2")
		c.ask("a")
		c.setLimit("1O")
		for range 2 {
			assert.Equal(t, []string{"a", "b"}, c.ask("a", "b", "c"))
			c.with(func() { assert.Equal(t, []string{warning}, c.warnings) })
			assert.Len(t, c.logged("A limit cannot be read"), 1)
			usage := semaphore.Usage{Lock: db, Limit: 2, HasLimit: true, Held: 2, Holding: 2, Waiting: 1}
			assert.Equal(t, []locks.Usage{{Usage: usage, Unreadable: true}}, c.keeper.Usage())
			c.restart()
		}

		c.ask("a", "b", "c")
		time.Sleep(45 * time.Minute)
		c.with(func() {
			assert.Equal(t, []string{warning, warning}, c.warnings, "the warning is renewed before its Event expires")
		})
		c.setLimit("10")
		assert.Equal(t, []string{"c"}, c.ask("c"))
		assert.False(t, c.keeper.Usage()[0].Unreadable)
		assert.Equal(t, []logrus.Fields{{"configMap": "ci/limits", "key": "db", "from": "2", "to": "10"}}, c.logged("A limit changed"))
	})
}

func TestALabelledLimitIsKeptWhileNobodyUsesIt(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.labelled = true
		c.setLimit("3")
		c.setLimit("1", lock.AnnotationFairShare, "namespace")
		assert.Len(t, c.logged("A limit changed"), 2)
		c.setLimit("", lock.AnnotationFairShare, "namespaces")
		c.restart()
		assert.Len(t, c.keeper.Usage(), 2, "both mistakes show in the metrics")
		assert.Equal(t, []string{"a"}, c.ask("a", "b"))
	})
}

func TestALimitWithoutAnEarlierValueMakesWorkWait(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("1")
		c.ask("a")
		c.setState(informers.State{Presence: informers.Absent})
		c.forget("a")
		c.setLimit("many")
		assert.Empty(t, c.ask("b", "c"), "a deleted ConfigMap leaves no last good value")
		assert.Equal(t, lock.ReasonLimitUnreadable, c.keeper.Standings("b").Of("").Reason)
		c.with(func() {
			require.Len(t, c.warnings, 1)
			assert.Contains(t, c.warnings[0], "so new work waits")
		})
	})
}

func TestAForbiddenLimitMakesWorkWait(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("5")
		c.ask("a")
		c.setState(informers.State{Presence: informers.Unreadable, Cause: errors.New("forbidden")})
		c.publish()
		assert.Empty(t, c.ask("b"))
		c.with(func() { assert.Equal(t, []string{"limits/*: forbidden"}, c.warnings) })
		c.setLimit("5")
		assert.Equal(t, []string{"b"}, c.ask("b"))
		assert.Len(t, c.keeper.Usage(), 1)
	})
}

func TestWorkGoesOnWhenNothingCanBeSaved(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.with(func() { c.storeErr = errForbidden })
		c.setLimit("1")
		c.ask("a")
		c.setLimit("x")
		c.forget("a")
		assert.Equal(t, []string{"b"}, c.ask("b", "c"))
		assert.Len(t, c.logged("Last good limits and rates would not outlast a restart"), 1)

		c.with(func() { c.storeErr = nil })
		time.Sleep(time.Minute)
		c.restart()
		assert.Equal(t, []string{"b"}, c.ask("b", "c"), "it is saved once that is allowed")
	})
}

func TestHandOversSaveNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("1")
		c.ask("a")
		var before int
		c.with(func() { before = c.saves })
		for _, name := range []string{"a", "b", "c"} {
			require.NotEmpty(t, c.ask(name))
			c.forget(name)
		}
		c.with(func() { assert.Equal(t, before, c.saves) })
	})
}

func TestAWaiterThatLeavesComesBackToItsPosition(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("0")
		c.ask("a", "b", "c")
		c.propose("a", lock.Demand{})
		c.keeper.Settle("a", true)
		c.setLimit("1")
		assert.Equal(t, []string{"b"}, c.ask("b", "c", "a"))
		c.forget("b")
		assert.Equal(t, []string{"a"}, c.ask("c", "a"))
	})
}

func TestStandingsAreACopy(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("1")
		var demand lock.Demand
		for i := range 1000 {
			demand.Requests = append(demand.Requests, lock.Request{Node: strconv.Itoa(i), Claims: wantsDB.Requests[0].Claims})
		}
		c.propose("a", demand)
		before := c.keeper.Standings("a")
		assert.Less(t, testing.AllocsPerRun(1, func() { c.keeper.Standings("a") }), 20.0)
		c.setLimit("2")

		assert.True(t, before.Admitted)
		assert.Equal(t, lock.Standing{Granted: true}, before.Of("0"))
		busy := lock.Standing{Reason: lock.ReasonBusy, Busy: true, BlockedBy: db, Message: "Waiting for ci/ConfigMap/limits/db lock."}
		assert.Equal(t, busy, before.Of("1"))
		assert.True(t, c.keeper.Standings("a").Of("1").Granted)
		assert.Zero(t, before.Of("unknown"))
		assert.Zero(t, c.keeper.Standings("unknown"))
	})
}

func TestShrinkKeepsOnlyWhatIsStillInUse(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("1")
		c.ask("a", "b")
		key := cache.NewObjectName("ci", "a")
		c.keeper.Shrink(key, "a", func(lock.Request) bool { return true })
		c.with(func() { assert.Empty(t, c.woken) })
		c.keeper.Shrink(key, "a", func(lock.Request) bool { return false })
		c.with(func() { assert.Equal(t, []string{"b"}, c.woken) })
		assert.Equal(t, []types.UID{"a"}, c.keeper.Namesakes(key))
		c.forget("a")
		assert.Empty(t, c.keeper.Namesakes(key))
	})
}

func TestAPlanFromStandingsThatHaveChangedSinceIsMadeAgain(t *testing.T) {
	inCluster(t, func(t *testing.T, c *cluster) {
		c.setLimit("1")
		require.Equal(t, []string{"a"}, c.ask("a", "b"))
		require.False(t, c.keeper.Standings("b").Of("").Granted)
		c.forget("a")
		b := lock.Workflow{UID: "b", Namespace: "ci", Name: "b", Sequence: 'b'}
		assert.True(t, c.keeper.Propose(b, wantsDB).Changed, "or it would be stored as a waiter that holds the lock")
		require.True(t, c.keeper.Standings("b").Of("").Granted)
		assert.False(t, c.keeper.Propose(b, wantsDB).Changed)
	})
}
