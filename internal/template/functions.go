package template

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/Masterminds/sprig/v3"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
)

// functions are Argo's additions to the expression language, and the built-ins whose cost is checked first.
var functions = sync.OnceValue(func() map[string]any {
	all := map[string]any{
		"asInt":    builtin.Int,
		"asFloat":  builtin.Float,
		"toJson":   toJSON,
		"jsonpath": (*evaluation).queryJSON,
		"..":       func(from, to any) []int { return runtime.MakeRange(runtime.ToInt(from), runtime.ToInt(to)) },
		"matches":  func(text, pattern string) (bool, error) { return regexp.MatchString(pattern, text) },
		beforeSort: func(list any) any { return list },
		"len":      builtin.Len,
		"repeat":   strings.Repeat,
	}
	for _, function := range builtin.Builtins {
		switch {
		case costs[function.Name] == nil || all[function.Name] != nil:
		case function.Safe != nil:
			all[function.Name] = func(arguments ...any) (any, error) {
				value, _, err := function.Safe(arguments...)
				return value, err
			}
		case function.Fast != nil:
			all[function.Name] = function.Fast
		default:
			all[function.Name] = function.Func
		}
	}
	for name, function := range sprig.GenericFuncMap() {
		all["sprig."+name] = function
	}
	return all
})

func checkFunction(name string) error {
	short, fromSprig := strings.CutPrefix(name, "sprig.")
	switch {
	case functions()[name] == nil:
		return fmt.Errorf("there is no function %s", excerpt(name))
	case !fromSprig:
		return nil
	case short == "env" || short == "expandenv":
		return fmt.Errorf("%s is not available, since it would read the controller's environment", name)
	case short == "getHostByName":
		return fmt.Errorf("%s is not available, since it would make the controller wait for the network", name)
	case strings.HasPrefix(short, "gen") || short == "derivePassword" || short == "buildCustomCert":
		return fmt.Errorf("%s is not available, since its work has no small bound: make keys in a step", name)
	}
	return nil
}

// call pays for a function and then runs it. The virtual machine turns a panic into an error.
func (e *evaluation) call(name string, arguments ...any) (any, error) {
	function := reflect.ValueOf(functions()[name])
	if name == "jsonpath" {
		function = reflect.ValueOf(e.queryJSON)
	}
	in, err := convertArguments(function.Type(), arguments)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	if err := e.pay(name, arguments); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if strings.Contains(strings.ToLower(name), "merge") {
		// Merging a map into itself would recurse until the stack is gone, which cannot be recovered from.
		deepCopy := functions()["sprig.deepCopy"].(func(any) any)
		for i := 1; i < len(in); i++ {
			in[i] = reflect.ValueOf(deepCopy(in[i].Interface()))
		}
	}
	out := function.Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return nil, fmt.Errorf("%s: %w", name, out[1].Interface().(error))
	}
	return out[0].Interface(), nil
}

// pay spends what a call is estimated to cost.
func (e *evaluation) pay(name string, a arguments) error {
	work := float64(callCost)
	if pattern, text, matches := regexpArguments(name, a); matches {
		cost, err := e.searchCost(pattern, text)
		if err != nil {
			return err
		}
		if strings.Contains(name, "All") || strings.Contains(name, "Split") {
			cost = cost*rescans(pattern, text) + (a.length(1)+1)*(elementCost+a.length(2))
		}
		work += cost
	} else if cost := costs[name]; cost != nil {
		work += cost(a)
	} else if strings.HasPrefix(name, "sprig.") {
		work += sprigCost * float64(weigh([]any(a), 0))
	}
	return e.spendEstimate(work)
}

func convertArguments(function reflect.Type, arguments []any) ([]reflect.Value, error) {
	const mostArguments = 256
	fixed := function.NumIn()
	if function.IsVariadic() {
		fixed--
	}
	if len(arguments) < fixed || (len(arguments) > fixed && !function.IsVariadic()) {
		return nil, fmt.Errorf("takes %d arguments, not %d", fixed, len(arguments))
	}
	if len(arguments) > mostArguments {
		return nil, fmt.Errorf("has %d arguments, over the limit of %d", len(arguments), mostArguments)
	}
	in := make([]reflect.Value, len(arguments))
	for i, argument := range arguments {
		want := function.In(min(i, fixed))
		if i >= fixed {
			want = want.Elem()
		}
		switch value := reflect.ValueOf(argument); {
		case argument == nil:
			in[i] = reflect.Zero(want)
		case value.Type().AssignableTo(want):
			in[i] = value
		case value.CanInt() && (reflect.Zero(want).CanInt() || reflect.Zero(want).CanFloat()):
			in[i] = value.Convert(want)
		default:
			return nil, fmt.Errorf("takes a %s as argument %d, not a %T", want, i+1, argument)
		}
	}
	return in, nil
}

func toJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}
