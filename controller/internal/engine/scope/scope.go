// Package scope gives names their values. Nothing is resolved before it is asked for, and a value is resolved
// where it is used: in the attempt, or the pod, that uses it. It knows nothing of the order in which nodes run.
//
// Only what a workflow's author or submitter wrote is searched for tags. A value that comes from a ConfigMap or from
// a step's output is text, wherever it goes.
package scope

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

// Resolver makes the scopes of one pass.
type Resolver struct {
	State   *pass.State
	Library templates.Library
	// Cache lasts for as long as the spec stays the same.
	Cache *Cache

	arguments []argument
}

// Cache keeps what does not change from pass to pass. The zero value is empty.
type Cache struct {
	// settings has those of the templates whose settings have no tags.
	settings map[*templates.Definition]*Settings
	// aggregate is the list of a finished loop's outputs that was last asked for. Another loop asks once per item.
	aggregate struct {
		parent       *v1alpha1.NodeStatus
		field, value string
	}
}

// Scope is one place in a workflow's text. Scopes that are derived from one another share a limit on their work.
type Scope struct {
	*evaluation

	// call is the template whose text is being resolved. It is nil for the workflow's own fields.
	call *Call
	// user is the call that the value is for: call itself, or one below it.
	user *Call
	item *Item
	// hook is the hook whose step is being resolved.
	hook *Call
	// seesCallers adds the steps and tasks of the enclosing templates, which spec.volumes may name.
	seesCallers bool
	// strict turns off the stand-ins for outputs that were never produced.
	strict bool
	// blank stands in for an output that was never produced and has no default, where its tag would not parse.
	blank string
	// extra has the variables of one use, such as a metric's, and comes first.
	extra template.Map
}

// evaluation is the state of resolving one step.
type evaluation struct {
	*Resolver

	work int
	// failure is an error that a look-up met, which has no way to return it.
	failure error
	// perUser is set by a look-up whose answer depends on the scope's user.
	perUser bool
	// indirect holds the values that had tags of their own. One that is nil is being resolved.
	indirect map[indirectKey]*indirectValue
	// standIns are the values of variables that have none.
	standIns template.Map
}

type indirectKey struct {
	call, user *Call
	name       string
}

type indirectValue struct {
	text    string
	perUser bool
}

// Workflow is the scope of the workflow's own fields.
func (r *Resolver) Workflow() Scope { return Scope{evaluation: &evaluation{Resolver: r}} }

// In is the scope of the text of a call's template.
func (r *Resolver) In(c *Call) Scope { return r.Workflow().In(c) }

// Around is the scope of the step that makes a call.
func (r *Resolver) Around(c *Call) Scope { return r.In(c).around(c) }

// In moves to the text of a call's template.
func (s Scope) In(c *Call) Scope { return Scope{evaluation: s.evaluation, call: c, user: c} }

// around moves to the step that makes a call, and keeps the user.
func (s Scope) around(c *Call) Scope {
	c = c.Whole()
	outer := Scope{evaluation: s.evaluation, call: c.Boundary, user: s.user, item: c.Item, seesCallers: s.seesCallers, strict: s.strict}
	if c.Hook {
		outer.hook = c
	}
	return outer
}

// With adds variables that come before all others.
func (s Scope) With(extra template.Map) Scope {
	s.extra = extra
	return s
}

// SeeingCallers adds the steps and tasks of the enclosing templates.
func (s Scope) SeeingCallers() Scope {
	s.seesCallers = true
	return s
}

// Strict makes an output that was never produced an error, even within a hook.
func (s Scope) Strict() Scope {
	s.strict = true
	return s
}

// Spend implements [template.Meter].
func (e *evaluation) Spend(work int) {
	e.work += work
	e.State.Work.Spend(work)
}

// Allows implements [template.Meter].
func (e *evaluation) Allows(work int) bool { return e.State.Work.Affords(work) }

func (e *evaluation) checkWork() error {
	if e.work <= limits.StepWork {
		return nil
	}
	return fmt.Errorf("resolving one step's values takes %d MiB of work, which is over the limit of %d MiB", e.work>>20+1, limits.StepWork>>20)
}

// String replaces the tags of a text.
func (s Scope) String(text string) (string, error) {
	if !template.HasTags(text) {
		return text, nil
	}
	return resolve(s, func(v variables) (string, error) { return template.String(text, v) })
}

// Apply replaces the tags in every string of an API value.
func Apply[T any](s Scope, value T) (T, error) {
	return resolve(s, func(v variables) (T, error) { return template.Apply(value, v) })
}

