package pods

import (
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxTokenWait bounds the wait for a token, since one may be given back at any moment.
const maxTokenWait = time.Second

// RateLimiter applies resourceRateLimit without holding a worker while it waits. The zero value has no limit.
type RateLimiter struct {
	mu     sync.Mutex
	bucket *rate.Limiter
}

// Set changes the limit, and keeps the tokens that are there.
func (r *RateLimiter) Set(perSecond float64, burst int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bucket == nil {
		r.bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
	r.bucket.SetLimit(rate.Limit(perSecond))
	r.bucket.SetBurst(burst)
}

// Lift removes the limit.
func (r *RateLimiter) Lift() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bucket = nil
}

// take returns how many of the wanted pods may be created now, and how long the next would have to wait.
func (r *RateLimiter) take(wanted int) (allowed int, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bucket == nil {
		return wanted, 0
	}
	now := time.Now()
	allowed = int(math.Min(float64(wanted), r.bucket.TokensAt(now)))
	r.bucket.AllowN(now, allowed)
	seconds := math.Min(1/float64(r.bucket.Limit()), maxTokenWait.Seconds())
	return allowed, time.Duration(seconds * float64(time.Second))
}

// giveBack returns the token of a pod that was refused, or one namespace's full quota would starve the others.
func (r *RateLimiter) giveBack() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bucket != nil {
		r.bucket.AllowN(time.Now(), -1)
	}
}
