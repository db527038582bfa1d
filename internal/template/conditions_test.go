package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var whenCases = map[string]bool{
	"":                                     true,
	"heads == heads":                       true,
	"heads != 'heads'":                     false,
	`"a b" == [a b]`:                       true,
	`"it's" == 'it\'s'`:                    true,
	"3 == 3.0 && 0x10 == 16":               true,
	"'3' == 3":                             false,
	"10 > 9 && '10' < '9'":                 true,
	"true == 'true'":                       false,
	"heads =~ hea && tails !~ '^a'":        true,
	"1 + 2 * 3 ** 2 == 19":                 true,
	"10 - 2 - 3 == 5 && 7 % 4 == 3":        true,
	"-1 < 0 && !false":                     true,
	"(6 & 3 | 8) == 10 && 1 << 2 == 4":     true,
	"a + 1 == a1":                          true,
	"b in (a, b) && !(c IN (a, b))":        true,
	"(1 > 2 ? a : b) == b":                 true,
	"true || false && false":               true,
	"false && 1 > a":                       false,
	"v1.2 == 'v1.2'":                       true,
	"'2026-01-02' > '2026-01-01 23:00:00'": true,
	"( a == a &&\n b == c ) ||\n d == d\n": true,
}

func TestWhen(t *testing.T) {
	for text, want := range whenCases {
		got, err := When(text)
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, got, text)
		}
	}
	for text, want := range map[string]string{
		"heads":                        "not true or false",
		" == a":                        "may be empty in quotes",
		"a b == c":                     "operator is missing",
		"a-b == a-b":                   "holds a - in quotes",
		"1.2.3 == a":                   "not a number",
		"a = a":                        "no meaning",
		"'a == a":                      "not closed",
		"(a == a":                      "ends too early",
		"1 > a":                        "cannot be used",
		"a && true":                    "cannot be used",
		"a =~ '('":                     "missing closing )",
		strings.Repeat("(", 999) + "a": "nests deeper",
	} {
		_, err := When(text)
		assert.ErrorContains(t, err, want, excerpt(text))
	}
}

func FuzzWhen(f *testing.F) {
	for text := range whenCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		holds, err := When(text)
		if err != nil || text == "" {
			return
		}
		require.NoError(t, CheckWhen(text))
		if opposite, err := When("!(" + text + ")"); err == nil {
			require.NotEqual(t, holds, opposite)
		}
	})
}

func testResults(task string, result Result) bool {
	return map[string]Result{"a": Succeeded, "b-1": Failed, "c": Skipped, "d": Omitted}[task] == result
}

func TestDepends(t *testing.T) {
	for text, want := range map[string]bool{
		" ":                                true,
		"a.Failed != b-1.Failed && a == c": true,
		"a && c":                           true,
		"b-1 || d":                         false,
		"a&&b-1.Failed":                    true,
		"a || b-1 && d":                    true,
		"(a || b-1) && d":                  false,
		"!b-1.Succeeded && !!a":            true,
		"!(d.Omitted || a.Errored)":        false,
		"a.AllFailed ||\n c.Skipped":       true,
	} {
		depends, err := ParseDepends(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, depends.Eval(testResults), text)
	}

	depends, err := ParseDepends("c.Failed || a && c")
	require.NoError(t, err)
	assert.Equal(t, []string{"c", "a"}, depends.Tasks)
	assert.Equal(t, []Operand{{"c", Failed}, {"a", ""}, {"c", ""}}, depends.Operands)

	for text, want := range map[string]string{
		"a &&":                   "ends where a task",
		"a b":                    "expected && or ||",
		"a & b":                  "expected && or ||",
		"(a":                     "not closed",
		"a || )":                 "expected a task",
		"a.Done":                 `"Done" of task "a" is not one of [Succeeded`,
		strings.Repeat("!", 999): "nests deeper",
	} {
		_, err := ParseDepends(text)
		assert.ErrorContains(t, err, want, excerpt(text))
	}
}

func FuzzDepends(f *testing.F) {
	f.Add("a && (b-1.Failed || !c)")
	f.Fuzz(func(t *testing.T, text string) {
		depends, err := ParseDepends(text)
		if err != nil {
			return
		}
		holds := depends.Eval(func(task string, result Result) bool {
			require.Contains(t, depends.Tasks, task)
			return testResults(task, result)
		})
		if opposite, err := ParseDepends("!(" + text + ")"); err == nil {
			require.NotEqual(t, holds, opposite.Eval(testResults))
		}
	})
}
