package template

import (
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/internal/limits"
)

// When evaluates a `when` condition whose tags have been replaced. An empty one is true.
//
// The language is govaluate's, with bare words as strings, so `heads == heads` is true.
func When(text string) (bool, error) { return WhenMetered(text, nil) }

// WhenMetered is [When], and tells a meter of its work. The meter may be nil.
func WhenMetered(text string, meter Meter) (bool, error) {
	if text == "" {
		return true, nil
	}
	p := whenParser{budget: budget{meter: meter}}
	defer p.finish()
	condition, err := p.parse(text)
	if err != nil {
		return false, err
	}
	value, err := condition()
	if err != nil {
		return false, whenError(text, err)
	}
	result, ok := value.(bool)
	if !ok {
		return false, whenError(text, fmt.Errorf("it gives %s, not true or false", describe(value)))
	}
	return result, nil
}

// WhenIn replaces the tags of a `when` condition and evaluates it. It also returns the text that it evaluated.
func WhenIn(text string, scope Scope) (holds bool, resolved string, err error) {
	if resolved, err = String(text, scope); err != nil {
		return false, "", err
	}
	meter, _ := scope.(Meter)
	holds, err = WhenMetered(resolved, meter)
	return holds, resolved, err
}

// CheckWhen reports a mistake in the syntax of a `when` condition that has no tags.
func CheckWhen(text string) error {
	if text == "" {
		return nil
	}
	_, err := new(whenParser).parse(text)
	return err
}

func whenError(text string, err error) error {
	return fmt.Errorf("invalid 'when' expression '%s': %w", excerpt(text), err)
}

// whenTerm is evaluated on demand, so that && and || can leave their right side alone.
type whenTerm func() (any, error)

func (p *whenParser) parse(text string) (whenTerm, error) {
	if err := checkLength("when", text); err != nil {
		return nil, err
	}
	p.spent += runCost + compileCost*len(text)
	term, err := p.parseWith(text, sameQuote)
	if err == nil {
		return term, nil
	}
	if term, otherErr := p.parseWith(text, anyQuote); otherErr == nil {
		return term, nil
	}
	return nil, whenError(text, err)
}

func (p *whenParser) parseWith(text string, quotes quoteRule) (term whenTerm, err error) {
	if p.tokens, err = scanWhen(text, quotes); err != nil {
		return nil, err
	}
	if term, err = p.binary(1, 0); err == nil && len(p.tokens) > 0 {
		err = p.unexpected()
	}
	return term, err
}

// whenPrecedence ranks the binary operators from 1, the loosest. All group from the left.
var whenPrecedence = func() map[string]int {
	ranks := map[string]int{}
	for i, level := range []string{"? : ??", "||", "&&", "== != > >= < <= =~ !~ in", "& | ^", "<< >>", "+ -", "* / %", "**"} {
		for operator := range strings.FieldsSeq(level) {
			ranks[operator] = i + 1
		}
	}
	return ranks
}()

type whenParser struct {
	budget

	tokens []whenToken
}

func (p *whenParser) accept(operator string) bool {
	if len(p.tokens) == 0 || p.tokens[0].operator != operator {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *whenParser) unexpected() error {
	switch {
	case len(p.tokens) == 0:
		return errors.New("it ends too early; put text that may be empty in quotes")
	case p.tokens[0].operator != "":
		return fmt.Errorf("%s is not expected there; put text that may be empty in quotes", p.tokens[0].operator)
	}
	return fmt.Errorf("an operator is missing before %s; put text with spaces in quotes", describe(p.tokens[0].value))
}

func (p *whenParser) binary(loosest, depth int) (whenTerm, error) {
	left, err := p.unary(depth)
	for err == nil && len(p.tokens) > 0 && whenPrecedence[p.tokens[0].operator] >= loosest {
		operator := p.tokens[0].operator
		p.tokens = p.tokens[1:]
		var right whenTerm
		right, err = p.binary(whenPrecedence[operator]+1, depth)
		left = p.combine(operator, left, right)
	}
	return left, err
}

func (p *whenParser) combine(operator string, left, right whenTerm) whenTerm {
	return func() (any, error) {
		a, err := left()
		if err != nil {
			return nil, err
		}
		if value, settled := shortCircuit(operator, a); settled {
			return value, nil
		}
		b, err := right()
		if err != nil {
			return nil, err
		}
		return p.operate(operator, a, b)
	}
}

func (p *whenParser) unary(depth int) (whenTerm, error) {
	if depth > limits.Depth {
		return nil, errTooDeep
	}
	for _, operator := range []string{"!", "-", "~"} {
		if p.accept(operator) {
			operand, err := p.unary(depth + 1)
			return func() (any, error) { return negate(operator, operand) }, err
		}
	}
	if p.accept("(") {
		return p.parenthesized(depth + 1)
	}
	if len(p.tokens) > 0 && p.tokens[0].operator == ")" { // (a == ) comes of an empty value, and is false.
		return func() (any, error) { return nil, nil }, nil
	}
	if len(p.tokens) == 0 || p.tokens[0].operator != "" {
		return nil, p.unexpected()
	}
	value := p.tokens[0].value
	p.tokens = p.tokens[1:]
	return func() (any, error) { return value, nil }, nil
}

// parenthesized reads one term, or a list of them for `in`.
func (p *whenParser) parenthesized(depth int) (whenTerm, error) {
	var terms []whenTerm
	for more := true; more; more = p.accept(",") {
		term, err := p.binary(1, depth)
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	if !p.accept(")") {
		return nil, p.unexpected()
	}
	if len(p.tokens) > 0 && (p.tokens[0].operator == "" || p.tokens[0].operator == "(") {
		return nil, errors.New("an operator is missing after a closing parenthesis")
	}
	if len(terms) == 1 {
		return terms[0], nil
	}
	return func() (any, error) {
		list := make([]any, len(terms))
		for i, term := range terms {
			var err error
			if list[i], err = term(); err != nil {
				return nil, err
			}
		}
		return list, nil
	}, nil
}
