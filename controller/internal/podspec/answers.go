package podspec

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

const (
	cacheEntries = 4096
	// answerLifetime bounds how long a moved tag or an edited account goes unnoticed.
	answerLifetime = 5 * time.Minute
	// failureLifetime lets all the pods of a fan-out share one failure.
	failureLifetime = 2 * time.Second
	// rateLimitLifetime keeps retries from using up what a registry allows.
	rateLimitLifetime = 30 * time.Second
	lookupTimeout     = 15 * time.Second
)

// answers remembers look-ups, and joins those that run at the same time.
type answers[T any] struct {
	clock   clock.PassiveClock
	known   *lru.Cache
	running singleflight.Group
}

type answer[T any] struct {
	value   T
	err     error
	expires time.Time
}

func newAnswers[T any]() *answers[T] {
	return &answers[T]{clock: clock.RealClock{}, known: lru.New(cacheEntries)}
}

// get looks a key up unless it has a recent answer. An immutable key is answered only once. While look-ups fail
// for a passing reason, the last good answer stands.
func (a *answers[T]) get(ctx context.Context, key string, immutable bool, lookUp func(context.Context) (T, error)) (T, error) {
	found, _, _ := a.running.Do(key, func() (any, error) {
		known, exists := a.known.Get(key)
		last, _ := known.(answer[T])
		good := exists && last.err == nil
		if good && immutable || a.clock.Now().Before(last.expires) {
			return last, nil
		}
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		value, err := lookUp(ctx)
		lifetime := answerLifetime
		switch {
		case err == nil:
		case good && !errors.Is(err, ErrUnresolvable):
			value, err = last.value, nil
		case rateLimited(err):
			lifetime = rateLimitLifetime
		default:
			lifetime = failureLifetime
		}
		next := answer[T]{value, err, a.clock.Now().Add(lifetime)}
		a.known.Add(key, next)
		return next, nil
	})
	result := found.(answer[T])
	return result.value, result.err
}
