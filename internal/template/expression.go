package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"
)

// Variable is a variable that an expression reads.
type Variable struct {
	// Name is dotted, however the expression spells it. It may name a whole group, such as "workflow.labels".
	Name string
	// Partial means that the rest of the name is computed, as in steps[name].status.
	Partial bool
	// Optional means that the expression copes with its absence, by ??, ?. or a comparison with nil.
	Optional bool
}

// Variables checks an expression, written without braces, and lists the variables that it reads.
func Variables(expression string) ([]Variable, error) {
	compiled, err := compile(expression)
	if err != nil {
		return nil, err
	}
	return slices.Clone(compiled.variables), nil
}

// Eval evaluates an expression that is written without braces. A variable that the scope lacks reads as nil.
// If the expression then fails or gives nil, the error is an [*UnresolvedError]. The value is never nil.
func Eval(expression string, scope Scope) (any, error) {
	e := newEvaluation(scope)
	defer e.finish()
	return e.run(expression, false)
}

// EvalBool is [Eval] for a condition.
func EvalBool(expression string, scope Scope) (bool, error) {
	value, err := Eval(expression, scope)
	if err != nil {
		return false, err
	}
	result, ok := value.(bool)
	if !ok {
		return false, fmt.Errorf("expression %q gives a %T, not true or false", excerpt(expression), value)
	}
	return result, nil
}

// EvalString is [Eval] followed by [Format].
func EvalString(expression string, scope Scope) (string, error) {
	value, err := Eval(expression, scope)
	if err != nil {
		return "", err
	}
	return Format(value)
}

// evaluation is one call into this package. All of its expressions share one budget.
type evaluation struct {
	budget

	scope Scope
	// programs and documents are those that this call has paid for.
	programs  map[string]*compiled
	documents []parsed
	// growth is how many bytes the tags have added.
	growth int

	// strict makes a missing variable an error at once. Otherwise unresolved explains a later failure.
	strict     bool
	unresolved *UnresolvedError
	// stays means that the tag has read an [AsWritten].
	stays bool
}

func newEvaluation(scope Scope) evaluation {
	meter, _ := scope.(Meter)
	return evaluation{budget: budget{meter: meter}, scope: scope}
}

// program pays for compiling an expression once in a call, whether or not it is cached, and for one run.
func (e *evaluation) program(source string) (*compiled, error) {
	if e.programs == nil {
		e.programs = map[string]*compiled{}
	}
	if program := e.programs[source]; program != nil {
		return program, e.spend(runCost + len(source))
	}
	if err := checkLength("expression", source); err != nil {
		return nil, err
	}
	if err := e.spend(runCost + compileCost*len(source)); err != nil {
		return nil, expressionError(source, err)
	}
	program, err := compile(source)
	e.programs[source] = program
	return program, err
}

func (e *evaluation) run(source string, strict bool) (any, error) {
	compiled, err := e.program(source)
	if err != nil {
		return nil, err
	}
	e.strict, e.unresolved, e.stays = strict, nil, false
	value, err := vm.Run(compiled.program, e)
	switch {
	case e.stays:
		return nil, errForeignTag
	case err == nil && value != nil:
		return value, nil
	case e.unresolved != nil && !errors.Is(err, ErrTooCostly):
		return nil, e.unresolved
	case err == nil:
		err = errors.New("it gives nil")
	}
	return nil, expressionError(source, err)
}

// expressionError drops the library's drawing of the source, which takes several lines.
func expressionError(source string, err error) error {
	var located *file.Error
	if errors.As(err, &located) {
		if err = located.Unwrap(); !errors.Is(err, ErrTooCostly) {
			err = errors.New(excerpt(located.Message))
		}
	}
	return fmt.Errorf("expression %q: %w", excerpt(source), err)
}

// variable resolves a chain of members, such as steps["a-b"].status.
func (e *evaluation) variable(optional bool, path ...any) (any, error) {
	names := make([]string, 0, len(path))
	for _, part := range path {
		name, ok := part.(string)
		if !ok {
			break
		}
		names = append(names, name)
	}
	name := strings.Join(names, ".")
	if err := e.spend(lookupCost + len(name)*len(names)); err != nil {
		return nil, err
	}
	value, found, err := e.lookup(name)
	// A variable that is not a string may have members of its own.
	for !found && len(names) > 1 {
		names = names[:len(names)-1]
		value, found = e.scope.Lookup(strings.Join(names, "."))
		if _, text := value.(string); text {
			value, found = nil, false
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if text, lacking := value.(AsWritten); lacking {
		if optional {
			return nil, nil
		} else if e.stays = e.strict; e.stays {
			return nil, errForeignTag
		}
		value = string(text)
	}
	for _, member := range path[len(names):] {
		if value != nil {
			value = runtime.Fetch(value, member)
		}
	}
	if value != nil || optional {
		return value, nil
	}
	missing := &UnresolvedError{Name: excerpt(name), Absent: found}
	if e.strict && !found {
		e.unresolved = missing
		return nil, missing
	}
	if e.unresolved == nil {
		e.unresolved = missing
	}
	return nil, nil
}

// lookup prefers a group to a variable of the same name, as Argo does: inputs.parameters is a map here.
func (e *evaluation) lookup(name string) (value any, found bool, err error) {
	var members []string
	if lister, ok := e.scope.(Lister); ok {
		members = lister.Names(name + ".")
	}
	if len(members) == 0 {
		value, found = e.scope.Lookup(name)
		return value, found, nil
	}
	if err := e.spend(lookupCost * len(members)); err != nil {
		return nil, true, err
	}
	group := map[string]any{}
	for _, member := range members {
		if value, found := e.scope.Lookup(member); found {
			insert(group, member[len(name)+1:], value)
		}
	}
	return group, true, nil
}

func insert(group map[string]any, name string, value any) {
	head, rest, dotted := strings.Cut(name, ".")
	child, isGroup := group[head].(map[string]any)
	switch {
	case dotted && !isGroup:
		child = map[string]any{}
		group[head] = child
		insert(child, rest, value)
	case dotted:
		insert(child, rest, value)
	case !isGroup:
		group[head] = value
	}
}
