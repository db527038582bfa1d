package validate

import (
	"fmt"
	"maps"
	"slices"

	"sluice.dev/sluice/internal/suggest"
)

// Reviewer is a [Resolver] that also wants to hear of likely mistakes: what is accepted, as it is by Argo, but
// will not do what was meant. They are looked for only if the resolver is a Reviewer.
type Reviewer interface {
	Resolver
	Warn(Problem)
}

// findings gathers what is wrong with one object. Its methods check single fields, and know nothing of the rest.
type findings struct {
	namespace string
	problems  Problems

	// reviewer may be nil.
	reviewer Reviewer
	warnings int
	// warnOnly is set within asWarnings.
	warnOnly bool

	// uncalled is set while the templates are checked that nothing is known to call.
	uncalled bool
}

func (f *findings) full() bool { return len(f.problems) >= maxProblems }

func (f *findings) add(at *path, cause, suggestion string) {
	if !f.full() {
		f.problems = append(f.problems, at.problem(cause, suggestion))
	}
}

// cannotRun reports what Argo accepts and then fails on. In a template that is never called it does no harm.
func (f *findings) cannotRun(at *path, cause, suggestion string) {
	if f.uncalled {
		f.warn(at, cause, suggestion)
	} else {
		f.add(at, cause, suggestion)
	}
}

// reviewing reports whether more warnings are wanted.
func (f *findings) reviewing() bool { return f.reviewer != nil && f.warnings < maxProblems }

func (f *findings) warn(at *path, cause, suggestion string) {
	if f.reviewing() {
		f.warnings++
		f.reviewer.Warn(at.problem(cause, suggestion))
	}
}

// asWarnings runs a check whose problems do not keep a workflow from running.
func (f *findings) asWarnings(check func()) {
	if !f.reviewing() {
		return
	}
	before, outer := len(f.problems), f.warnOnly
	f.warnOnly = true
	check()
	f.warnOnly = outer
	for _, problem := range f.problems[before:] {
		f.warnings++
		f.reviewer.Warn(problem)
	}
	f.problems = f.problems[:before]
}

func (f *findings) notUnique(owner *path, name string) {
	f.add(owner.field("name"), fmt.Sprintf("%q is not unique", clip(name)), "")
}

// undefined reports a name that is not among the known ones.
func undefined[V any](f *findings, at *path, what, name string, known map[string]V) {
	if !f.full() {
		f.add(at, fmt.Sprintf("%s %q is not defined", what, clip(name)), suggest.DidYouMean(name, candidates(known)))
	}
}

// candidates lists the names that a mistyped one is compared with. Thousands of them were not typed by a
// person, and would make each problem costly.
func candidates[V any](known map[string]V) []string {
	if len(known) > 1000 {
		return nil
	}
	return slices.Collect(maps.Keys(known))
}
