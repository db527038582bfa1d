package validate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// scope is the place that a tag stands in.
type scope struct {
	template *callee
	// outer is the scope of the step that holds an inline template, depth levels up from a named one.
	outer *scope
	depth int

	siblings *siblings
	graph    *graph
	// member is nil outside a step or a task.
	member    *member
	inHook    bool
	inMetrics bool
	// partial is set where a text is resolved later, in a place that has more variables.
	partial bool
}

// templateTags is [tags] for a template, whose metrics have variables of their own, such as {{duration}}.
func templateTags(c *checker, at *path, t v1alpha1.Template, s *scope) {
	metrics, inMetrics := t.Metrics, *s
	t.Metrics, inMetrics.inMetrics = nil, true
	tags(c, at, &t, s)
	tags(c, at.field("metrics"), metrics, &inMetrics)
}

// tags checks every tag in a value.
func tags[T any](c *checker, owner *path, value T, s *scope) {
	template.Walk(value, func(field, text string) {
		at := owner.below(field)
		review := c.review(at, s)
		if c.reviewing() {
			review.braces(text)
		}
		for i, tag := range template.Tags(text) {
			switch start, end := tag.Span(); {
			case c.full():
				return
			case tag.Expression:
				if c.expression(at, tag.Text); c.reviewing() {
					review.expression(tag.Text)
				}
			case tag.Nested:
				c.globals.noteRead(strings.TrimSuffix(tag.Text[:strings.Index(tag.Text, "{{")], "."), true)
			case template.IsVariable(tag.Text):
				c.variable(at, tag.Text, s)
				// Like Argo, insist on the order only for a status, and where an argument starts with the tag.
				s.noteRead(at, tag.Text, strings.HasSuffix(tag.Text, ".status") ||
					i == 0 && strings.HasPrefix(field, "arguments.") && strings.HasPrefix(text, "{{tasks."))
			case c.reviewing():
				review.foreignTag(tag.Text, end-start > len(tag.Text)+len("{{}}"))
			}
		}
	})
}

func (c *checker) review(at *path, s *scope) tagReview {
	return tagReview{findings: c.findings, globals: c.globals, scope: s, at: at}
}

func (c *checker) variable(at *path, name string, s *scope) {
	c.globals.noteRead(name, false)
	switch output, isOutput := strings.CutPrefix(name, globalOutputPrefix); {
	case isOutput && (strings.HasPrefix(output, "parameters.") || strings.HasPrefix(output, "artifacts.")):
		c.globals.outputReads = append(c.globals.outputReads, outputRead{at, output, c.warnOnly})
	case s.sees(name) || c.globals.has(name):
	case c.globals.mayHave(name):
		if !c.reviewing() {
			return
		}
		if near := nearVariable(name, c.globals.names()); near != "" {
			c.warn(at, fmt.Sprintf("{{%s}} is not declared here", clip(name)), "did you mean {{"+near+"}}?")
		}
	case !s.partial || strings.HasPrefix(name, "workflow.") || strings.HasPrefix(name, "inputs.") && s.template.Name != "":
		c.unresolved(at, name, slices.Concat(c.globals.names(), s.names(name)))
	}
}

func (c *checker) unresolved(at *path, name string, known []string) {
	var suggestion string
	if near := suggest.Nearest(name, known); near != "" {
		suggestion = "did you mean {{" + near + "}}?"
	}
	c.add(at, fmt.Sprintf("failed to resolve {{%s}}", clip(name)), suggestion)
}

func (s *scope) noteRead(at *path, name string, strict bool) {
	if s.graph == nil || s.member == nil || s.inHook {
		return
	}
	name, ok := strings.CutPrefix(name, "tasks.")
	name, _, hasField := strings.Cut(name, ".") // {{tasks.name}} has none, and is the task's own name.
	if target := s.siblings.byName[name]; ok && hasField && target != nil {
		s.graph.reads = append(s.graph.reads, read{at: at, reader: s.member.index, target: target.index, strict: strict})
	}
}

// within reports whether a test holds of the scope, or of one that encloses it.
func (s *scope) within(test func(*scope) bool) bool {
	for ; s != nil; s = s.outer {
		if test(s) {
			return true
		}
	}
	return false
}

func (s *scope) sees(name string) bool {
	return s.within(func(s *scope) bool { return s.has(name) })
}

func (s *scope) inLoop() bool {
	return s.within(func(s *scope) bool { return s.member != nil && s.member.loops() })
}

