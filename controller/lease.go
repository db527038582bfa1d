package controller

import "context"

// LeadFunc campaigns for the right to act, and returns once it has it or ctx has ended.
type LeadFunc func(ctx context.Context, instanceID string) (Lease, error)

// Lease is the right to act.
type Lease interface {
	// Valid reports whether the last renewal is so recent, on the monotonic clock, that nobody else can lead.
	// It is asked before each pass and each write, and by [Controller.Ready]. Grants are decided in memory
	// without it, and take effect only through a write. It may turn true again until Lost is closed.
	Valid() bool
	// Lost is closed when the lease is gone for good: it has expired, or another process has taken it.
	Lost() <-chan struct{}
	// Release hands the lease on. It is called once, after the last write has returned.
	Release()
}

// unopposed is the lease of a controller that runs without election.
type unopposed struct{}

func (unopposed) Valid() bool           { return true }
func (unopposed) Lost() <-chan struct{} { return nil }
func (unopposed) Release()              {}
