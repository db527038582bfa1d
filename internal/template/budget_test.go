package template

import (
	"fmt"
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
	"range":             `1..99999999999`,
	"folded ranges":     `"a" matches "(?i)" + repeat("[B-\U0001e942]", 400)`,
	"time zones":        `map(1..99999, timezone("Europe/Paris"))`,
	"sorts":             `let l = map(1..50000, # * 7919 % 10007); map(1..99, len(sort(l)))`,
	"sortBy":            `let l = map(1..20000, # * 7919 % 10007); map(1..99, len(sortBy(l, #)))`,
	"parsing":           `let s = toJson(1..99999); map(1..99, len(fromJSON(s)))`,
	"case changes":      `let s = repeat("aB ", 99999); map(1..999, len(sprig.snakecase(s)))`,
	"long search":       `let s = repeat("a", 99999); map(1..999, s matches "(a|aa)*a{20}b")`,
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
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(96<<20))
			assert.Regexp(t, `limit (of|is) \d+`, err.Error())
		})
	}
}

func TestOneBudgetCoversAWholeValue(t *testing.T) {
	texts := strings.Fields(strings.Repeat("{{item}} ", 1000))
	_, err := Apply(texts, Map{"item": strings.Repeat("a", 1<<20)})
	assert.ErrorIs(t, err, ErrTooCostly)
}

func TestManyCheapTagsShareTheBudget(t *testing.T) {
	texts := make([]string, 20000)
	for i := range texts {
		texts[i] = fmt.Sprintf("{{=%d + len(item)}}", i)
	}
	_, err := Apply(texts, testScope)
	assert.ErrorIs(t, err, ErrTooCostly)
	assert.LessOrEqual(t, programs.size, programs.limit)
}

type meteredScope struct {
	Map
	reports []int
	// allowed is the most work that a call may do, or zero for any.
	allowed int
}

func (m *meteredScope) Allows(work int) bool { return m.allowed == 0 || work <= m.allowed }

func (m *meteredScope) Spend(work int) { m.reports = append(m.reports, work) }

func TestMeterIsToldOfEveryCall(t *testing.T) {
	for name, c := range map[string]struct {
		call  func(*meteredScope)
		least int
	}{
		"String":      {func(s *meteredScope) { _, _ = String("{{item}}!", s) }, 1000},
		"foreign tag": {func(s *meteredScope) { _, _ = String("{{other}}", s) }, lookupCost},
		"Chain":       {func(s *meteredScope) { _, _ = String("{{item}}", Chain{Map{}, s}) }, 1000},
		"Apply":       {func(s *meteredScope) { _, _ = Apply([]string{"{{item}}", "{{item}}"}, s) }, 2000},
		"EvalBool":    {func(s *meteredScope) { _, _ = EvalBool("all(1..1000, # > 0)", s) }, 1000 * operandCost},
		"bad syntax":  {func(s *meteredScope) { _, _ = EvalString("1 +", s) }, runCost},
		"too costly":  {func(s *meteredScope) { _, _ = EvalString(costlyExpressions["quiet loops"], s) }, MaxWork / 2},
		"WhenMetered": {func(s *meteredScope) { _, _ = WhenMetered("a =~ 'a{999}'", s) }, 999 * compileCost},
	} {
		scope := &meteredScope{Map: Map{"item": strings.Repeat("a", 1000)}}
		c.call(scope)
		require.Len(t, scope.reports, 1, name)
		assert.GreaterOrEqual(t, scope.reports[0], c.least, name)
		assert.LessOrEqual(t, scope.reports[0], MaxWork, name)
	}
}

func TestAMeterCanEndACallEarly(t *testing.T) {
	const allowed, expression = 1 << 20, "all(1..20000, # > 0)"
	scope := &meteredScope{allowed: allowed}
	_, err := EvalBool(expression, scope)
	require.ErrorContains(t, err, errNotAllowed.Error())
	assert.LessOrEqual(t, scope.reports[0], allowed)

	holds, err := EvalBool(expression, &meteredScope{})
	require.NoError(t, err)
	assert.True(t, holds)
}

func TestALoopParsesItsDocumentOnce(t *testing.T) {
	document := `[{"a":1}` + strings.Repeat(",1234567", 9999) + "]"
	scope := &meteredScope{Map: Map{"item": document}}
	for _, expression := range []string{`len(sprig.set(jsonpath(item, "$[0]"), "a", 2))`, `jsonpath(item, "$[0].a")`} {
		got, err := EvalString(expression, scope)
		require.NoError(t, err)
		assert.Equal(t, "1", got)
	}
	assert.Less(t, scope.reports[1], 2*len(document))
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