// retried is true in a step too, since its arguments are resolved for each attempt of the template that it calls.
func (s *scope) retried() bool {
	return s.within(func(s *scope) bool { return s.template.RetryStrategy != nil || s.member != nil })
}

func (s *scope) has(name string) bool {
	root, rest, _ := strings.Cut(name, ".")
	switch root {
	case "inputs":
		if input, named := strings.CutPrefix(rest, "artifacts."); named {
			return s.template.inputArtifacts.has(strings.TrimSuffix(input, ".path"))
		}
		input, named := strings.CutPrefix(rest, "parameters.")
		return named && s.template.inputs[input] || (rest == "parameters" || rest == "parameters.json") && len(s.template.inputs) > 0
	case "outputs":
		return true // A template's metrics read its own outputs, whatever they turn out to be.
	case "pod":
		// A step's argument is resolved in the pod that uses it.
		return rest == "name" && (step.HasPod(s.template.Template) || s.member != nil)
	case "item":
		return rest == "" || s.member != nil && s.member.hasItemKey(rest)
	case "steps", "tasks":
		return rest == "name" || s.siblings != nil && s.siblings.prefix == root && s.hasSibling(rest)
	}
	return false
}

func (s *scope) hasSibling(variable string) bool {
	name, field, _ := strings.Cut(variable, ".")
	sibling := s.siblings.byName[name]
	switch {
	case sibling == nil:
		return s.siblings.computed
	case s.graph != nil || s.member == nil || sibling.index < s.member.index:
		return sibling.has(field)
	}
	return sibling == s.member && (field == "status" || s.inHook && sibling.has(field))
}

var nodeFields = []string{"id", "status", "startedAt", "finishedAt", "hostNodeName"}

func (m *member) has(field string) bool {
	t := m.callee
	if t == nil || slices.Contains(nodeFields, field) {
		return true
	}
	if output, ok := strings.CutPrefix(field, "outputs.parameters."); ok {
		return t.outputs[output]
	}
	switch field {
	case "outputs.result", "exitCode":
		return step.HasResult(t.Template)
	case "outputs.parameters":
		return m.loops()
	case "ip":
		return step.IsDaemon(t.Template)
	}
	output, isArtifact := strings.CutPrefix(field, "outputs.artifacts.")
	return isArtifact && (t.outputArtifacts.has(output) || output == "main-logs")
}

func (m *member) hasItemKey(key string) bool {
	if m.itemKeys == nil {
		m.itemKeys = map[string]bool{}
		for _, item := range m.WithItems {
			var object map[string]json.RawMessage
			var list []json.RawMessage
			if json.Unmarshal(item, &object) != nil && json.Unmarshal(item, &list) != nil {
				continue
			}
			for key := range object {
				m.itemKeys[key] = true
			}
			for i := range list {
				m.itemKeys[fmt.Sprintf("[%d]", i)] = true
			}
		}
	}
	return m.WithParam != "" || m.itemKeys[key]
}

// names lists the variables that a mistyped one may have meant.
func (s *scope) names(typed string) []string {
	var names []string
	add := func(prefix string, suffixes ...string) {
		for _, suffix := range suffixes {
			if s.has(prefix + suffix) {
				names = append(names, prefix+suffix)
			}
		}
	}
	add("pod.", "name")
	add("inputs.parameters.", candidates(s.template.inputs)...)
	add("inputs.artifacts.", candidates(s.template.inputArtifacts.names)...)
	if s.member != nil && s.member.loops() {
		s.member.hasItemKey("") // It reads the keys.
		names = append(names, "item")
		add("item.", candidates(s.member.itemKeys)...)
	}
	if parts := strings.SplitN(typed, ".", 3); s.siblings != nil && len(parts) == 3 {
		sibling := s.siblings.byName[parts[1]]
		if sibling == nil {
			sibling = s.siblings.byName[suggest.Nearest(parts[1], candidates(s.siblings.byName))]
		}
		if sibling != nil && sibling.callee != nil {
			prefix := s.siblings.prefix + "." + sibling.Name + "."
			add(prefix, nodeFields...)
			add(prefix, "exitCode", "outputs.result", "outputs.parameters")
			add(prefix+"outputs.parameters.", candidates(sibling.callee.outputs)...)
			add(prefix+"outputs.artifacts.", candidates(sibling.callee.outputArtifacts.names)...)
		}
	}
	return names
}
