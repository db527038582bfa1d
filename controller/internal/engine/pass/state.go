// Package pass holds what the engine's parts share: the [Snapshot] that a pass is given, the [Plan] that it
// returns, and the [State] in which it drafts the workflow's next version.
package pass

import (
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
)

// State is one pass under way.
type State struct {
	Snapshot

	// Next is the next version, but for its nodes. It is a shallow copy, whose maps and slices are copied before
	// they change.
	Next  *v1alpha1.Workflow
	Nodes *nodes.Table
	// Spec is the spec that runs.
	Spec *v1alpha1.WorkflowSpec
	Plan Plan
	Work Work
	Memo Memo

	// TemplatesStored counts the entries that this pass has written to status.storedTemplates.
	TemplatesStored int

	stirs int
}

// Stir notes that the part which is being walked must be walked in the next pass too.
func (s *State) Stir() { s.stirs++ }

// Stirs counts the calls of Stir and the changes of nodes so far.
func (s *State) Stirs() int { return s.stirs + s.Nodes.Edits() }

// Begin starts a pass. Damage says why the stored nodes cannot be walked, if they cannot.
func Begin(snapshot Snapshot, cache *nodes.Cache, sweeps *Sweeps) (s *State, damage error) {
	s = &State{Snapshot: snapshot, Next: new(*snapshot.Workflow), Work: sweeps.Begin(snapshot.Sweep, snapshot.WorkLimit, snapshot.WorkCeiling)}
	s.Spec = s.Next.ExecSpec()
	s.Nodes, damage = nodes.Open(s.Next.Name, s.Next.Status.Nodes, s.Now, cache)
	s.Nodes.Estimates, s.Nodes.Offloads = snapshot.Baseline.Nodes, snapshot.Settings.Offloads
	return s, damage
}

// WakeAt asks for another pass no later than moment.
func (s *State) WakeAt(moment time.Time) {
	if !moment.Equal(s.Deadline()) {
		s.Stir()
	}
	if s.Plan.WakeAt.IsZero() || moment.Before(s.Plan.WakeAt) {
		s.Plan.WakeAt = moment
	}
}

// Reached reports whether a moment has come, and otherwise asks for a pass when it does. The zero one never comes.
func (s *State) Reached(moment time.Time) bool {
	if s.Now.Before(moment) {
		s.WakeAt(moment)
		return false
	}
	return !moment.IsZero()
}

// SetPhase moves the workflow to a phase, with the labels that follow it.
func (s *State) SetPhase(phase v1alpha1.WorkflowPhase, message string) {
	status := &s.Next.Status
	status.Phase, status.Message = phase, message
	if phase != v1alpha1.WorkflowPending && status.StartedAt.IsZero() {
		status.StartedAt, status.EstimatedDuration = metav1.NewTime(s.Now), s.Baseline.Workflow
	}
	s.SetLabel(v1alpha1.LabelPhase, string(phase))
	s.SetLabel(v1alpha1.LabelCompleted, strconv.FormatBool(phase.Completed()))
}

// SetLabel sets a label of the workflow.
func (s *State) SetLabel(key, value string) {
	if old, found := s.Next.Labels[key]; !found || old != value {
		s.Next.Labels = with(s.Next.Labels, key, value)
	}
}

// SetAnnotation sets an annotation of the workflow.
func (s *State) SetAnnotation(key, value string) {
	s.Next.Annotations = with(s.Next.Annotations, key, value)
}

// SetCondition adds or changes a condition.
func (s *State) SetCondition(kind v1alpha1.ConditionType, holds bool, message string) {
	condition := v1alpha1.Condition{Type: kind, Status: metav1.ConditionFalse, Message: message}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	conditions := s.Next.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c v1alpha1.Condition) bool { return c.Type == kind }); {
	case i < 0:
		s.Next.Status.Conditions = append(slices.Clip(conditions), condition)
	case conditions[i] != condition:
		s.Next.Status.Conditions = slices.Clone(conditions)
		s.Next.Status.Conditions[i] = condition
	}
}

// Warn sets a condition that holds for as long as it has a message, or removes it.
func (s *State) Warn(kind v1alpha1.ConditionType, message string) {
	ofKind := func(c v1alpha1.Condition) bool { return c.Type == kind }
	if message != "" {
		s.SetCondition(kind, true, message)
	} else if slices.ContainsFunc(s.Next.Status.Conditions, ofKind) {
		s.Next.Status.Conditions = slices.DeleteFunc(slices.Clone(s.Next.Status.Conditions), ofKind)
	}
}

// StoreTemplate writes an entry of status.storedTemplates.
func (s *State) StoreTemplate(key string, tmpl v1alpha1.Template) {
	s.Next.Status.StoredTemplates = with(s.Next.Status.StoredTemplates, key, tmpl)
	s.TemplatesStored++
	s.Work.Spend(NodeWork * (len(s.Next.Status.StoredTemplates) + len(tmpl.Inputs.Parameters)))
}

// Export publishes the outputs that have a globalName.
func (s *State) Export(outputs *v1alpha1.Outputs) {
	if outputs == nil {
		return
	}
	s.ExportArtifacts(outputs.Artifacts)
	for _, output := range outputs.Parameters {
		if output.GlobalName == "" || output.Value == nil {
			continue
		}
		var global v1alpha1.Outputs
		if s.Next.Status.Outputs != nil {
			global = *s.Next.Status.Outputs
		}
		global.Parameters = WithParameter(global.Parameters, v1alpha1.Parameter{Name: output.GlobalName, Value: output.Value})
		s.Next.Status.Outputs = &global
		s.Work.Spend(NodeWork / 10 * len(global.Parameters))
	}
}

// with returns a map that has the entry, and leaves the given one as it is.
func with[V any](entries map[string]V, key string, value V) map[string]V {
	next := make(map[string]V, len(entries)+1)
	maps.Copy(next, entries)
	next[key] = value
	return next
}

// FindParameter returns the parameter of that name, or nil.
func FindParameter(parameters []v1alpha1.Parameter, name string) *v1alpha1.Parameter {
	for i := range parameters {
		if parameters[i].Name == name {
			return &parameters[i]
		}
	}
	return nil
}

// WithParameter returns a list that has the parameter, and leaves the given one as it is.
func WithParameter(parameters []v1alpha1.Parameter, parameter v1alpha1.Parameter) []v1alpha1.Parameter {
	next := slices.Clone(parameters)
	if old := FindParameter(next, parameter.Name); old != nil {
		*old = parameter
		return next
	}
	return append(next, parameter)
}
