package template

import (
	"math"
	"reflect"
	"regexp/syntax"
	"strings"
)

// costs estimates, before the call, each function whose work or result can far outgrow its arguments.
// The others are paid for by the weight of what goes in and comes out.
var costs = func() map[string]func(arguments) float64 {
	all := map[string]func(arguments) float64{}
	add := func(names string, cost func(arguments) float64) {
		for name := range strings.FieldsSeq(names) {
			all[name] = cost
		}
	}
	add("len", func(a arguments) float64 { return float64(len(a.text(0))) })
	add("repeat", func(a arguments) float64 { return a.length(0) * a.number(1) })
	add("sprig.repeat", func(a arguments) float64 { return a.number(0) * a.length(1) })
	add("replace", func(a arguments) float64 { return occurrences(a.text(0), a.text(1)) * a.length(2) })
	add("sprig.replace", func(a arguments) float64 { return occurrences(a.text(2), a.text(0)) * a.length(1) })
	add("join trim sprig.join sprig.trimAll sprig.trimall",
		func(a arguments) float64 { return a.length(0) * a.length(1) })
	add("sprig.indent sprig.nindent", func(a arguments) float64 { return a.number(0) * occurrences(a.text(1), "\n") })
	add("sprig.wrapWith", func(a arguments) float64 { return a.length(1) * a.length(2) })
	add("sprig.randAlpha sprig.randAlphaNum sprig.randAscii sprig.randNumeric sprig.randBytes",
		func(a arguments) float64 { return a.number(0) * 1024 })
	add("sprig.bcrypt sprig.htpasswd", func(arguments) float64 { return maxWork / 3 })
	add("sprig.semver sprig.semverCompare", func(a arguments) float64 { return (a.length(0) + a.length(1)) * 1024 })
	add("sprig.addf sprig.add1f sprig.subf sprig.mulf sprig.divf",
		func(a arguments) float64 { return float64(len(a)*len(a)) * 256 })
	add("uniq sprig.uniq sprig.mustUniq", func(a arguments) float64 { return a.length(0) * float64(weigh(a.at(0), 0)) / 2 })
	add("sprig.without sprig.mustWithout", func(a arguments) float64 { return float64(len(a) * weigh(a.at(0), 0)) })
	add("sprig.deepCopy sprig.mustDeepCopy sprig.merge sprig.mustMerge sprig.mergeOverwrite sprig.mustMergeOverwrite",
		func(a arguments) float64 { return float64(weigh([]any(a), 0)) * 16 })
	add("sprig.until", func(a arguments) float64 { return countCost(0, a.number(0), 1) })
	add("sprig.untilStep", func(a arguments) float64 { return countCost(a.number(0), a.number(1), a.number(2)) })
	add("sprig.seq", sequenceCost)
	add("sprig.chunk sprig.mustChunk", func(a arguments) float64 { return math.Abs(a.number(0)) * elementCost })
	add("matches", func(a arguments) float64 { return matchCost(a.text(1), a.text(0)) })
	add("sprig.regexMatch sprig.mustRegexMatch sprig.regexFind sprig.mustRegexFind",
		func(a arguments) float64 { return matchCost(a.text(0), a.text(1)) })
	add("sprig.regexFindAll sprig.mustRegexFindAll sprig.regexSplit sprig.mustRegexSplit "+
		"sprig.regexReplaceAll sprig.mustRegexReplaceAll sprig.regexReplaceAllLiteral sprig.mustRegexReplaceAllLiteral",
		matchAllCost)
	add("jsonpath", func(a arguments) float64 { return queryCost(a.text(0), a.text(1)) })
	return all
}()

// arguments reads a call's arguments. One that is missing or of another type reads as zero.
type arguments []any

func (a arguments) at(i int) any {
	if i >= len(a) {
		return nil
	}
	return a[i]
}

func (a arguments) text(i int) string {
	text, _ := a.at(i).(string)
	return text
}

func (a arguments) number(i int) float64 {
	if v := reflect.ValueOf(a.at(i)); v.CanInt() {
		return float64(v.Int())
	}
	return 0
}

func (a arguments) length(i int) float64 {
	if v := reflect.ValueOf(a.at(i)); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
		return float64(v.Len())
	}
	return 0
}

func occurrences(text, part string) float64 { return float64(strings.Count(text, part) + 1) }

func countCost(start, stop, step float64) float64 {
	// Near the largest integer a counter wraps around and never reaches its end.
	if max(math.Abs(start), math.Abs(stop), math.Abs(step)) > 1<<52 {
		return math.Inf(1)
	}
	return math.Abs(stop-start) / max(math.Abs(step), 1) * 4 * elementCost
}

func sequenceCost(a arguments) float64 {
	if len(a) == 3 {
		return countCost(a.number(0), a.number(2), a.number(1))
	}
	return countCost(a.number(0), a.number(1), 1)
}

// matchCost is the worst case of one search: every instruction of the pattern runs for every byte.
func matchCost(pattern, text string) float64 {
	const longestPattern, compileCost = 4096, 256
	if len(pattern) > longestPattern {
		return math.Inf(1)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0 // The function itself reports it.
	}
	return instructions(parsed) * float64(compileCost+len(text))
}

func instructions(pattern *syntax.Regexp) float64 {
	count := float64(1 + len(pattern.Rune)/2)
	for _, part := range pattern.Sub {
		count += instructions(part)
	}
	return count * float64(max(1, pattern.Min, pattern.Max))
}

// matchAllCost allows for each search to read on to the end, as one for `a.*b|a` does. Only a pattern with
// both a choice and an open-ended repeat can do that.
func matchAllCost(a arguments) float64 {
	pattern := a.text(0)
	cost := matchCost(pattern, a.text(1))
	if repeats := strings.Count(pattern, "*") + strings.Count(pattern, "+") + strings.Count(pattern, ",}"); repeats > 0 &&
		(strings.Contains(pattern, "|") || strings.Contains(pattern, "(")) {
		cost *= 1 + a.length(1)/4
	}
	return cost + (a.length(1)+1)*a.length(2)
}

// queryCost allows for the parts of a JSONPath that visit a value more than once: descents, unions, and
// filters that go back to the root or match a pattern.
func queryCost(document, path string) float64 {
	const longestPath = 1024
	if len(path) > longestPath {
		return math.Inf(1)
	}
	size := float64(len(document) + 1)
	cost := (4*size + float64(len(path)*len(path))) * math.Pow(nesting(document), float64(strings.Count(path, "..")))
	for subscript := range strings.SplitSeq(path, "[") {
		cost *= occurrences(subscript, ",")
	}
	if strings.Contains(path, "(") {
		cost += occurrences(document, ",") * float64(len(path)) * elementCost
		cost *= math.Pow(occurrences(document, ","), max(0, float64(strings.Count(path, "$")-1)))
	}
	if strings.Contains(path, "=~") && strings.Contains(path, "{") {
		cost *= 1000
	}
	return cost
}

// nesting is at least the depth of a JSON text, even if its strings hold brackets.
func nesting(document string) float64 {
	depth, deepest, quoted := 0, 1, false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return float64(deepest)
}
