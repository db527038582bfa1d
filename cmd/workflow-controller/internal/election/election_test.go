package election_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"sluice.dev/sluice/cmd/workflow-controller/internal/election"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

const leaseName = "workflow-controller"

var (
	// patient never renews or expires within a test, so only a release can pass the lease on.
	patient = election.Timing{LeaseDuration: 3 * time.Hour, RenewDeadline: 2 * time.Hour, RetryPeriod: time.Hour}
	hasty   = election.Timing{LeaseDuration: 2 * time.Second, RenewDeadline: time.Second, RetryPeriod: 50 * time.Millisecond}
	// eager renews often and never lapses.
	eager = election.Timing{LeaseDuration: 3 * time.Hour, RenewDeadline: 2 * time.Hour, RetryPeriod: 20 * time.Millisecond}
)

// process is a candidate whose link to the API server a test can spoil.
type process struct {
	election.Candidate
	next http.RoundTripper

	cutOff, hangs, losesReplies, cannotWatch atomic.Bool
	// requests gets the method of each request that ends while a test is listening.
	requests chan string
}

func newProcess(t testing.TB, namespace, identity string, timing election.Timing) *process {
	p := &process{requests: make(chan string)}
	config := clustertest.Shared(t).Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		p.next = next
		return p
	})
	logger, _ := logtest.NewNullLogger()
	p.Candidate = election.Candidate{
		Timing: timing, Client: coordinationclient.NewForConfigOrDie(config),
		Namespace: namespace, Identity: identity, Log: logrus.NewEntry(logger),
	}
	return p
}

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	defer func() {
		select {
		case p.requests <- request.Method:
		default:
		}
	}()
	if p.hangs.Load() {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	if p.cutOff.Load() || p.cannotWatch.Load() && request.URL.Query().Has("fieldSelector") {
		return nil, errors.New("cut off")
	}
	response, err := p.next.RoundTrip(request)
	if err == nil && request.Method == http.MethodPut && p.losesReplies.CompareAndSwap(true, false) {
		return nil, errors.Join(errors.New("reply lost"), response.Body.Close())
	}
	return response, err
}

// afterRequests returns once done holds, asking it after each of the process's requests.
func (p *process) afterRequests(t *testing.T, done func() bool) {
	t.Helper()
	for ctx := within(t); !done(); {
		select {
		case <-p.requests:
		case <-ctx.Done():
			t.Fatal("the process never got there")
		}
	}
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (p *process) lead(t testing.TB) *election.Lease {
	t.Helper()
	lease, err := p.Campaign(within(t), leaseName)
	require.NoError(t, err)
	t.Cleanup(lease.Release)
	return lease
}

// onStandby calls do once the candidate has seen another leader.
type onStandby func()

func (onStandby) Levels() []logrus.Level { return logrus.AllLevels }

func (do onStandby) Fire(entry *logrus.Entry) error {
	if entry.Message == "Standing by" {
		do()
	}
	return nil
}

func awaitLost(t *testing.T, lease *election.Lease) {
	t.Helper()
	select {
	case <-lease.Lost():
		assert.False(t, lease.Valid())
	case <-within(t).Done():
		t.Fatal("the leader never learnt that it had lost")
	}
}

func TestReleaseHandsOver(t *testing.T) {
	t.Parallel()
	for name, cannotWatch := range map[string]bool{"by watch": false, "by reading": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := clustertest.Namespace(t)
			first := newProcess(t, namespace, "a", patient).lead(t)
			standby := newProcess(t, namespace, "b", patient)
			standby.cannotWatch.Store(cannotWatch)
			standby.Log.Logger.AddHook(onStandby(first.Release))

			second := standby.lead(t)
			assert.False(t, first.Valid())
			assert.True(t, second.Valid())
			stored, err := standby.Client.Leases(namespace).Get(t.Context(), leaseName, metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, "b", *stored.Spec.HolderIdentity)
			assert.EqualValues(t, 1, *stored.Spec.LeaseTransitions)
		})
	}
}

func TestSilentLeaderIsFencedBeforeTheNextLeads(t *testing.T) {
	t.Parallel()
	namespace := clustertest.Namespace(t)
	silent := newProcess(t, namespace, "a", hasty)
	first := silent.lead(t)
	silent.cutOff.Store(true)

	second := newProcess(t, namespace, "b", patient).lead(t)
	assert.False(t, first.Valid())
	silent.cutOff.Store(false)
	awaitLost(t, first)
	first.Release()
	assert.True(t, second.Valid())
	stored, err := silent.Client.Leases(namespace).Get(t.Context(), leaseName, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "b", *stored.Spec.HolderIdentity, "a deposed leader must not release its successor's lease")
}

