package template

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
)

func describe(value any) string {
	if text, ok := value.(string); ok {
		return fmt.Sprintf("the text %q", excerpt(text))
	}
	return excerpt(fmt.Sprint(value))
}

// shortCircuit settles an operator by its left side. `c ? a` gives nil unless c holds, and `:` replaces a nil.
func shortCircuit(operator string, left any) (value any, settled bool) {
	switch operator {
	case "&&":
		return false, left == false
	case "||":
		return true, left == true
	case "?":
		return nil, left == false
	case ":", "??":
		return left, left != nil
	}
	return nil, false
}

func negate(operator string, operand whenTerm) (any, error) {
	value, err := operand()
	if err != nil {
		return nil, err
	}
	truth, isBool := value.(bool)
	number, isNumber := value.(float64)
	switch {
	case operator == "!" && isBool:
		return !truth, nil
	case operator == "-" && isNumber:
		return -number, nil
	case operator == "~" && isNumber:
		return float64(^int64(number)), nil
	}
	return nil, fmt.Errorf("%s cannot be used on %s", operator, describe(value))
}

func (p *whenParser) operate(operator string, a, b any) (any, error) {
	if err := p.spend(weigh(a, 0) + weigh(b, 0)); err != nil {
		return nil, err
	}
	if operator == "=~" || operator == "!~" {
		return p.match(operator, a, b)
	}
	if value, ok := operateOnAny(operator, a, b); ok {
		return value, nil
	}
	x, leftNumber := a.(float64)
	y, rightNumber := b.(float64)
	if operation := arithmetic[operator]; operation != nil && leftNumber && rightNumber {
		return operation(x, y), nil
	}
	if value, ok := compare[float64](operator, a, b); ok {
		return value, nil
	}
	if value, ok := compare[string](operator, a, b); ok {
		return value, nil
	}
	return nil, mismatch(operator, a, b)
}

func mismatch(operator string, a, b any) error {
	err := fmt.Errorf("%s cannot be used on %s and %s", operator, describe(a), describe(b))
	if operator == "-" || operator == "/" {
		return fmt.Errorf("%w; put text that holds a %s in quotes", err, operator)
	}
	return err
}

func operateOnAny(operator string, a, b any) (value any, ok bool) {
	switch operator {
	case "==", "!=":
		return reflect.DeepEqual(a, b) == (operator == "=="), true
	case "&&", "||":
		_, leftBool := a.(bool)
		_, rightBool := b.(bool)
		return b, leftBool && rightBool
	case "?":
		return b, a == true
	case ":", "??":
		return b, true
	case "in":
		list, isList := b.([]any)
		if !isList {
			list = []any{b}
		}
		return slices.ContainsFunc(list, func(element any) bool { return reflect.DeepEqual(a, element) }), true
	case "+":
		_, leftText := a.(string)
		_, rightText := b.(string)
		return fmt.Sprintf("%v%v", a, b), leftText || rightText
	}
	return nil, false
}

var arithmetic = map[string]func(x, y float64) float64{
	"+":  func(x, y float64) float64 { return x + y },
	"-":  func(x, y float64) float64 { return x - y },
	"*":  func(x, y float64) float64 { return x * y },
	"/":  func(x, y float64) float64 { return x / y },
	"%":  math.Mod,
	"**": math.Pow,
	"&":  func(x, y float64) float64 { return float64(int64(x) & int64(y)) },
	"|":  func(x, y float64) float64 { return float64(int64(x) | int64(y)) },
	"^":  func(x, y float64) float64 { return float64(int64(x) ^ int64(y)) },
	"<<": func(x, y float64) float64 { return float64(uint64(x) << uint64(y)) },
	">>": func(x, y float64) float64 { return float64(uint64(x) >> uint64(y)) },
}

func compare[T cmp.Ordered](operator string, a, b any) (result, ok bool) {
	x, leftOK := a.(T)
	y, rightOK := b.(T)
	ok = leftOK && rightOK
	switch operator {
	case "<":
		return x < y, ok
	case "<=":
		return x <= y, ok
	case ">":
		return x > y, ok
	case ">=":
		return x >= y, ok
	}
	return false, false
}

func (p *whenParser) match(operator string, a, b any) (any, error) {
	text, leftText := a.(string)
	pattern, rightText := b.(string)
	if !leftText || !rightText {
		return nil, mismatch(operator, a, b)
	}
	cost, err := p.searchCost(pattern, text)
	if err == nil {
		err = p.spendEstimate(cost)
	}
	if err != nil {
		return nil, err
	}
	matched, err := regexp.MatchString(pattern, text)
	return matched == (operator == "=~"), err
}
