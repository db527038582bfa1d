package testbed

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/observer"
)

func TestOccupancyFindsExactlyThePodsThatOverlapBeyondALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, o := Lock{Name: "pool", Database: DatabaseSemaphore}, &Occupancy{}
		job := Job{StepLocks: []Lock{pool}, Weight: 2, Runtime: 2 * time.Second}
		for _, name := range []string{"a", "b", "c"} {
			o.Script(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: job.pod().Metadata.Annotations}})
			time.Sleep(time.Second)
		}
		var coverage observer.Coverage
		assert.Empty(t, o.Check(pool, 4, &coverage))
		assert.Equal(t, observer.Coverage{Holdings: 3, Filling: 2}, coverage)
		violations := o.Check(pool, 3, &coverage)
		require.Len(t, violations, 2)
		assert.Contains(t, violations[1].Detail, "[b c]")
	})
}
