package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

// Kinds of this API.
const (
	KindWorkflow                = "Workflow"
	KindWorkflowTemplate        = "WorkflowTemplate"
	KindClusterWorkflowTemplate = "ClusterWorkflowTemplate"
	KindCronWorkflow            = "CronWorkflow"
	KindWorkflowTaskResult      = "WorkflowTaskResult"
	KindWorkflowTaskSet         = "WorkflowTaskSet"
)

// Resources of this API, as they appear in URLs and RBAC rules.
const (
	ResourceWorkflows                = "workflows"
	ResourceWorkflowTemplates        = "workflowtemplates"
	ResourceClusterWorkflowTemplates = "clusterworkflowtemplates"
	ResourceCronWorkflows            = "cronworkflows"
	ResourceWorkflowTaskResults      = "workflowtaskresults"
	ResourceWorkflowTaskSets         = "workflowtasksets"
)

// AddToScheme registers the types of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Workflow{}, &WorkflowList{},
		&WorkflowTemplate{}, &WorkflowTemplateList{},
		&ClusterWorkflowTemplate{}, &ClusterWorkflowTemplateList{},
		&CronWorkflow{}, &CronWorkflowList{},
		&WorkflowTaskResult{}, &WorkflowTaskResultList{},
		&WorkflowTaskSet{}, &WorkflowTaskSetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
