package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/validate"
)

// podSettings refuses defaults with which no pod could be built, or for which the API server would refuse every pod.
// A value with a {{tag}} is known only when a workflow runs, and passes.
func (r *findings) podSettings(at string, spec *v1alpha1.WorkflowSpec) {
	r.podSpecPatch(at+"podSpecPatch", spec.PodSpecPatch)
	r.objectName(at+"serviceAccountName", spec.ServiceAccountName)
	r.objectName(at+"podPriorityClassName", spec.PodPriorityClassName)
	r.placement(at, spec.NodeSelector, spec.Tolerations)
	r.volumes(at, spec.Volumes)
	if policy := spec.DNSPolicy; policy != nil && !template.HasTags(string(*policy)) {
		r.oneOf(at+"dnsPolicy", string(*policy), "", "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
	}
	if spec.PodMetadata != nil {
		r.annotations(at+"podMetadata.annotations", spec.PodMetadata.Annotations)
	}
	if t := spec.TemplateDefaults; t != nil {
		at += "templateDefaults."
		r.podSpecPatch(at+"podSpecPatch", t.PodSpecPatch)
		r.objectName(at+"serviceAccountName", t.ServiceAccountName)
		r.objectName(at+"priorityClassName", t.PriorityClassName)
		r.placement(at, t.NodeSelector, t.Tolerations)
		r.volumes(at, t.Volumes)
		r.annotations(at+"metadata.annotations", t.Metadata.Annotations)
		if t.Container != nil && !template.HasTags(string(t.Container.ImagePullPolicy)) {
			r.container(at+"container", t.Container)
		}
	}
}

func (r *findings) literal(field, value string, check func(string) []string) {
	if !template.HasTags(value) {
		r.valid(field, check(value))
	}
}

func (r *findings) objectName(field, name string) {
	if name != "" {
		r.literal(field, name, validation.IsDNS1123Subdomain)
	}
}

func (r *findings) volumes(at string, volumes []corev1.Volume) {
	for i, volume := range volumes {
		r.literal(fmt.Sprintf("%svolumes[%d].name", at, i), volume.Name, validation.IsDNS1123Label)
	}
}

func (r *findings) placement(at string, nodeSelector map[string]string, tolerations []corev1.Toleration) {
	for _, key := range slices.Sorted(maps.Keys(nodeSelector)) {
		r.literal(at+"nodeSelector."+key, key, validation.IsQualifiedName)
		r.literal(at+"nodeSelector."+key, nodeSelector[key], validation.IsValidLabelValue)
	}
	for i, toleration := range tolerations {
		if operator, effect := string(toleration.Operator), string(toleration.Effect); !template.HasTags(operator + effect) {
			field := fmt.Sprintf("%stolerations[%d].", at, i)
			r.oneOf(field+"operator", operator, "", "Equal", "Exists", "Gt", "Lt")
			r.oneOf(field+"effect", effect, "", "NoSchedule", "PreferNoSchedule", "NoExecute")
		}
	}
}

func (r *findings) annotations(field string, annotations map[string]string) {
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		r.refuse(field, err.Error(), "")
	}
}

// tagMarker stands for each {{tag}} of a patch while it is parsed.
const tagMarker = "sluicetag"

func (r *findings) podSpecPatch(field, patch string) {
	var marked strings.Builder
	end := 0
	for i, tag := range template.Tags(patch) {
		tagStart, tagEnd := tag.Span()
		fmt.Fprintf(&marked, "%s%s%d", patch[end:tagStart], tagMarker, i)
		end = tagEnd
	}
	text := []byte(marked.String() + patch[end:])

	// When a pod is built, an unquoted "no" is text or a boolean, whichever its field takes. Here either may fit.
	err := checkPatch(r.root+"."+field, text, yamlv3.Unmarshal)
	if err != nil && checkPatch("", text, func(text []byte, into any) error { return yaml.Unmarshal(text, into) }) != nil {
		r.problems = append(r.problems, problemsOf(r.root+"."+field, err)...)
	}
}

func checkPatch(field string, text []byte, unmarshal func([]byte, any) error) error {
	var value any
	if err := unmarshal(text, &value); err != nil {
		return fmt.Errorf("not valid YAML: %w", err)
	}
	whole, err := json.Marshal(value)
	if err != nil || value == nil {
		return err
	}
	literal, _ := json.Marshal(literalPart(value)) // It is a part of what was just encoded.
	if string(literal) == "null" {
		return nil
	}
	if err := validate.DecodeAt(field, literal, &corev1.PodSpec{}); err != nil || strings.Contains(string(whole), tagMarker) {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch([]byte(`{"containers":[{"name":"main"}]}`), whole, corev1.PodSpec{})
	var pod corev1.PodSpec
	if err != nil || json.Unmarshal(merged, &pod) != nil {
		return errors.New("cannot be merged into a pod; each container, volume and variable needs its name")
	}
	for _, container := range pod.Containers {
		if !slices.Contains([]string{v1alpha1.MainContainerName, "wait", "supervisor"}, container.Name) && container.Image == "" {
			return fmt.Errorf(`adds the container %q, which has no image; a step's container is "main"`, container.Name)
		}
	}
	if pod.RestartPolicy == corev1.RestartPolicyAlways {
		return errors.New("restartPolicy must be Never or OnFailure, or no step would end")
	}
	return nil
}

// literalPart drops what has a tag, and the directives of a strategic merge patch, such as $patch.
func literalPart(value any) any {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, tagMarker) {
			return nil
		}
	case []any:
		var kept []any
		for _, element := range value {
			if element = literalPart(element); element != nil {
				kept = append(kept, element)
			}
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for key, entry := range value {
			if entry = literalPart(entry); entry != nil && !strings.HasPrefix(key, "$") && !strings.Contains(key, tagMarker) {
				kept[key] = entry
			}
		}
		return kept
	}
	return value
}
