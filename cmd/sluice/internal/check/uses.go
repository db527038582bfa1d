package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/validate"
)

// use is a reference to a ConfigMap, for a limit, a parameter or a pod.
type use struct {
	*corev1.ConfigMapKeySelector

	field     string
	namespace string
	limit     bool
	// inPod means that the kubelet reads it, for a volume or the environment. Its key may then be empty.
	inPod bool
	// required means that nothing stands in for a missing ConfigMap or key.
	required bool
}

// uses gathers the references of one object whose ConfigMap is named outright.
type uses struct {
	namespace string
	found     []use
	locks     []lockField
}

// lockField is a synchronization field that is set.
type lockField struct {
	*v1alpha1.Synchronization

	field string
}

func (o *object) references() uses {
	u := uses{namespace: o.Namespace}
	switch {
	case o.cron != nil:
		u.spec("spec.workflowSpec", &o.cron.Spec.WorkflowSpec)
	case o.workflow != nil:
		u.spec("spec", &o.workflow.Spec)
	}
	return u
}

func (u *uses) add(found use) {
	if found.ConfigMapKeySelector != nil && found.Name != "" && !template.HasTags(found.Name+found.namespace) {
		found.required = found.required && (found.Optional == nil || !*found.Optional)
		u.found = append(u.found, found)
	}
}

func (u *uses) spec(at string, spec *v1alpha1.WorkflowSpec) {
	u.synchronization(at, spec.Synchronization)
	u.parameters(at+".arguments", spec.Arguments.Parameters)
	u.hooks(at, spec.Hooks)
	u.volumes(at, spec.Volumes)
	u.template(at+".templateDefaults", spec.TemplateDefaults)
	for i := range spec.Templates {
		u.template(fmt.Sprintf("%s.templates[%d]", at, i), &spec.Templates[i])
	}
}

func (u *uses) template(at string, t *v1alpha1.Template) {
	if t == nil {
		return
	}
	u.synchronization(at, t.Synchronization)
	u.parameters(at+".inputs", t.Inputs.Parameters)
	u.volumes(at, t.Volumes)
	for field, container := range step.DeclaredContainers(t) {
		u.environment(at+"."+field, container)
	}
	for i, group := range t.Steps {
		for j := range group {
			u.step(fmt.Sprintf("%s.steps[%d][%d]", at, i, j), &group[j])
		}
	}
	if t.DAG != nil {
		for i := range t.DAG.Tasks {
			u.step(fmt.Sprintf("%s.dag.tasks[%d]", at, i), &t.DAG.Tasks[i].WorkflowStep)
		}
	}
}

func (u *uses) step(at string, step *v1alpha1.WorkflowStep) {
	u.parameters(at+".arguments", step.Arguments.Parameters)
	u.template(at+".inline", step.Inline)
	u.hooks(at, step.Hooks)
}

func (u *uses) hooks(at string, hooks v1alpha1.LifecycleHooks) {
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		u.parameters(at+".hooks."+name+".arguments", hooks[name].Arguments.Parameters)
	}
}

func (u *uses) addForPod(field string, ref corev1.ConfigMapKeySelector) {
	u.add(use{ConfigMapKeySelector: &ref, field: field, namespace: u.namespace, inPod: true, required: true})
}

func (u *uses) volumes(at string, volumes []corev1.Volume) {
	for i := range volumes {
		if from := volumes[i].ConfigMap; from != nil {
			u.addForPod(fmt.Sprintf("%s.volumes[%d].configMap", at, i), corev1.ConfigMapKeySelector{LocalObjectReference: from.LocalObjectReference, Optional: from.Optional})
		}
	}
}

func (u *uses) environment(at string, container *corev1.Container) {
	for i, env := range container.Env {
		if env.ValueFrom != nil && env.ValueFrom.ConfigMapKeyRef != nil {
			u.addForPod(fmt.Sprintf("%s.env[%d].valueFrom.configMapKeyRef", at, i), *env.ValueFrom.ConfigMapKeyRef)
		}
	}
	for i, env := range container.EnvFrom {
		if from := env.ConfigMapRef; from != nil {
			u.addForPod(fmt.Sprintf("%s.envFrom[%d].configMapRef", at, i), corev1.ConfigMapKeySelector{LocalObjectReference: from.LocalObjectReference, Optional: from.Optional})
		}
	}
}

