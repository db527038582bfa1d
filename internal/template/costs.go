package template

import (
	"math"
	"reflect"
	"strings"
)

// sprigCost is for each byte given to a function of Sprig that has no estimate of its own.
const sprigCost = 8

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
	add("sprig.bcrypt sprig.htpasswd", func(arguments) float64 { return MaxWork / 3 })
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
	add("fromJSON sprig.fromJson sprig.mustFromJson", func(a arguments) float64 { return a.length(0) * 2 * parseCost })
	add("split splitAfter", func(a arguments) float64 { return occurrences(a.text(0), a.text(1)) * 2 * elementCost })
	add("sprig.splitList", func(a arguments) float64 { return occurrences(a.text(1), a.text(0)) * 2 * elementCost })
	add("sprig.split", func(a arguments) float64 { return occurrences(a.text(1), a.text(0)) * callCost })
	add("sprig.splitn", func(a arguments) float64 { return occurrences(a.text(2), a.text(0)) * callCost })
	add("sort median sprig.sortAlpha", func(a arguments) float64 { return a.length(0) * 2 * callCost })
	all[beforeSort] = all["sort"]
	add("sprig.snakecase sprig.kebabcase sprig.camelcase sprig.swapcase sprig.title sprig.untitle sprig.shuffle",
		func(a arguments) float64 { return a.length(0) * 4 * sprigCost })
	add("toJSON string", func(a arguments) float64 { return float64(weigh(a.at(0), 0)) * 8 })
	add("toJson", func(a arguments) float64 { return float64(weigh(a.at(0), 0)) * 4 })
	add("date timezone sprig.dateInZone sprig.date_in_zone sprig.htmlDateInZone", // These may read a time zone's file.
		func(a arguments) float64 { return 32<<10 + float64(weigh([]any(a), 0))*entryCost })
	add("..", func(a arguments) float64 { return max(0, a.number(1)-a.number(0)) * 8 })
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
	} else if v.CanFloat() {
		return v.Float()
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
