package check

import (
	"encoding/json"
	"errors"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/validate"
)

// manifest leaves the status unjudged, since a controller wrote it.
type manifest[Spec any] struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
	Status   v1alpha1.Opaque   `json:"status"`
}

func (o *object) decode() {
	o.relevant = true
	if o.Kind == kindCron {
		var m manifest[v1alpha1.CronWorkflowSpec]
		if !o.refuse(validate.Decode(o.JSON, &m)) {
			o.cron = &v1alpha1.CronWorkflow{ObjectMeta: m.Metadata, Spec: m.Spec}
			o.checkNames()
		}
		return
	}
	var m manifest[v1alpha1.WorkflowSpec]
	if o.refuse(validate.Decode(o.JSON, &m)) {
		return
	}
	o.workflow = &v1alpha1.Workflow{ObjectMeta: m.Metadata, Spec: m.Spec}
	o.checkNames()
	if m.Status != nil && json.Unmarshal(m.Status, &o.workflow.Status) != nil {
		o.refuse(validate.DecodeAt("status", m.Status, &o.workflow.Status))
	}
}

// checkNames does what the API server would, for an object that has not been there yet.
func (o *object) checkNames() {
	const rule = "must consist of lower-case letters, digits, '-' and '.', and start and end with a letter or digit"
	switch {
	case o.Name == "" && o.GenerateName == "":
		o.report(Error, validate.Problem{Field: "metadata.name", Cause: "is required, unless generateName is set"})
	case o.Name != "" && len(apivalidation.NameIsDNSSubdomain(o.Name, false)) > 0:
		o.report(Error, validate.Problem{Field: "metadata.name", Cause: rule})
	case o.GenerateName != "" && len(apivalidation.NameIsDNSSubdomain(o.GenerateName, true)) > 0:
		o.report(Error, validate.Problem{Field: "metadata.generateName", Cause: rule})
	}
	if o.Namespace != "" && len(apivalidation.ValidateNamespaceName(o.Namespace, false)) > 0 {
		o.report(Error, validate.Problem{Field: "metadata.namespace", Cause: "must consist of at most 63 lower-case letters, digits and '-'"})
	}
}

func (s *set) validate(o *object) {
	// Defaults that cannot be read are reported on their ConfigMap.
	defaults, _ := s.defaults.For(o.Namespace, s.config)
	resolver := &resolver{set: s, from: o, used: map[string]*object{}}
	mode := s.config.WorkflowRestrictions.TemplateReferencing
	var err error
	switch {
	case o.cron != nil:
		o.refuse(merge.Restrict(&o.cron.Spec.WorkflowSpec, mode))
		err = validate.CronWorkflow(o.cron, defaults, resolver)
	case o.Kind != kindWorkflow:
		err = validate.WorkflowTemplate(&o.workflow.ObjectMeta, &o.workflow.Spec, defaults, resolver)
	case o.workflow.Status.Phase != "":
		err = validate.Workflow(o.workflow, resolver)
	default:
		o.refuse(merge.Restrict(&o.workflow.Spec, mode))
		err = validate.Unmerged(o.workflow, defaults, resolver)
	}
	problems, _ := errors.AsType[validate.Problems](err)
	for _, problem := range problems {
		if problem.Unsupplied && o.File != "" {
			problem.Suggestion = "it is refused unless it is given on submission, as with argo submit -p"
			resolver.Warn(problem)
		} else {
			resolver.record(Error, problem)
		}
	}
	if ref := o.spec().WorkflowTemplateRef; ref != nil {
		kind, _ := templateKind(ref.ClusterScope, "")
		o.base = resolver.used[kind+"/"+ref.Name]
	}
}