func TestLeaderWhoseRenewalsHangGivesUp(t *testing.T) {
	t.Parallel()
	p := newProcess(t, clustertest.Namespace(t), "a", hasty)
	lease := p.lead(t)
	p.hangs.Store(true)
	awaitLost(t, lease)
	p.hangs.Store(false)
}

func TestLeaderGoesOnAfterAnOutageShorterThanItsLease(t *testing.T) {
	t.Parallel()
	long := hasty
	long.LeaseDuration = time.Hour
	p := newProcess(t, clustertest.Namespace(t), "a", long)
	lease := p.lead(t)
	p.cutOff.Store(true)
	p.afterRequests(t, func() bool { return !lease.Valid() })
	p.cutOff.Store(false)
	p.afterRequests(t, lease.Valid)
}

func TestLeaderSurvivesALostReplyAndADeletedLease(t *testing.T) {
	t.Parallel()
	namespace := clustertest.Namespace(t)
	leases := clustertest.Shared(t).Kube.CoordinationV1().Leases(namespace)
	p := newProcess(t, namespace, "a", eager)
	lease := p.lead(t)
	p.losesReplies.Store(true)
	p.afterRequests(t, func() bool { return !p.losesReplies.Load() })
	require.NoError(t, leases.Delete(t.Context(), leaseName, metav1.DeleteOptions{}))
	clustertest.WaitFor(t, "the lease to be back", leases, leaseName, func(l *coordinationv1.Lease) bool {
		return *l.Spec.HolderIdentity == "a"
	})
	assert.True(t, lease.Valid())
}

func TestTwinWithTheSameIdentityDeposesTheFirst(t *testing.T) {
	t.Parallel()
	namespace := clustertest.Namespace(t)
	first := newProcess(t, namespace, "a", eager).lead(t)
	newProcess(t, namespace, "a", patient).lead(t)
	awaitLost(t, first)
}

// Argo elects with client-go.
func TestClientGoElectorAndSluiceTakeTurns(t *testing.T) {
	t.Parallel()
	namespace := clustertest.Namespace(t)
	sluice := newProcess(t, namespace, "sluice", patient)
	first := sluice.lead(t)

	ctx, stopArgo := context.WithCancel(within(t))
	leading, stopped := make(chan bool, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: election.LeaseName("")},
				Client:     clustertest.Shared(t).Kube.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: "argo"},
			},
			LeaseDuration: hasty.LeaseDuration, RenewDeadline: hasty.RenewDeadline, RetryPeriod: hasty.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnNewLeader: func(identity string) {
					if identity == "sluice" {
						first.Release()
					}
				},
				OnStartedLeading: func(context.Context) { leading <- first.Valid() },
				OnStoppedLeading: func() {},
			},
		})
	}()
	select {
	case overlapped := <-leading:
		assert.False(t, overlapped)
	case <-stopped:
		t.Fatal("client-go never led")
	}

	stopArgo()
	<-stopped
	waited := false
	sluice.Log.Logger.AddHook(onStandby(func() { waited = true }))
	sluice.lead(t)
	assert.True(t, waited, "Argo does not release its lease, so it must run out")
}

// BenchmarkHandOver times a standby from the leader's release to its own lead, at the controller's default timing.
func BenchmarkHandOver(b *testing.B) {
	timing := election.Timing{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 5 * time.Second}
	// Each calls sawLeader once it has seen the leader, and returns when it leads.
	standbys := map[string]func(b *testing.B, p *process, sawLeader func()){
		"sluice": func(b *testing.B, p *process, sawLeader func()) {
			p.Log.Logger.AddHook(onStandby(sawLeader))
			p.lead(b)
		},
		"client-go": func(b *testing.B, p *process, sawLeader func()) {
			ctx, stop := context.WithCancel(within(b))
			defer stop()
			leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
				Lock: &resourcelock.LeaseLock{
					LeaseMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: leaseName},
					Client:    p.Client, LockConfig: resourcelock.ResourceLockConfig{Identity: p.Identity},
				},
				LeaseDuration: timing.LeaseDuration, RenewDeadline: timing.RenewDeadline, RetryPeriod: timing.RetryPeriod,
				Callbacks: leaderelection.LeaderCallbacks{
					OnNewLeader:      func(string) { sawLeader() },
					OnStartedLeading: func(context.Context) { stop() },
					OnStoppedLeading: func() {},
				},
			})
		},
	}
	for name, standBy := range standbys {
		b.Run(name, func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				namespace := clustertest.Namespace(b)
				leader, released := newProcess(b, namespace, "a", timing).lead(b), make(chan time.Time, 1)
				standBy(b, newProcess(b, namespace, "b", timing), sync.OnceFunc(func() {
					leader.Release()
					released <- time.Now()
				}))
				total += time.Since(<-released)
			}
			b.ReportMetric(float64(total)/float64(b.N), "ns/op")
		})
	}
}
