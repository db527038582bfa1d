package testbed

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/observer"
)

// Lock is a mutex, a key of a ConfigMap of limits, or a lock in the database.
type Lock struct {
	// ConfigMap is empty for a mutex, and for a lock in the database.
	ConfigMap string
	Name      string
	// Database is [DatabaseSemaphore] or [DatabaseMutex] for a lock in the database.
	Database string
}

// The kinds of lock in the database.
const (
	DatabaseSemaphore = "Database"
	DatabaseMutex     = "DatabaseMutex"
)

func (l Lock) isMutex() bool { return l.ConfigMap == "" && l.Database != DatabaseSemaphore }

// Semaphore returns the lock whose limit [Bed.SetLimit] sets under that key.
func Semaphore(key string) Lock { return Lock{ConfigMap: LimitsName, Name: key} }

// String returns the name that statuses and the observer know the lock by.
func (l Lock) String() string {
	if l.ConfigMap == "" {
		return Namespace + "/" + cmp.Or(l.Database, "Mutex") + "/" + l.Name
	}
	return Namespace + "/ConfigMap/" + l.ConfigMap + "/" + l.Name
}

// Job describes a workflow whose steps all run one template.
type Job struct {
	Name string
	// InstanceID names the controller that is to run it.
	InstanceID string
	// Waves are the numbers of steps that run side by side, one wave after the other. Nil is a single pod.
	Waves []int
	// DAG makes the waves tasks that depend on all of the wave before. Otherwise they are steps, and a wide one a loop.
	DAG bool
	// Runtime is how long each pod runs, unless it is Endless.
	Runtime time.Duration
	Endless bool
	// Failures is how many attempts of each step fail before one succeeds. It needs the script [Failing].
	Failures int
	// Sidecar gives each step a container that runs until it is stopped. Set makes each a container set instead.
	Sidecar, Set bool
	// DaemonLocks, if any, are those of a daemon that runs from before the first wave until after the last.
	DaemonLocks []Lock

	WorkflowLocks, StepLocks []Lock
	// Weight is how many slots of its semaphores a step takes. Zero is one.
	Weight   int
	Priority int32
	PodGC    v1alpha1.PodGCStrategy
	// Expires deletes the workflow when it has finished.
	Expires bool
	// Annotations go on its pods.
	Annotations map[string]string

	// Resource, Data and HTTP each make the steps of that kind. Requests go to Server, with the query that it is to obey.
	Resource, Data, HTTP bool
	Server               string
}

// Steps returns the number of steps that run a pod.
func (j Job) Steps() int {
	steps := 0
	for _, width := range j.Waves {
		steps += width
	}
	return max(steps, 1)
}

// Pods returns the number of pods that it runs if nothing disturbs it.
func (j Job) Pods() int {
	if j.HTTP {
		return 1 // The agent.
	}
	return j.Steps()*(j.Failures+1) + min(len(j.DaemonLocks), 1)
}

// Workflow returns the job as any Argo-compatible controller takes it. The pod's template comes last.
func (j Job) Workflow() *v1alpha1.Workflow {
	workflow := &v1alpha1.Workflow{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow},
		ObjectMeta: metav1.ObjectMeta{Name: j.Name, Namespace: Namespace},
		Spec:       v1alpha1.WorkflowSpec{Synchronization: synchronization(j.WorkflowLocks)},
	}
	if j.InstanceID != "" {
		workflow.Labels = map[string]string{v1alpha1.LabelInstanceID: j.InstanceID}
	}
	spec := &workflow.Spec
	switch {
	case j.DAG:
		spec.Templates = append(spec.Templates, j.dag())
	case len(j.Waves) > 0:
		spec.Templates = append(spec.Templates, j.steps())
	}
	if len(j.DaemonLocks) > 0 {
		spec.Templates = append(spec.Templates, j.daemon())
	}
	spec.Templates = append(spec.Templates, j.pod())
	spec.Entrypoint = spec.Templates[0].Name
	if j.Priority != 0 {
		spec.Priority = &j.Priority
	}
	if j.PodGC != "" {
		spec.PodGC = &v1alpha1.PodGC{Strategy: j.PodGC, DeleteDelayDuration: "0s"}
	}
	if j.Expires {
		spec.TTLStrategy = &v1alpha1.TTLStrategy{SecondsAfterCompletion: ptr.To[int32](1)}
	}
	return workflow
}

const (
	podTemplate    = "work"
	daemonTemplate = "daemon"
)

func (j Job) steps() v1alpha1.Template {
	template := v1alpha1.Template{Name: "main"}
	if len(j.DaemonLocks) > 0 {
		template.Steps = [][]v1alpha1.WorkflowStep{{{Name: daemonTemplate, Template: daemonTemplate}}}
	}
	for wave, width := range j.Waves {
		step := v1alpha1.WorkflowStep{Name: fmt.Sprintf("s%d", wave), Template: podTemplate}
		if width > 1 {
			step.WithSequence = &v1alpha1.Sequence{Count: ptr.To(intstr.FromString(strconv.Itoa(width)))}
		}
		template.Steps = append(template.Steps, []v1alpha1.WorkflowStep{step})
	}
	return template
}

