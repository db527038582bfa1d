// Package template implements the small languages inside a workflow: {{variable}} tags, {{= expressions}},
// `when` conditions, `depends` conditions and durations.
//
// Substitution is a single pass, so a value is never scanned for tags, and variables are looked up one at a
// time, so a large workflow costs no more than a small one. Every call does a bounded amount of work.
//
// `when` has the language of the govaluate library, and a test compares the two. The library itself is not used:
// it cannot count its work or bound its depth, it ignores whatever follows a closing parenthesis without an
// operator, and of 30,000 generated conditions it panicked on 24 (go test -run Govaluate -v -when-samples 30000).
package template

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/argoproj/pkg/strftime"
)

// Scope gives the variables' values by dotted name, such as "steps.build.outputs.result".
type Scope interface {
	// Lookup returns a variable's value, as a rule a string. Expressions see other types as they are, and tags
	// print them as JSON. A nil value that is found is an absent output, which only `??` can make up for.
	Lookup(name string) (value any, found bool)
}

// AsWritten is the value of a variable that has none yet, or never will. A tag that needs it stays as it is written,
// and an expression without braces sees this text.
type AsWritten string

// Lister is a Scope whose groups of variables can be used whole, as in `keys(workflow.labels)`.
type Lister interface {
	Scope
	// Names returns the full names of all variables that start with prefix, which ends in a dot.
	// It is asked about every variable of an expression, so it must be quick to say that there are none.
	Names(prefix string) []string
}

// ScopeFunc makes a Scope of a function.
type ScopeFunc func(name string) (value any, found bool)

// Lookup implements [Scope].
func (f ScopeFunc) Lookup(name string) (any, bool) { return f(name) }

// Map is a Scope of a few fixed variables.
type Map map[string]any

// Lookup implements [Scope].
func (m Map) Lookup(name string) (any, bool) {
	value, found := m[name]
	return value, found
}

// Names implements [Lister].
func (m Map) Names(prefix string) []string {
	var names []string
	for name := range m {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// Chain is a Scope that asks each of its members in turn.
type Chain []Scope

// Lookup implements [Scope].
func (c Chain) Lookup(name string) (any, bool) {
	for _, scope := range c {
		if value, found := scope.Lookup(name); found {
			return value, true
		}
	}
	return nil, false
}

// Names implements [Lister].
func (c Chain) Names(prefix string) []string {
	var names []string
	for _, scope := range c {
		if lister, ok := scope.(Lister); ok {
			names = append(names, lister.Names(prefix)...)
		}
	}
	return names
}

// Spend implements [Meter], for the first member that is one.
func (c Chain) Spend(work int) {
	if meter := c.meter(); meter != nil {
		meter.Spend(work)
	}
}

// Allows implements [Meter] likewise.
func (c Chain) Allows(work int) bool {
	meter := c.meter()
	return meter == nil || meter.Allows(work)
}

func (c Chain) meter() Meter {
	for _, scope := range c {
		if meter, ok := scope.(Meter); ok {
			return meter
		}
	}
	return nil
}

// IsVariable reports whether a name is one that must resolve. Any other tag that the scope lacks is left as
// text, since it may be meant for Helm, Jinja or `docker --format`. So is a bare {{item}}, which Ansible uses.
func IsVariable(name string) bool {
	root, _, dotted := strings.Cut(name, ".")
	switch root {
	case "item", "workflow", "inputs", "outputs", "steps", "tasks", "pod":
		return dotted
	}
	return false
}

// UnresolvedError is a variable without a value.
type UnresolvedError struct {
	Name string
	// Absent means that the variable is an output that its step ended without. Otherwise it is unknown.
	Absent bool
}

func (e *UnresolvedError) Error() string {
	if e.Absent {
		return fmt.Sprintf("{{%s}} has no value, since its step did not produce it (an absent optional): give the output a default, or use ??", e.Name)
	}
	return fmt.Sprintf("failed to resolve {{%s}}", e.Name)
}

// CreationTimestamp returns the value of workflow.creationTimestamp, or of one of its forms: .RFC3339, .s for
// Unix seconds, or a strftime letter. It reports false for any other name.
func CreationTimestamp(name string, created time.Time) (string, bool) {
	form, ok := strings.CutPrefix(name, "workflow.creationTimestamp")
	if !ok {
		return "", false
	}
	created = created.UTC()
	switch form {
	case "", ".RFC3339":
		return created.Format(time.RFC3339), true
	case ".s":
		return strconv.FormatInt(created.Unix(), 10), true
	}
	if len(form) != 2 || form[0] != '.' || strftime.FormatChars[rune(form[1])] == "" {
		return "", false
	}
	return strftime.Format("%"+form[1:], created), true
}
