package podspec

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

// Request describes the pod of one node. Every tag in it is resolved: its strings are plain text.
type Request struct {
	// Workflow gives the owner, its labels and the claims in its status.
	Workflow *v1alpha1.Workflow
	// Spec holds the workflow-level pod fields. Its templates are left out.
	Spec *v1alpha1.WorkflowSpec
	Node *v1alpha1.NodeStatus
	// Template is the node's container, script or containerSet template, with the template defaults merged in.
	// Its input artifacts have their locations, and its archiveLocation is final.
	Template *v1alpha1.Template
	// Boundary holds the scheduling fields of the enclosing steps or DAG template, or is nil.
	Boundary *v1alpha1.Template
	// Patches are the workflow's podSpecPatch and then the template's, each as JSON.
	Patches [][]byte

	// CaptureResult means that something reads the step's standard output.
	CaptureResult bool
	// OnExit marks the pod of an exit handler.
	OnExit bool
	// Deadline is when the workflow's deadline or the template's timeout ends the pod. Zero is never.
	Deadline time.Time
	// AvoidHosts lists the hosts of earlier attempts that a retry must keep off.
	AvoidHosts []string
	// Plugins are for the agent's pod, whose Node has only the ID [AgentID] and whose Template is empty.
	Plugins []step.ExecutorPlugin
}

// NeedsExecutor reports whether a template's pod reports outputs or progress through a WorkflowTaskResult.
func NeedsExecutor(template *v1alpha1.Template, captureResult bool) bool {
	if captureResult || reportsProgress(template) {
		return true
	}
	if files, _ := filesOf(template); files.uploads() { // Build reports artifacts that are not valid.
		return true
	}
	for _, output := range template.Outputs.Parameters {
		if output.ValueFrom != nil && output.ValueFrom.Path != "" || step.ReadsObject(output) {
			return true
		}
	}
	return false
}

// These annotations let the controller read a pod without its template.
const (
	// AnnotationReports is "true" on a pod whose outputs arrive in a WorkflowTaskResult.
	AnnotationReports = "sluice.dev/reports-outputs"
	// AnnotationDaemon is "true" on the pod of a daemon.
	AnnotationDaemon = "sluice.dev/daemon"
	// AnnotationContainers lists the containers of a set, each after its dependencies, with commas between them.
	AnnotationContainers = "sluice.dev/containers"
)

// Prerequisites are the objects that a running workflow needs beside its pods, complete with names and owners.
type Prerequisites struct {
	Claims           []*corev1.PersistentVolumeClaim
	DisruptionBudget *policyv1.PodDisruptionBudget
}
