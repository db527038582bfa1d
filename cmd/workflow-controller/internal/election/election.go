// Package election picks the one controller that may act, on the same Lease and by the same rules as Argo.
//
// It does not use client-go's elector, for two reasons. That one polls, where a standby here watches the lease: at
// the default timing, a hand-over took 8 s there and 21 ms here (BenchmarkHandOver, on two busy cores), and every
// rolling update stops all work for that long. And it does not say how old the last renewal is, which the
// controller checks before each write.
package election

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/controller/informers"
)

// quickRetry is the pause after a failed request, and between the reads of a standby that may not watch.
const quickRetry = 500 * time.Millisecond

// Timing holds the periods of an election. Each must be longer than the next.
type Timing struct {
	// LeaseDuration is how long a standby waits for a silent leader, and how long a leader tries to renew.
	LeaseDuration time.Duration
	// RenewDeadline is how long a leader acts after the start of its last good renewal.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals.
	RetryPeriod time.Duration
}

// Candidate is one process that wants to lead.
type Candidate struct {
	Timing

	// Client should share no rate limit with the controller's work.
	Client    coordinationclient.LeasesGetter
	Namespace string
	Identity  string
	Log       *logrus.Entry
	// OnAttempt, if set, is told after each attempt why the lease cannot be read or written, or nil if it can.
	OnAttempt func(error)
}

// LeaseName returns the name that Argo uses for an instance ID, which may be empty.
func LeaseName(instanceID string) string {
	if instanceID == "" {
		return "workflow-controller"
	}
	return "workflow-controller-" + instanceID
}

// Campaign returns once the named lease is held, or ctx has ended. The lease is renewed until it is released.
func (c Candidate) Campaign(ctx context.Context, name string) (*Lease, error) {
	c.Log = c.Log.WithFields(logrus.Fields{"lease": c.Namespace + "/" + name, "identity": c.Identity})
	standby := &campaign{Candidate: c, name: name, changed: make(chan struct{}, 1)}
	standby.watch = standby.newWatch()

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for first := true; ; first = false {
		standby.failure = nil
		lease, pause := standby.try(ctx)
		if c.OnAttempt != nil {
			c.OnAttempt(standby.failure)
		}
		if lease != nil {
			c.Log.Info("Leading")
			return lease, nil
		}
		if first {
			watching.Go(func() { standby.watch.Run(ctx) })
		}
		select {
		case <-standby.changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

type campaign struct {
	Candidate

	name    string
	watch   *informers.Informer[*coordinationv1.Lease]
	changed chan struct{}

	// version is the lease as last seen, and expires when its holder's time is up. Clocks on other machines are
	// never trusted, so that time runs from when this process saw the version.
	version string
	expires time.Time
	holder  string
	// failure is that of the latest attempt, and complained is when one was last logged.
	failure    error
	complained time.Time
}

func (c *campaign) newWatch() *informers.Informer[*coordinationv1.Lease] {
	return informers.New(informers.Options[*coordinationv1.Lease]{
		Resource:      "leases",
		API:           informers.Typed[*coordinationv1.LeaseList](c.Client.Leases),
		Namespaces:    []string{c.Namespace},
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, c.name).String(),
		Optional:      true, // Argo's role does not allow it.
		Monitor:       informers.NewMonitor(c.Log),
		OnChange: func(informers.Change[*coordinationv1.Lease]) {
			select {
			case c.changed <- struct{}{}:
			default:
			}
		},
	})
}

// try takes the lease if it is free, and otherwise says how long to wait.
func (c *campaign) try(ctx context.Context) (*Lease, time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, c.RenewDeadline)
	defer cancel()
	leases := c.Client.Leases(c.Namespace)
	current, err := leases.Get(ctx, c.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		// A leader whose lease was deleted still acts, so the time that it had left stands.
		current = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: c.name}}
	case err != nil:
		return nil, c.failed(ctx, "get", err)
	default:
		c.observe(current)
	}
	if left := time.Until(c.expires); left > 0 {
		if health := c.watch.Health()[0]; health.Synced && health.Connected {
			return nil, min(left, c.RetryPeriod)
		}
		return nil, min(left, c.RetryPeriod, quickRetry)
	}

	began := time.Now()
	c.claim(current, began)
	verb := "update"
	if current.ResourceVersion == "" {
		verb = "create"
		current, err = leases.Create(ctx, current, metav1.CreateOptions{})
	} else {
		current, err = leases.Update(ctx, current, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, c.failed(ctx, verb, err)
	}
	return hold(c.Candidate, current, began), 0
}

func (c *campaign) observe(lease *coordinationv1.Lease) {
	if lease.ResourceVersion == c.version {
		return
	}
	c.version, c.expires = lease.ResourceVersion, time.Time{}
	// Our own name there is that of an earlier process in this pod, which has ended.
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if holder == "" || holder == c.Identity {
		return
	}
	duration := c.LeaseDuration
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		duration = time.Duration(*seconds) * time.Second
	}
	c.expires = time.Now().Add(duration)
	if holder != c.holder {
		c.holder = holder
		c.Log.WithField("leader", holder).Info("Standing by")
	}
}

func (c *campaign) claim(lease *coordinationv1.Lease, now time.Time) {
	transitions := ptr.Deref(lease.Spec.LeaseTransitions, -1)
	if ptr.Deref(lease.Spec.HolderIdentity, "") != c.Identity || transitions < 0 {
		transitions++
	}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &c.Identity,
		LeaseDurationSeconds: new(int32(math.Ceil(c.LeaseDuration.Seconds()))),
		AcquireTime:          &metav1.MicroTime{Time: now},
		RenewTime:            &metav1.MicroTime{Time: now},
		LeaseTransitions:     &transitions,
	}
}

func (c *campaign) failed(ctx context.Context, verb string, err error) time.Duration {
	lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if !lostRace && !errors.Is(ctx.Err(), context.Canceled) {
		c.failure = fmt.Errorf("cannot %s the lease: %w", verb, err)
		if time.Since(c.complained) > time.Minute {
			c.complained = time.Now()
			c.Log.WithError(err).Error(describeFailure(verb, c.Namespace, err))
		}
	}
	return min(quickRetry, c.RetryPeriod)
}

func describeFailure(verb, namespace string, err error) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("Cannot lead: missing permission to %s leases in namespace %s", verb, namespace)
	}
	return fmt.Sprintf("Cannot %s the lease; retrying", verb)
}