func (j Job) dag() v1alpha1.Template {
	dag := &v1alpha1.DAGTemplate{}
	var before []string
	if len(j.DaemonLocks) > 0 {
		dag.Tasks, before = []v1alpha1.DAGTask{{WorkflowStep: v1alpha1.WorkflowStep{Name: daemonTemplate, Template: daemonTemplate}}}, []string{daemonTemplate}
	}
	for wave, width := range j.Waves {
		var names []string
		for i := range width {
			names = append(names, fmt.Sprintf("t%d-%d", wave, i))
			dag.Tasks = append(dag.Tasks, v1alpha1.DAGTask{
				WorkflowStep: v1alpha1.WorkflowStep{Name: names[i], Template: podTemplate}, Dependencies: before,
			})
		}
		before = names
	}
	return v1alpha1.Template{Name: "main", DAG: dag}
}

func (j Job) daemon() v1alpha1.Template {
	template := Job{WorkflowLocks: j.WorkflowLocks, StepLocks: j.DaemonLocks, Annotations: j.Annotations}.pod()
	template.Name, template.Daemon = daemonTemplate, new(true)
	template.Metadata.Annotations[simnode.AnnotationPrefix+"hold"] = "true"
	return template
}

const annotationFailures = "testbed/failures"

func (j Job) pod() v1alpha1.Template {
	annotations := map[string]string{simnode.AnnotationPrefix + "after": j.Runtime.String()}
	maps.Copy(annotations, j.Annotations)
	template := v1alpha1.Template{
		Name:            podTemplate,
		Container:       &corev1.Container{Image: "example.invalid/work:1", Command: []string{"true"}},
		Synchronization: synchronization(j.StepLocks),
		Metadata:        v1alpha1.Metadata{Annotations: annotations},
	}
	const work = `"image": "example.invalid/work:1", "command": ["true"]`
	if j.Sidecar {
		template.Sidecars = []v1alpha1.Opaque{[]byte(`{"name": "sidecar", ` + work + `}`)}
		annotations[simnode.AnnotationPrefix+"linger"] = "true"
	}
	if j.Set {
		template.Container = nil
		template.ContainerSet = []byte(`{"containers": [{"name": "main", ` + work + `}, {"name": "next", "dependencies": ["main"], ` + work + `}]}`)
	}
	if j.Endless {
		annotations[simnode.AnnotationPrefix+"after"] = "24h"
	}
	if len(j.WorkflowLocks) > 0 {
		annotations[observer.WorkflowLocks] = claims(j.WorkflowLocks, 1)
	}
	if len(j.StepLocks) > 0 {
		annotations[observer.StepLocks] = claims(j.StepLocks, cmp.Or(j.Weight, 1))
	}
	if j.Weight > 0 {
		template.Annotations = map[string]string{"sluice.dev/lock-weight": strconv.Itoa(j.Weight)}
	}
	if j.Failures > 0 {
		annotations[annotationFailures] = strconv.Itoa(j.Failures)
		template.RetryStrategy = &v1alpha1.RetryStrategy{Limit: ptr.To(intstr.FromInt(j.Failures + 1)), RetryPolicy: v1alpha1.RetryAlways}
	}
	j.setKind(&template)
	return template
}

// Failing is the simulated node's script for jobs with Failures.
func Failing(pod *corev1.Pod) simnode.Outcome {
	outcome := simnode.Annotated(pod)
	failures, _ := strconv.Atoi(pod.Annotations[annotationFailures]) // Most pods have none.
	for attempt := range failures {
		if strings.HasSuffix(pod.Annotations[v1alpha1.AnnotationNodeName], fmt.Sprintf("(%d)", attempt)) {
			// The rest of a set runs on until the controller stops it.
			outcome.ExitCode, outcome.Linger = 1, len(pod.Spec.Containers) > 1
		}
	}
	return outcome
}

func claims(locks []Lock, weight int) string {
	var list []string
	for _, lock := range locks {
		slots := weight
		if lock.isMutex() {
			slots = 1
		}
		list = append(list, fmt.Sprintf("%s=%d", lock, slots))
	}
	return strings.Join(list, ",")
}

func synchronization(locks []Lock) *v1alpha1.Synchronization {
	if len(locks) == 0 {
		return nil
	}
	all := &v1alpha1.Synchronization{}
	for _, lock := range locks {
		switch lock.Database {
		case DatabaseMutex:
			all.Mutexes = append(all.Mutexes, v1alpha1.Mutex{Name: lock.Name, Namespace: Namespace, Database: true})
			continue
		case DatabaseSemaphore:
			all.Semaphores = append(all.Semaphores, v1alpha1.SemaphoreRef{Namespace: Namespace, Database: fmt.Appendf(nil, `{"key":%q}`, lock.Name)})
			continue
		}
		if lock.isMutex() {
			all.Mutexes = append(all.Mutexes, v1alpha1.Mutex{Name: lock.Name})
			continue
		}
		all.Semaphores = append(all.Semaphores, v1alpha1.SemaphoreRef{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: lock.ConfigMap}, Key: lock.Name,
		}})
	}
	return all
}
