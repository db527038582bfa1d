package template

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/limits"
)

// Result is a way in which a task may have ended.
type Result string

// The results that `depends` can ask for.
const (
	Succeeded    Result = "Succeeded"
	Failed       Result = "Failed"
	Errored      Result = "Errored"
	Skipped      Result = "Skipped"
	Omitted      Result = "Omitted"
	Daemoned     Result = "Daemoned"
	AnySucceeded Result = "AnySucceeded"
	AllFailed    Result = "AllFailed"
)

var results = []Result{Succeeded, Failed, Errored, Skipped, Omitted, Daemoned, AnySucceeded, AllFailed}

// Operand is one mention of a task. Result is empty if the task's name stands alone.
type Operand struct {
	Task   string
	Result Result
}

// Depends is a parsed `depends` condition. It is immutable, and its slices must not be modified.
type Depends struct {
	// Tasks lists each named task once, in the order of first mention.
	Tasks    []string
	Operands []Operand

	holds condition
}

type condition func(is func(task string, result Result) bool) bool

// Eval reports whether the condition holds, given which results each task has. An empty condition does.
func (d *Depends) Eval(is func(task string, result Result) bool) bool {
	return d.holds == nil || d.holds(is)
}

var dependsToken = regexp.MustCompile(`[a-zA-Z0-9][-a-zA-Z0-9_.]*|&&|[=!]=|\|\||\S`)

// ParseDepends reads a condition such as "a && (b.Failed || !c.Skipped)".
func ParseDepends(text string) (*Depends, error) {
	if err := checkLength("depends", text); err != nil {
		return nil, err
	}
	p := dependsParser{tokens: dependsToken.FindAllString(text, -1), seen: map[string]bool{}}
	if len(p.tokens) == 0 {
		return &Depends{}, nil
	}
	var err error
	if p.holds, err = p.either(0); err == nil && len(p.tokens) > 0 {
		err = fmt.Errorf("expected && or || before %q", excerpt(p.tokens[0]))
	}
	if err != nil {
		return nil, fmt.Errorf("depends %q: %w", excerpt(text), err)
	}
	return &p.Depends, nil
}

type dependsParser struct {
	Depends

	tokens []string
	seen   map[string]bool
}

func (p *dependsParser) accept(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *dependsParser) either(depth int) (condition, error) {
	return p.list("||", true, func() (condition, error) {
		return p.list("&&", false, func() (condition, error) { return p.comparison(depth) })
	})
}

// comparison reads a term, or two that are compared, as in "a.Failed != b.Failed".
func (p *dependsParser) comparison(depth int) (condition, error) {
	left, err := p.term(depth)
	equal := p.accept("==")
	if err != nil || !equal && !p.accept("!=") {
		return left, err
	}
	right, err := p.term(depth)
	return func(is func(string, Result) bool) bool { return left(is) == right(is) == equal }, err
}

// list reads terms joined by an operator, whose value is settled by the first term that equals decisive.
func (p *dependsParser) list(operator string, decisive bool, next func() (condition, error)) (condition, error) {
	var terms []condition
	for more := true; more; more = p.accept(operator) {
		term, err := next()
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	return func(is func(string, Result) bool) bool {
		for _, term := range terms {
			if term(is) == decisive {
				return decisive
			}
		}
		return !decisive
	}, nil
}

var errTooDeep = fmt.Errorf("it nests deeper than the limit of %d, to level %d or more", limits.Depth, limits.Depth+1)

func (p *dependsParser) term(depth int) (condition, error) {
	switch {
	case depth > limits.Depth:
		return nil, errTooDeep
	case len(p.tokens) == 0:
		return nil, errors.New("it ends where a task is expected")
	case p.accept("!"):
		inner, err := p.term(depth + 1)
		return func(is func(string, Result) bool) bool { return !inner(is) }, err
	case p.accept("("):
		inner, err := p.either(depth + 1)
		if err == nil && !p.accept(")") {
			err = errors.New("a parenthesis is not closed")
		}
		return inner, err
	}
	return p.operand()
}

func (p *dependsParser) operand() (condition, error) {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	if c := token[0]; (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
		return nil, fmt.Errorf("expected a task, not %q", token)
	}
	task, suffix, qualified := strings.Cut(token, ".")
	result := Result(suffix)
	if qualified && !slices.Contains(results, result) {
		return nil, fmt.Errorf("task result %q of task %q is not one of %v", excerpt(suffix), excerpt(task), results)
	}
	p.Operands = append(p.Operands, Operand{Task: task, Result: result})
	if !p.seen[task] {
		p.seen[task] = true
		p.Tasks = append(p.Tasks, task)
	}
	return func(is func(string, Result) bool) bool {
		if qualified {
			return is(task, result)
		}
		return is(task, Succeeded) || is(task, Skipped) || is(task, Daemoned)
	}, nil
}
