package throttle

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/flowcontrol"
)

func TestHigherRanksAreServedFirstAtTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(1, 1, func(time.Duration) {})
		require.True(t, limiter.TryAccept())
		start := time.Now()
		var served [ranks]time.Duration
		var all sync.WaitGroup
		for _, rank := range []Rank{Background, Normal, Urgent} {
			all.Go(func() {
				assert.NoError(t, limiter.Wait(WithRank(t.Context(), rank)))
				served[rank] = time.Since(start).Round(time.Millisecond)
			})
			synctest.Wait()
		}
		all.Wait()
		assert.Equal(t, [ranks]time.Duration{time.Second, 2 * time.Second, 3 * time.Second}, served)
	})
}

func TestBackgroundIsServedUnderEndlessLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(1, 1, func(time.Duration) {})
		limiter.Accept()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		for range 3 {
			go func() {
				for ctx.Err() == nil {
					_ = limiter.Wait(WithRank(ctx, Urgent))
				}
			}()
		}
		start := time.Now()
		require.NoError(t, limiter.Wait(WithRank(ctx, Background)))
		assert.Equal(t, maxYield, time.Since(start).Round(time.Second))
	})
}

func TestCancelledWaiterTakesNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(1, 1, func(time.Duration) {})
		limiter.Accept()
		start := time.Now()
		ctx, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		require.ErrorIs(t, limiter.Wait(ctx), context.DeadlineExceeded)
		limiter.Accept()
		assert.Equal(t, time.Second, time.Since(start).Round(time.Millisecond))
	})
}

func TestUrgentRequestOvertakesABacklogUnlikeInClientGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		urgentWait := func(limiter flowcontrol.RateLimiter) time.Duration {
			require.True(t, limiter.TryAccept())
			var backlog sync.WaitGroup
			defer backlog.Wait()
			for range 100 {
				backlog.Go(func() { assert.NoError(t, limiter.Wait(WithRank(t.Context(), Background))) })
			}
			synctest.Wait()
			start := time.Now()
			require.NoError(t, limiter.Wait(WithRank(t.Context(), Urgent)))
			return time.Since(start).Round(time.Millisecond)
		}
		assert.Equal(t, 5050*time.Millisecond, urgentWait(flowcontrol.NewTokenBucketRateLimiter(20, 1)))
		assert.Equal(t, 50*time.Millisecond, urgentWait(New(20, 1, func(time.Duration) {})))
	})
}
