package validate

import (
	"encoding/json"
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

// member is a step or a task.
type member struct {
	*v1alpha1.WorkflowStep

	at     *path
	index  int
	callee *callee
	// itemKeys are the names after "item." that its withItems give. They are read on first use.
	itemKeys map[string]bool
}

func (m *member) loops() bool {
	return len(m.WithItems) > 0 || m.WithParam != "" || m.WithSequence != nil
}

// siblings are the steps or the tasks of one template.
type siblings struct {
	// prefix is "steps" or "tasks".
	prefix string
	list   []*member
	byName map[string]*member
	// computed is set if a name has a tag, so that any name may exist.
	computed bool
}

func (c *checker) steps(t *callee, s *scope) {
	s.siblings = &siblings{prefix: "steps", byName: map[string]*member{}}
	for i, group := range t.Steps {
		at := t.at.item("steps", i)
		for j := range group {
			c.enlist(s.siblings, at.at(j), t.from, &group[j])
		}
	}
	for _, step := range s.siblings.list {
		c.step(step, *s)
	}
}

// enlist adds a step to its siblings, and finds the template that it calls.
func (c *checker) enlist(to *siblings, at *path, from *source, step *v1alpha1.WorkflowStep) {
	m := &member{WorkflowStep: step, at: at, index: len(to.list)}
	to.list = append(to.list, m)
	to.computed = to.computed || template.HasTags(step.Name)
	c.name(at, step.Name, isStepName, stepNameRule)
	if to.byName[step.Name] == nil {
		to.byName[step.Name] = m
	} else if step.Name != "" {
		c.notUnique(at, step.Name)
	}
	switch {
	case step.Inline == nil:
		m.callee = c.callee(at, from, step.Template, step.TemplateRef)
	case step.Template != "" || step.TemplateRef != nil:
		c.add(at.field("inline"), "may not be set beside template or templateRef", "")
	default:
		m.callee = newCallee(at.field("inline"), from, step.Inline)
	}
}

// step checks a step or a task within the scope of its template.
func (c *checker) step(m *member, s scope) {
	if c.full() {
		return
	}
	s.member = m
	from := s.template.from
	c.loop(m)
	c.when(m.at.field("when"), m.When)
	c.arguments(m.at.field("arguments"), &m.Arguments, valuesRequired)
	c.supplied(m.at.field("arguments"), m.callee, &m.Arguments, valuesRequired)
	reviewCall(c.findings, m.at.field("arguments"), m.callee, &m.Arguments)
	if m.OnExit != "" {
		c.named(m.at.field("onExit"), from, m.OnExit)
	}
	if m.Inline != nil && m.callee != nil {
		c.template(m.callee, &s)
	}
	own := *m.WorkflowStep
	own.Inline, own.Hooks = nil, nil
	tags(c, m.at, &own, &s)
	artifactSources(c, m.at.field("arguments"), m.Arguments.Artifacts, &s)
	if len(m.Hooks) > 0 {
		s.inHook = true
		c.hooks(m.at, from, m.Hooks)
		tags(c, m.at.field("hooks"), m.Hooks, &s)
		for _, name := range sortedKeys(m.Hooks) {
			if c.reviewing() {
				c.review(m.at.field("hooks").field(name).field("expression"), &s).expression(m.Hooks[name].Expression)
			}
		}
	}
}

func (c *checker) loop(m *member) {
	if countSet(len(m.WithItems) > 0, m.WithParam != "", m.WithSequence != nil) > 1 {
		c.add(m.at, "may have only one of withItems, withParam and withSequence", "")
	}
	c.loopSize(m.at, "withItems", float64(len(m.WithItems)))
	if literal(m.WithParam) && json.Unmarshal([]byte(m.WithParam), new([]json.RawMessage)) != nil {
		c.warn(m.at.field("withParam"), "is not a JSON list", `write one such as ["a", "b"], or a tag that gives one`)
	}
	sequence := m.WithSequence
	if sequence == nil {
		return
	}
	at := m.at.field("withSequence")
	if (sequence.Count == nil) == (sequence.End == nil) {
		c.cannotRun(at, "must have exactly one of count and end", "")
	}
	c.loopSize(at, "count", float64(c.count(at.field("count"), sequence.Count)))
	start, startKnown := c.integer(at.field("start"), sequence.Start)
	if end, known := c.integer(at.field("end"), sequence.End); known && (startKnown || sequence.Start == nil) {
		c.loopSize(at, "end", float64(max(start, end))-float64(min(start, end))+1)
	}
}

// loopSize takes a float, since the distance between two whole numbers may not fit one.
func (c *checker) loopSize(owner *path, field string, items float64) {
	controller, knows := c.resolver.(Offloader)
	if most := limits.SizeWith(knows && controller.Offloads()).LoopItems; items > float64(most) {
		c.add(owner.field(field), fmt.Sprintf("gives %.0f items, over the limit of %d for a loop", items, most), "let each item do a batch")
	}
}