// When evaluates a `when`, and also returns it with its tags replaced.
func (s Scope) When(when string) (holds bool, text string, err error) {
	text, err = s.parsed(when, "''", func(text string) (err error) {
		holds, err = template.WhenMetered(text, s)
		return err
	})
	return holds, text, err
}

// List resolves a withParam, which its caller parses.
func (s Scope) List(withParam string) (string, error) {
	text, err := s.parsed(withParam, "[]", func(text string) error {
		if s.user.InHook && !json.Valid([]byte(text)) {
			return errNotJSON
		}
		return nil
	})
	if errors.Is(err, errNotJSON) {
		return text, nil
	}
	return text, err
}

var errNotJSON = errors.New("not JSON")

// parsed resolves a text that has a syntax of its own. Where the stand-in for a missing output breaks that, blank
// takes its place, so that the rest of the clean-up still runs.
func (s Scope) parsed(written, blank string, parse func(string) error) (string, error) {
	var note string
	if s.user != nil {
		note = s.user.Note
	}
	text, err := s.String(written)
	if err != nil {
		return text, err
	}
	if err = parse(text); err == nil || s.user == nil || !s.user.InHook {
		return text, err
	}
	s.blank, s.user.Note = blank, note
	if second, problem := s.String(written); problem == nil && parse(second) == nil {
		return second, nil
	}
	return text, err
}

// Text evaluates an expression without braces, which may itself have tags.
func (s Scope) Text(expression string) (string, error) {
	expression, err := s.String(expression)
	if err != nil {
		return "", err
	}
	return resolve(s, func(v variables) (string, error) { return template.EvalString(expression, v) })
}

// Bool is [Scope.Text] for a condition.
func (s Scope) Bool(expression string) (bool, error) {
	expression, err := s.String(expression)
	if err != nil {
		return false, err
	}
	return s.ResolvedBool(expression)
}

// ResolvedBool evaluates a condition whose tags have been replaced already.
func (s Scope) ResolvedBool(expression string) (bool, error) {
	return resolve(s, func(v variables) (bool, error) { return template.EvalBool(expression, v) })
}

// resolve runs a substitution, again for each variable that turns out to need a stand-in. Stand-ins come last so
// that an expression can still make up for a missing value with `??`.
func resolve[T any](s Scope, substitute func(variables) (T, error)) (value T, err error) {
	for {
		if err = s.checkWork(); err != nil {
			return value, err
		}
		value, err = substitute(variables{s})
		if failure := s.failure; failure != nil {
			s.failure = nil
			return value, failure
		}
		missing, isMissing := errors.AsType[*template.UnresolvedError](err)
		if !isMissing || s.standIns[missing.Name] != nil {
			return value, err
		}
		standIn, exists := standInFor(s, missing.Name)
		if !exists {
			if node, _ := lacks(s, missing.Name); node != nil {
				missing.Absent = true
			}
			return value, err
		}
		if s.standIns == nil {
			s.standIns = template.Map{}
			defer func() { s.standIns = nil }()
		}
		s.standIns[missing.Name] = standIn
	}
}

// indirectly returns a value that has tags of its own, resolving it once for each place.
func (s Scope) indirectly(name string, compute func() (string, error)) string {
	key := indirectKey{s.call, s.user, name}
	value, begun := s.indirect[key]
	err := s.checkWork()
	switch {
	case value != nil:
		s.perUser = s.perUser || value.perUser
		return value.text
	case begun:
		err = fmt.Errorf("{{%s}} refers to itself", name)
	case len(s.indirect) >= limits.LoopItems:
		err = fmt.Errorf("{{%s}} needs more than the limit of %d other values", name, limits.LoopItems)
	}
	var text string
	if err == nil && s.failure == nil {
		if s.indirect == nil {
			s.indirect = map[indirectKey]*indirectValue{}
		}
		s.indirect[key] = nil
		text, err = compute()
		s.indirect[key] = &indirectValue{text, s.perUser}
		if err != nil {
			delete(s.indirect, key)
		}
	}
	if s.failure == nil {
		s.failure = err
	}
	return text
}

// WholeTag returns the variable of a text that is one tag and nothing else.
func WholeTag(text string) (string, bool) {
	inner, opens := strings.CutPrefix(strings.TrimSpace(text), "{{")
	inner, closes := strings.CutSuffix(inner, "}}")
	return strings.TrimSpace(inner), opens && closes && !strings.ContainsAny(inner, "{}=")
}
