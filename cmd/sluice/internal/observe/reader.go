// Package observe reads from a cluster what [lockview] needs, once or continuously. It uses the user's own
// permissions, and does without whatever those hide, except for the workflows.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
	"sluice.dev/sluice/internal/savedcopy"
)

// Selectors of what is read.
const (
	Unfinished     = v1alpha1.LabelCompleted + "!=true"
	LabelledLimits = v1alpha1.LabelConfigMapType + "=" + v1alpha1.ConfigMapTypeSemaphore
	livePods       = "status.phase!=Succeeded,status.phase!=Failed"
)

var errNoPermission = errors.New("you lack the permission")

// Options say where to look.
type Options struct {
	// Namespace is read in place of all, if those may not be. It may be empty.
	Namespace string
	// Config is the controller's ConfigMap. Without a namespace, it is searched for.
	Config types.NamespacedName
	// DatabaseAddress is "<host>:<port>", if the database of shared locks is not to be reached where the config says.
	DatabaseAddress string
	// OnlyUsed and Named are those of [lockview.Observation].
	OnlyUsed bool
	Named    []lock.Name
	// Refusals also reads the Events about refused edits of the config.
	Refusals bool
}

// Reader reads locks from a cluster.
type Reader struct {
	options Options
	argo    rest.Interface
	core    corev1client.CoreV1Interface
}

// NewReader returns a reader of the cluster that config points to.
func NewReader(config *rest.Config, options Options) (*Reader, error) {
	argo, err := v1alpha1.NewClient(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Reader{options: options, argo: argo.RESTClient(), core: core}, nil
}

// Read returns the present state.
func (r *Reader) Read(ctx context.Context) (*lockview.Snapshot, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	snapshot, err := r.sources(nil).snapshot(ctx)
	return snapshot, cmp.Or(ctx.Err(), err)
}

// Workflow reads one workflow, whether or not it has ended.
func (r *Reader) Workflow(ctx context.Context, key types.NamespacedName) (*v1alpha1.Workflow, *lockview.Workflow, error) {
	result := r.argo.Get().Namespace(key.Namespace).Resource(v1alpha1.ResourceWorkflows).Name(key.Name).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, nil, err
	}
	text, _ := result.Raw() // Its error is the one above.
	wf, unreadable := lockview.Decode(text)
	return wf, lockview.Summarize(wf, unreadable), nil
}

// Pods returns the pods of a workflow.
func (r *Reader) Pods(ctx context.Context, wf *v1alpha1.Workflow) ([]*corev1.Pod, error) {
	pods := resource[*corev1.Pod]{api: informers.Typed(r.core.Pods)}
	all, err := pods.list(ctx, query{namespace: wf.Namespace, labels: v1alpha1.LabelWorkflow + "=" + wf.Name})
	return slices.DeleteFunc(all, func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, wf) }), err
}

// sources is the resources that a snapshot is made of.
type sources struct {
	*Reader

	workflows  resource[*summary]
	pods       resource[*corev1.Pod]
	configMaps resource[*corev1.ConfigMap]
	namespaces resource[*corev1.Namespace]
	events     resource[*corev1.Event]

	watches *watches
	// tables is nil without a database.
	tables *tables
}

// sources reads through the watches, or for nil asks the API server each time.
func (r *Reader) sources(w *watches) *sources {
	namespaces := func(string) corev1client.NamespaceInterface { return r.core.Namespaces() }
	return &sources{
		Reader:     r,
		watches:    w,
		workflows:  resource[*summary]{name: v1alpha1.ResourceWorkflows, api: summaryAPI(r.argo), watches: w},
		pods:       resource[*corev1.Pod]{name: "pods", api: informers.Typed(r.core.Pods), watches: w, trim: trimPod, matters: holderCameOrWent},
		configMaps: resource[*corev1.ConfigMap]{name: "configmaps", api: informers.Typed(r.core.ConfigMaps), watches: w},
		namespaces: resource[*corev1.Namespace]{name: "namespaces", api: informers.Typed(namespaces), watches: w},
		events:     resource[*corev1.Event]{name: "events", api: informers.Typed(r.core.Events), watches: w},
	}
}