func (u *uses) synchronization(at string, sync *v1alpha1.Synchronization) {
	if sync == nil {
		return
	}
	u.locks = append(u.locks, lockField{sync, at + ".synchronization"})
	add := func(field string, ref *v1alpha1.SemaphoreRef) {
		u.add(use{
			ConfigMapKeySelector: ref.ConfigMapKeyRef, field: at + ".synchronization." + field + ".configMapKeyRef",
			namespace: cmp.Or(ref.Namespace, u.namespace), limit: true, required: true,
		})
	}
	for i := range sync.Semaphores {
		add(fmt.Sprintf("semaphores[%d]", i), &sync.Semaphores[i])
	}
	if sync.Semaphore != nil {
		add("semaphore", sync.Semaphore)
	}
}

func (u *uses) parameters(at string, parameters []v1alpha1.Parameter) {
	for i, p := range parameters {
		if from := p.ValueFrom; from != nil {
			u.add(use{
				ConfigMapKeySelector: from.ConfigMapKeyRef, field: fmt.Sprintf("%s.parameters[%d].valueFrom.configMapKeyRef", at, i),
				namespace: u.namespace, required: from.Default == nil,
			})
		}
	}
}

// checkConfigMapUses checks the limits that an object takes, and warns of whatever would make it wait.
func (s *set) checkConfigMapUses(o *object) {
	references := o.references()
	for _, l := range references.locks {
		if s.lacksDatabase && lockspec.UsesDatabase(l.Synchronization) {
			o.report(Warning, validate.Problem{
				Field: l.field, Cause: "takes a database lock, and the controller's config has no section synchronization, so the workflow will wait for one",
			})
		}
	}
	for _, u := range references.found {
		warn := func(field, cause, suggestion string) {
			o.report(Warning, validate.Problem{Field: u.field + field, Cause: cause, Suggestion: suggestion})
		}
		target := s.find(o, kindConfigMap, u.namespace, u.Name)
		if target == nil && u.required && s.complete && !s.unlisted[kindConfigMap] && u.namespace != "" {
			warn(".name", fmt.Sprintf("ConfigMap %s/%s does not exist, so the workflow will wait for it", u.namespace, u.Name), "")
		}
		if target == nil && !s.complete {
			if near := cmp.Or(s.lookalike(kindConfigMap, u.Name), suggest.DidYouMean(u.Name, s.names(kindConfigMap))); near != "" {
				warn(".name", fmt.Sprintf("ConfigMap %q is not among the files", u.Name), near)
			}
		}
		if target == nil || target.configMap == nil || u.inPod && u.Key == "" {
			continue
		}
		target.relevant = true
		_, hasKey := target.configMap.Data[u.Key]
		_, hasDefault := target.configMap.Annotations[semaphore.AnnotationDefaultLimit]
		switch {
		case !u.limit && !u.inPod && target.configMap.Labels[v1alpha1.LabelConfigMapType] != v1alpha1.ConfigMapTypeParameter:
			warn(".name", fmt.Sprintf("ConfigMap %q is not read for parameters", u.Name),
				"label it "+v1alpha1.LabelConfigMapType+"="+v1alpha1.ConfigMapTypeParameter)
		case u.limit && hasKey:
			target.checkLimits(u.Key)
		case hasKey || template.HasTags(u.Key):
		case !u.required || u.limit && hasDefault:
			if near := suggest.DidYouMean(u.Key, slices.Collect(maps.Keys(target.configMap.Data))); near != "" {
				warn(".key", fmt.Sprintf("ConfigMap %q has no key %q, so the default applies", u.Name, u.Key), near)
			}
		default:
			warn(".key", fmt.Sprintf("ConfigMap %q has no key %q, so the workflow will wait for it", u.Name, u.Key),
				suggest.DidYouMean(u.Key, slices.Collect(maps.Keys(target.configMap.Data))))
		}
	}
}
