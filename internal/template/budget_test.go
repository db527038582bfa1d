package template

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var costlyExpressions = map[string]string{
	"nested loops":      `map(1..900, map(1..900, map(1..900, #)))`,
	"quiet loops":       `let r = 1..5000; all(r, all(r, all(r, true)))`,
	"doubled text":      `reduce(1..99, #acc + #acc, "a")`,
	"doubled list":      `toJson(reduce(1..99, [#acc, #acc], 1))`,
	"doubled map":       `reduce(1..99, ({a: #acc, b: #acc}), 1)`,
	"doubled syntax":    strings.Repeat("(", 60) + "item" + strings.Repeat(" ?: 1)", 60),
	"shared text":       `let s = repeat("a", 1000000); toJson(map(1..9999, s))`,
	"repeat":            `repeat(repeat("a", 999999), 999999)`,
	"replace":           `let s = repeat("a", 999999); replace(s, "", s)`,
	"join":              `join(map(1..9999, "a"), repeat("a", 999999))`,
	"split":             `split(repeat("a", 2000000), "")`,
	"uniq":              `uniq(1..200000)`,
	"matches":           `repeat("a", 999999) matches repeat("a{999}", 99)`,
	"sprig.repeat":      `sprig.repeat(99999999999, "a")`,
	"sprig.until":       `sprig.until(-99999999999)`,
	"sprig.untilStep":   `sprig.untilStep(9223372036854775800, 9223372036854775807, 5)`,
	"sprig.seq":         `sprig.seq(1, 1, 99999999999)`,
	"sprig.indent":      `sprig.indent(99999999999, "a")`,
	"sprig.randBytes":   `sprig.randBytes(99999999999)`,
	"sprig.bcrypt":      `map(1..99, sprig.bcrypt("a"))`,
	"sprig.set cycle":   `let d = {}; toJson(sprig.set(d, "d", d))`,
	"sprig.merge loop":  `let d = {}; map(1..999, sprig.merge(d, {a: d}, {a: d}, sprig.dict(string(#), d)))`,
	"regex replacement": `let s = repeat("a", 99999); sprig.regexReplaceAll("a", s, s)`,
	"regex rescans":     `sprig.regexFindAll("a.*b|a", repeat("a", 999999), -1)`,
	"jsonpath descents": `jsonpath(repeat("[", 99) + repeat("]", 99), "$" + repeat("..*", 20))`,
	"jsonpath unions":   `jsonpath(repeat("[", 99) + repeat("]", 99), "$" + repeat("[0,0,0,0]", 30))`,
}

func TestCostlyExpressionsFailInBoundedMemory(t *testing.T) {
	for name, expression := range costlyExpressions {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Eval(expression, testScope)
			runtime.ReadMemStats(&after)
			require.ErrorIs(t, err, ErrTooCostly)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20))
		})
	}
	_, err := Eval(`1..99999999999`, testScope)
	assert.ErrorContains(t, err, "memory budget exceeded")
}

func TestOneBudgetCoversAWholeValue(t *testing.T) {
	texts := strings.Fields(strings.Repeat("{{item}} ", 1000))
	_, err := Apply(texts, Map{"item": strings.Repeat("a", 1<<20)})
	assert.ErrorIs(t, err, ErrTooCostly)
}

func BenchmarkCostlyExpressions(b *testing.B) {
	for name, expression := range costlyExpressions {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Eval(expression, testScope); err == nil {
					b.Fatal("the expression did not fail")
				}
			}
		})
	}
}
