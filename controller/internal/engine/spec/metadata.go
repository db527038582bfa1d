package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// ApplyMetadata applies workflowMetadata in the first pass that knows the arguments.
func ApplyMetadata(resolver *scope.Resolver) error {
	p := resolver.State
	metadata := p.Spec.WorkflowMetadata
	if metadata == nil || p.Workflow.Status.Phase == v1alpha1.WorkflowRunning {
		return nil
	}
	// A workflow that waits comes here again, and is not rewritten for a value that depends on time or chance.
	again := !isNew(p.Workflow) && p.TemplatesStored == 0
	s := resolver.Workflow()
	for _, key := range slices.Sorted(maps.Keys(metadata.Annotations)) {
		if _, set := p.Next.Annotations[key]; set && again {
			continue
		}
		value, err := s.String(metadata.Annotations[key])
		if err != nil {
			return fmt.Errorf("workflowMetadata.annotations.%s: %w", key, err)
		}
		p.SetAnnotation(key, value)
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(metadata.Labels)), slices.Sorted(maps.Keys(metadata.LabelsFrom))) {
		if _, set := p.Workflow.Labels[key]; set && again {
			continue
		}
		value, err := s.String(metadata.Labels[key])
		if from, computed := metadata.LabelsFrom[key]; computed {
			value, err = s.Text(from.Expression)
		}
		if problems := validation.IsValidLabelValue(value); err == nil && len(problems) > 0 {
			err = errors.New("invalid label value: " + strings.Join(problems, "; "))
		}
		if err != nil {
			return fmt.Errorf("workflowMetadata: label %q: %w", key, err)
		}
		p.SetLabel(key, value)
	}
	return nil
}
