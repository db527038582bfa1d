package steer

import (
	"context"
	"fmt"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// SetPriority gives a workflow another spec.priority. It returns [ErrChanged] if the workflow has been replaced, or
// its priority is no longer the one given. The controller's own writes do not count as changes.
func SetPriority(ctx context.Context, client dynamic.Interface, workflow lock.Workflow, priority int64) error {
	if priority > math.MaxInt32 {
		return fmt.Errorf("a workflow ahead of it has the highest priority there is, %d", math.MaxInt32)
	}
	workflows := client.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows)).Namespace(workflow.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := workflows.Get(ctx, workflow.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		text, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		stored, _ := lockview.Decode(text) // Only its identity matters.
		if now := lockstatus.Identity(stored); now.UID != workflow.UID || now.Priority != workflow.Priority {
			return ErrChanged
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"priority":%d}}`, stored.ResourceVersion, priority)
		_, err = workflows.Patch(ctx, workflow.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}
