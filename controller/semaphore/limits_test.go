package semaphore_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/semaphore"
)

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "2": 2, "2\n": 2, " 2 ": 2, "2\r\n": 2, "\ufeff2": 2, "\u00a02": 2, "010": 10} {
		got, err := semaphore.ParseLimit(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, got, "%q", text)
	}
	for _, text := range []string{"", " ", "-1", "2.5", "1e3", "0x10", "1_000", "two", "2 3", "1000000001", strings.Repeat("9", 1<<20)} {
		_, err := semaphore.ParseLimit(text)
		require.ErrorContains(t, err, "is not a whole number")
		assert.Less(t, len(err.Error()), 100)
	}
}

func TestProblemsNameEachField(t *testing.T) {
	limits := semaphore.ReadLimits(
		map[string]string{"good": "1", "bad": "x"},
		map[string]string{semaphore.AnnotationDefaultLimit: "-1", semaphore.AnnotationFairShare: "team"})
	assert.Equal(t, []string{
		`has an invalid annotation sluice.dev/fair-share: "team" is neither "namespace" nor "label:<key>"`,
		`has an invalid annotation sluice.dev/default-limit: "-1" is not a whole number from 0 to 1000000000`,
		`has an invalid key "bad": "x" is not a whole number from 0 to 1000000000`,
	}, limits.Problems())
}

func TestAConfigMapIsWatchedWhileItIsInUse(t *testing.T) {
	ledger, workflow := semaphore.New(), semaphore.Workflow{UID: "a"}
	ledger.Open()
	limits := semaphore.ReadLimits(map[string]string{"shared": "1"}, nil)
	demand := semaphore.Demand{Requests: []semaphore.Request{{Claims: sharedOnly(0), Since: time.Unix(7, 0)}}}

	ledger.SetLimits(limitsMap, limits)
	_, effects := ledger.Propose(workflow, demand)
	assert.Equal(t, []semaphore.ConfigMap{limitsMap}, effects.Watch)
	assert.Equal(t, semaphore.Standing{Reason: semaphore.ReasonLimitPending, BlockedBy: shared.Lock}, ledger.Standing("a", ""), "a limit from before the watch is not trusted")

	assert.Equal(t, semaphore.Effects{Wake: []semaphore.Ref{{UID: "a"}}}, ledger.SetLimits(limitsMap, limits))
	assert.Empty(t, ledger.Settle("a", true).Granted, "the write on its way did not record the grant")
	ledger.Propose(workflow, demand)
	assert.Equal(t, demand.Requests, ledger.Settle("a", true).Granted)

	assert.Equal(t, []semaphore.ConfigMap{limitsMap}, ledger.Forget("a").Unwatch)
}

func FuzzReadLimits(f *testing.F) {
	f.Add("2\n", "1", "namespace")
	f.Add("-0", "\ufeff", "label: example.com/team")
	f.Fuzz(func(t *testing.T, value, fallback, share string) {
		slots, valueErr := semaphore.ParseLimit(value)
		if valueErr == nil {
			again, err := semaphore.ParseLimit(" " + strconv.Itoa(slots) + "\n")
			require.NoError(t, err)
			require.Equal(t, slots, again)
		}
		fair, shareErr := semaphore.ParseFairShare(share)
		if shareErr == nil {
			again, err := semaphore.ParseFairShare(fair.String())
			require.NoError(t, err)
			require.Equal(t, fair, again)
		}

		ledger := semaphore.New()
		ledger.Open()
		ledger.Propose(semaphore.Workflow{UID: "a"}, semaphore.Demand{Requests: []semaphore.Request{{Claims: sharedOnly(0)}}})
		ledger.SetLimits(limitsMap, semaphore.ReadLimits(map[string]string{"shared": value},
			map[string]string{semaphore.AnnotationDefaultLimit: fallback, semaphore.AnnotationFairShare: share}))
		standing := ledger.Standing("a", "")
		require.Equal(t, valueErr == nil && shareErr == nil && slots > 0, standing.Granted)
		require.Equal(t, standing.Granted, standing.Message == "")
		require.Less(t, len(standing.Message), 1000)
	})
}
