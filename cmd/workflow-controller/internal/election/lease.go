package election

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// releaseTimeout keeps an unreachable API server from holding up the exit.
const releaseTimeout = 2 * time.Second

var (
	errTaken   = errors.New("another process has taken the lease")
	errExpired = errors.New("no renewal succeeded within the lease's duration")
)

// Lease is a held lease.
type Lease struct {
	candidate Candidate
	// record is the lease as last written. It belongs to the renewing goroutine until that is done.
	record     *coordinationv1.Lease
	validUntil atomic.Pointer[time.Time]

	lost chan struct{}
	stop context.CancelFunc
	done chan struct{}
}

func hold(candidate Candidate, record *coordinationv1.Lease, began time.Time) *Lease {
	ctx, stop := context.WithCancel(context.Background())
	l := &Lease{candidate: candidate, record: record, lost: make(chan struct{}), stop: stop, done: make(chan struct{})}
	l.validUntil.Store(new(began.Add(candidate.RenewDeadline)))
	go l.keep(ctx)
	return l
}

// Valid reports whether the last renewal is so recent, on the monotonic clock, that nobody else can lead.
// It turns true again if a late renewal succeeds before the lease expires.
func (l *Lease) Valid() bool { return time.Now().Before(*l.validUntil.Load()) }

// Lost is closed when the lease has expired, or another process has taken it.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Release stops renewing, and frees the lease if it is still ours.
func (l *Lease) Release() {
	l.stop()
	<-l.done
	l.validUntil.Store(&time.Time{})
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	err := l.write(ctx, func(spec *coordinationv1.LeaseSpec) {
		spec.HolderIdentity, spec.LeaseDurationSeconds = new(""), new(int32(1))
	})
	switch {
	case err == nil:
		l.candidate.Log.Info("Released the lease")
	case !errors.Is(err, errTaken):
		l.candidate.Log.WithError(err).Warn("Cannot release the lease; a standby takes over when it expires")
	}
}

func (l *Lease) keep(ctx context.Context) {
	defer close(l.done)
	c := l.candidate
	pause, failing := c.RetryPeriod, false
	for {
		expires := l.validUntil.Load().Add(c.LeaseDuration - c.RenewDeadline)
		select {
		case <-time.After(min(pause, time.Until(expires))):
		case <-ctx.Done():
			return
		}
		switch err := l.renew(ctx, expires); {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errTaken) || errors.Is(err, errExpired):
			l.validUntil.Store(&time.Time{})
			c.Log.WithError(err).Error("Lost the lease")
			close(l.lost)
			return
		case err != nil:
			if !failing {
				c.Log.WithError(err).Warn(describeFailure("update", c.Namespace, err))
			}
			pause, failing = min(quickRetry, c.RetryPeriod), true
		default:
			if failing {
				c.Log.Info("Renewed the lease")
			}
			pause, failing = c.RetryPeriod, false
		}
	}
}

func (l *Lease) renew(ctx context.Context, expires time.Time) error {
	// A standby starts its clock after the write has landed, so ours must start before it is sent.
	began := time.Now()
	if !began.Before(expires) {
		return errExpired
	}
	ctx, cancel := context.WithTimeout(ctx, min(l.candidate.RenewDeadline/2, expires.Sub(began)))
	defer cancel()
	if err := l.write(ctx, func(*coordinationv1.LeaseSpec) {}); err != nil {
		return err
	}
	l.validUntil.Store(new(began.Add(l.candidate.RenewDeadline)))
	return nil
}

// write changes the lease, provided that nobody has acquired it since we did.
func (l *Lease) write(ctx context.Context, change func(*coordinationv1.LeaseSpec)) error {
	leases := l.candidate.Client.Leases(l.candidate.Namespace)
	for {
		next := l.record.DeepCopy()
		next.Spec.RenewTime = new(metav1.NowMicro())
		change(&next.Spec)
		written, err := leases.Update(ctx, next, metav1.UpdateOptions{})
		if err == nil {
			l.record = written
			return nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}

		// The conflict may be with a write of ours whose reply was lost.
		current, err := leases.Get(ctx, l.record.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			if !l.Valid() {
				return errTaken // There is no telling who has led since.
			}
			next.ObjectMeta = metav1.ObjectMeta{Name: next.Name}
			current, err = leases.Create(ctx, next, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if ptr.Deref(current.Spec.HolderIdentity, "") != l.candidate.Identity || !current.Spec.AcquireTime.Equal(l.record.Spec.AcquireTime) {
			return errTaken
		}
		l.record = current
	}
}
