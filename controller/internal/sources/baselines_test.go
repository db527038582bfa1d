package sources

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

func TestAQuickNodeHasAnEstimateAndASkippedOneNone(t *testing.T) {
	t.Parallel()
	now := metav1.Now()
	wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "w"}, Status: v1alpha1.WorkflowStatus{
		StartedAt: now, FinishedAt: now, Nodes: v1alpha1.Nodes{
			"1": {Name: "w.quick", StartedAt: now, FinishedAt: now},
			"2": {Name: "w.skipped", Type: v1alpha1.NodeTypeSkipped, StartedAt: now, FinishedAt: now},
		},
	}}
	assert.Equal(t, pass.Baseline{Workflow: 1, Nodes: map[string]int{".quick": 1}}, durationsOf(wf))
}
