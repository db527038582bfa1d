package scope

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/template"
)

// workflowVariable finds "workflow.<name>".
func workflowVariable(s Scope, name string) (any, bool) {
	wf, spec := s.State.Next, s.State.Spec
	switch name {
	case "name":
		return wf.Name, true
	case "namespace":
		return wf.Namespace, true
	case "uid":
		return string(wf.UID), true
	case "mainEntrypoint":
		return spec.Entrypoint, true
	case "serviceAccountName":
		return s.written("workflow.serviceAccountName", spec.ServiceAccountName), true
	case "priority":
		return strconv.Itoa(int(ptr.Deref(spec.Priority, 0))), true
	case "duration":
		return Seconds(wf.Status.StartedAt, wf.Status.FinishedAt, s.State.Now), true
	case "scheduledTime":
		value, found := wf.Annotations[v1alpha1.AnnotationScheduledTime]
		return value, found
	case "status":
		if s.hook != nil && s.hook.Late && s.hook.Boundary == nil {
			return string(v1alpha1.WorkflowRunning), true
		}
		return string(s.State.PhaseSoFar()), true
	case "failures":
		return strconv.Quote(JSON(failures(s))), true
	}
	switch group, key, _ := strings.Cut(name, "."); group {
	case "parameters":
		return argumentVariable(s, key)
	case "labels":
		return mapVariable(wf.Labels, key)
	case "annotations":
		return mapVariable(wf.Annotations, key)
	case "outputs":
		if wf.Status.Outputs == nil {
			return nil, false
		}
		return outputVariable(s, wf.Status.Outputs, key)
	}
	return template.CreationTimestamp("workflow."+name, wf.CreationTimestamp.UTC())
}

func mapVariable(entries map[string]string, key string) (any, bool) {
	if value, found := entries[key]; found || key != "" && key != "json" {
		return value, found
	}
	return JSON(entries), true
}

// failure is an element of workflow.failures.
type failure struct {
	DisplayName  string      `json:"displayName"`
	Message      string      `json:"message"`
	TemplateName string      `json:"templateName"`
	Phase        string      `json:"phase"`
	PodName      string      `json:"podName"`
	FinishedAt   metav1.Time `json:"finishedAt"`
}

func failures(s Scope) []failure {
	var failures []failure
	for node := range s.State.Nodes.All() {
		if node.Phase.Unsuccessful() {
			_, name := templates.TargetOf(node).Within("")
			failures = append(failures, failure{node.DisplayName, node.Message, name, string(node.Phase), s.State.Next.PodName(node), node.FinishedAt})
		}
	}
	s.Spend(pass.VisitWork*s.State.Nodes.Len() + pass.NodeWork*len(failures))
	slices.SortFunc(failures, func(a, b failure) int {
		return cmp.Or(cmp.Compare(a.FinishedAt.Unix(), b.FinishedAt.Unix()), cmp.Compare(a.PodName, b.PodName))
	})
	return failures
}

// Seconds gives the time from start to end, or until now, as a variable has it.
func Seconds(start, end metav1.Time, now time.Time) string {
	var seconds float64
	if !start.IsZero() {
		seconds = cmp.Or(end.Time, now).Sub(start.Time).Seconds()
	}
	return strconv.FormatFloat(seconds, 'f', 6, 64)
}
