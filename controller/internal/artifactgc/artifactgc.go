// Package artifactgc deletes the artifacts of finished and deleted workflows, as their artifactGC says. Pods do the
// deleting, since only they have the stores' clients and credentials.
//
// It is level-triggered: what is left to do is whatever the status does not yet mark as deleted, and a pod's name
// follows from its work. Argo's pods and WorkflowArtifactGCTasks are not needed; their work is done again.
package artifactgc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/artifact"
)

const (
	// maxRunning is how many of one workflow's pods delete at once.
	maxRunning = 4
	// writeSlack lets a workflow at the size limit record the deletions. It stays under etcd's own limit.
	writeSlack = 256 << 10

	reasonFailed = "ArtifactGCFailed"
)

// Options say what a Collector works with.
type Options struct {
	Client    typedcorev1.PodsGetter
	Workflows *store.Store
	Results   *sources.Results
	// Namespaces and Selector pick the pods of this controller instance.
	Namespaces []string
	Selector   string
	Monitor    *informers.Monitor

	Settings         func(namespace string) podspec.Settings
	MaxWorkflowBytes int
	// Disabled only warns of a workflow that the finalizer keeps.
	Disabled bool

	// Wake asks for a pass over a workflow, which calls Reconcile.
	Wake func(cache.ObjectName)
	Warn func(workflow *store.Record, reason, message string)
}

// Collector is safe for concurrent use, with one call for a workflow at a time.
type Collector struct {
	options Options
	pods    *informers.Informer[*corev1.Pod]
}

// New returns a collector that the caller runs.
func New(o Options) *Collector {
	return &Collector{options: o, pods: informers.New(informers.Options[*corev1.Pod]{
		Resource: "pods", Name: "artifact-gc-pods", API: informers.Typed[*corev1.PodList](o.Client.Pods), Namespaces: o.Namespaces,
		LabelSelector: podspec.LabelComponent + "=" + podspec.ComponentArtifactGC + "," + o.Selector,
		Transform:     pods.Trim, Monitor: o.Monitor,
		OnChange: func(change informers.Change[*corev1.Pod]) {
			if pod := change.Object; change.Deleted || outcomeOf(batch{}, pod) != nil {
				o.Wake(cache.NewObjectName(pod.Namespace, pod.Labels[v1alpha1.LabelWorkflow]))
			}
		},
	})}
}

// Run watches the pods that delete, until ctx ends.
func (c *Collector) Run(ctx context.Context) { c.pods.Run(ctx) }

// Due reports whether a workflow, which may be nil, may have artifacts to delete now.
func Due(workflow *store.Record) bool {
	return workflow != nil && slices.Contains(workflow.Finalizers, artifact.GCFinalizer) &&
		(workflow.DeletionTimestamp != nil || workflow.Completed && !workflow.ArtifactsCollected)
}

// Reconcile takes a workflow that is [Due], and whose steps have all stopped, as far as it can without waiting.
func (c *Collector) Reconcile(ctx context.Context, workflow *store.Record) error {
	if c.options.Disabled {
		if workflow.DeletionTimestamp != nil {
			c.options.Warn(workflow, reasonFailed, "The finalizer "+artifact.GCFinalizer+" keeps this workflow, and ARGO_ARTIFACT_GC_ENABLED is false. "+
				"Delete its artifacts yourself, and then remove the finalizer")
		}
		return nil
	}
	workflow, document, err := c.options.Workflows.ReadWhole(ctx, workflow.Key())
	if err != nil || !Due(workflow) {
		return err
	}
	if document.MalformedStatus != nil {
		c.options.Warn(workflow, reasonFailed, "Artifacts were not deleted, since the status cannot be read: "+document.MalformedStatus.Error())
		return nil //nolint:nilerr // Only an edit can mend it, and that asks for a pass.
	}
	stored, wf := document.Workflow, document.Workflow
	if !workflow.Completed {
		reports, err := c.options.Results.ReadAll(ctx, workflow.Key(), workflow.UID)
		if err != nil {
			return fmt.Errorf("reading what the stopped steps saved: %w", err)
		}
		wf = withReports(stored, reports)
	}
	gc, err := settingsOf(wf)
	var p plan
	if err == nil {
		p, err = planFor(wf, gc)
	}
	outcomes, over, startErr := c.run(ctx, p.batches)
	if err != nil {
		outcomes = []outcome{{failure: err.Error()}}
	} else if !over {
		return startErr
	}
	next, failure := record(wf, outcomes, p.later, gc.ForceFinalizerRemoval)
	if differs(stored, next) {
		limit := c.options.MaxWorkflowBytes
		if _, err := c.options.Workflows.Write(ctx, document, store.Version{Workflow: next, CompressAbove: limit, MaxBytes: limit + writeSlack}); err != nil {
			return fmt.Errorf("recording the deleted artifacts: %w", err)
		}
		if failure != "" {
			c.options.Warn(workflow, reasonFailed, failure)
		}
	}
	for i, b := range p.batches {
		// A pod that failed stays for its log.
		if outcomes[i].failure == "" {
			startErr = errors.Join(startErr, c.deletePod(ctx, b))
		}
	}
	return startErr
}

// run starts the pods that are missing, and returns each batch's outcome once all have one.
func (c *Collector) run(ctx context.Context, batches []batch) (outcomes []outcome, over bool, err error) {
	var missing []int
	running := 0
	outcomes = make([]outcome, len(batches))
	for i, b := range batches {
		if pod, exists := c.pods.Get(b.Workflow.Namespace, b.Name); !exists {
			missing = append(missing, i)
		} else if o := outcomeOf(b, pod); o != nil {
			outcomes[i] = *o
		} else {
			running++
		}
	}
	for _, i := range missing {
		if running >= maxRunning {
			break
		}
		failure := c.createPod(ctx, batches[i])
		refusal, refused := fault.RefusalOf(failure, nil)
		if err = errors.Join(err, failure); refused {
			outcomes[i] = outcome{failure: fmt.Sprintf("pod %s cannot be made: %s", batches[i].Name, refusal.Message), temporary: !refusal.Final}
		} else {
			running++
		}
	}
	return outcomes, running == 0, err
}

func (c *Collector) createPod(ctx context.Context, b batch) error {
	pod, err := podspec.BuildCollector(b.CollectorRequest, c.options.Settings(b.Workflow.Namespace))
	if err != nil {
		return fault.Refusal{Message: err.Error(), Final: true}
	}
	if _, err = c.options.Client.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c *Collector) deletePod(ctx context.Context, b batch) error {
	err := c.options.Client.Pods(b.Workflow.Namespace).Delete(ctx, b.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