func (s *sources) snapshot(ctx context.Context) (*lockview.Snapshot, error) {
	o := lockview.Observation{OnlyUsed: s.options.OnlyUsed, Named: s.options.Named}
	// Pods come first, or that of a workflow which is created meanwhile would seem to have outlived it.
	pods, _, podsErr := s.pods.listWidest(ctx, query{labels: v1alpha1.LabelWorkflow, fields: livePods}, s.options.Namespace)
	workflows, onlyIn, err := s.workflows.listWidest(ctx, query{labels: Unfinished}, s.options.Namespace)
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.New("the cluster has no Workflow resource; are the CRDs installed?")
	case err != nil:
		return nil, fmt.Errorf("reading workflows: %w", err)
	case podsErr != nil:
		o.Notes = append(o.Notes, fmt.Sprintf("Pods cannot be read (%v), so slots that a deleted workflow's pods still hold are not shown.", plainly(podsErr)))
	}
	o.Pods, o.OnlyIn, o.Workflows = pods, onlyIn, make([]*lockview.Workflow, len(workflows))
	for i, workflow := range workflows {
		o.Workflows[i] = workflow.workflow
	}
	// Without these two, only idle semaphores are missed, and the figure behind a wait for parallelism.
	o.Limits, _, _ = s.configMaps.listWidest(ctx, query{labels: LabelledLimits}, s.options.Namespace)
	o.Namespaces, _ = s.namespaces.list(ctx, query{labels: v1alpha1.LabelParallelismLimit})
	o.ConfigMap = func(ref lock.ConfigMap) (*corev1.ConfigMap, error) {
		configMap, err := s.configMap(ctx, ref)
		return configMap, plainly(err)
	}
	o.Installations, o.Now = s.installations(ctx), time.Now()
	if o.Database, err = s.database(ctx, o.Installations); err != nil {
		o.Notes = append(o.Notes, fmt.Sprintf("The database of shared locks cannot be opened: %v.", err))
	}
	return lockview.Build(o), nil
}

// configMap returns nil for one that does not exist. A single read needs no permission to list.
func (s *sources) configMap(ctx context.Context, ref lock.ConfigMap) (*corev1.ConfigMap, error) {
	if s.watches == nil {
		configMap, err := s.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return configMap, nil
	}
	found, err := s.configMaps.list(ctx, named(ref.Namespace, ref.Name))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// installations finds controllers by their config, or by the record of locks that each keeps beside it.
func (s *sources) installations(ctx context.Context) (all []*lockview.Installation) {
	stored := map[string]*lockview.Stored{}
	if !s.findInstallations(ctx, s.options.Config.Namespace, stored) && s.options.Config.Namespace == "" {
		for _, namespace := range slices.Compact([]string{cmp.Or(s.options.Namespace, lockview.DefaultNamespace), lockview.DefaultNamespace}) {
			s.findInstallations(ctx, namespace, stored)
		}
	}
	for namespace, objects := range stored {
		all = append(all, lockview.NewInstallation(namespace, s.options.Config.Name, *objects))
	}
	slices.SortFunc(all, func(a, b *lockview.Installation) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return all
}

// findInstallations reports whether the configs of a namespace, or of all, could be listed.
func (s *sources) findInstallations(ctx context.Context, namespace string, stored map[string]*lockview.Stored) bool {
	name := s.options.Config.Name
	configs, err := s.configMaps.list(ctx, named(namespace, name))
	if err != nil {
		return false
	}
	for _, configMap := range configs {
		stored[configMap.Namespace] = &lockview.Stored{Config: configMap}
	}
	// Each of the rest adds detail, and may be hidden.
	records, _ := s.configMaps.list(ctx, named(namespace, name+lock.SavedSuffix))
	for _, record := range records {
		stored[record.Namespace] = cmp.Or(stored[record.Namespace], &lockview.Stored{})
		stored[record.Namespace].Locks = record
	}
	copies, _ := s.configMaps.list(ctx, query{namespace: namespace, labels: savedcopy.LabelKind + "=" + string(informers.KindConfig)})
	for _, saved := range copies {
		if in := stored[saved.Namespace]; in != nil && saved.Annotations[savedcopy.AnnotationSource] == saved.Namespace+"/"+name {
			in.LastGood = saved
		}
	}
	if s.options.Refusals {
		events, _ := s.events.list(ctx, query{namespace: namespace, fields: "reason=" + string(config.Refused)})
		for _, event := range events {
			if in := stored[event.Namespace]; in != nil && event.InvolvedObject.Name == name {
				in.Refusals = append(in.Refusals, event)
			}
		}
	}
	return true
}

// trimPod keeps what tells whose slots a pod holds.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		CreationTimestamp: pod.CreationTimestamp, OwnerReferences: pod.OwnerReferences,
		Labels:      map[string]string{v1alpha1.LabelInstanceID: pod.Labels[v1alpha1.LabelInstanceID]},
		Annotations: map[string]string{lockstatus.AnnotationHolds: pod.Annotations[lockstatus.AnnotationHolds]},
	}}
}

func holderCameOrWent(change informers.Change[*corev1.Pod]) bool {
	return (change.Old == nil || change.Deleted) && change.Object.Annotations[lockstatus.AnnotationHolds] != ""
}

func plainly(err error) error {
	if apierrors.IsForbidden(err) {
		return errNoPermission
	}
	return err
}
