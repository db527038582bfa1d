package template

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/Knetic/govaluate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var whenSamples = flag.Int("when-samples", 5000, "how many generated conditions are compared with govaluate")

var errLibraryPanic = errors.New("the library panicked")

// libraryWhen evaluates a condition with govaluate, with bare words as strings.
func libraryWhen(text string) (holds bool, err error) {
	defer func() {
		if recover() != nil {
			err = errLibraryPanic
		}
	}()
	expression, err := govaluate.NewEvaluableExpression(text)
	if err != nil {
		return false, err
	}
	words := map[string]any{}
	for _, word := range expression.Vars() {
		words[word] = word
	}
	value, err := expression.Evaluate(words)
	holds, isBool := value.(bool)
	if err == nil && !isBool {
		err = fmt.Errorf("it gives %v", value)
	}
	return holds, err
}

// whenGenerator writes conditions that mostly have the right types, and now and then the slips that come of
// replacing a tag with unexpected text.
type whenGenerator struct{ *rand.Rand }

func (g whenGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// chain joins operands without parentheses, so that precedence and grouping matter.
func (g whenGenerator) chain(depth int, operand func(int) string, operators ...string) string {
	text := operand(depth - 1)
	for range 1 + g.IntN(3) {
		text += g.pick(" ", " ", " ", "", "\n") + g.pick(operators...) + g.pick(" ", " ", " ", "") + operand(depth-1)
	}
	return text
}

func (g whenGenerator) slip() string {
	return g.pick("", "a-b", "1.2.3", "v1.2", "a/b", "1e3", "two words", `"it's"`, `'a"`, "{}", "[1,2]", "()", "True", "null", "_a", `a\`, "in", "3", "a", "true")
}

func (g whenGenerator) number(depth int) string {
	switch n := g.IntN(40); {
	case n == 0:
		return g.slip()
	case depth <= 0 || n < 20:
		return g.pick("0", "1", "2", "3", "10", "007", "2.5", ".5", "1.", "0x1f", "-1", "~2", "'2026-01-02'", `"2026-01-02T03:04:05.5Z"`, "'3:04PM'")
	case n < 26:
		return g.pick("", "-") + "(" + g.number(depth-1) + ")"
	}
	return g.chain(depth, g.number, "+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>")
}

func (g whenGenerator) text(depth int) string {
	switch n := g.IntN(40); {
	case n == 0:
		return g.slip()
	case depth <= 0 || n < 30:
		return g.pick("a", "b", "heads", "é_1", "'a'", `"b"`, "''", "'3'", "'a b'", "[a-b]", `a\-b`, `'it\'s'`, "'^a|s$'", "'2026-13-45'")
	case n < 34:
		return "(" + g.condition(depth-1) + " ? " + g.text(depth-1) + g.pick(" : ", " ?? ") + g.text(depth-1) + ")"
	}
	return g.text(depth-1) + " + " + g.pick(g.text(depth-1), g.number(0))
}

func (g whenGenerator) condition(depth int) string {
	comparator := g.pick(" == ", " != ", "==", " < ", " <= ", " > ", " >= ")
	switch n := g.IntN(12); {
	case depth <= 0:
		return g.pick("true", "false", "!true", "a == a", "1 > 2")
	case n < 2:
		return g.number(depth) + comparator + g.number(depth)
	case n < 4:
		return g.text(depth) + comparator + g.text(depth)
	case n == 4:
		return g.text(depth) + g.pick(" =~ ", " !~ ", " == ") + g.pick(g.text(depth), g.number(0))
	case n == 5:
		return g.text(0) + g.pick(" in (", " IN (") + g.chain(1, g.text, ",") + ")"
	case n < 8:
		return g.pick("", "!") + "(" + g.condition(depth-1) + ")"
	case n == 8:
		return g.chain(depth, g.condition, "?", ":", "==", "&&")
	}
	return g.chain(depth, g.condition, "&&", "||")
}

func TestWhenAgreesWithGovaluate(t *testing.T) {
	g := whenGenerator{rand.New(rand.NewPCG(1, 2))}
	var agreed, bothRefuse, onlyOurs, panics, differences int
	for range *whenSamples {
		text := g.condition(1 + g.IntN(3))
		want, libraryErr := libraryWhen(text)
		got, err := When(text)
		switch {
		case errors.Is(libraryErr, errLibraryPanic):
			panics++
		case libraryErr != nil && err != nil:
			bothRefuse++
		case libraryErr != nil:
			onlyOurs++
		case err == nil && got == want:
			agreed++
		case err != nil && strings.Contains(err.Error(), "after a closing parenthesis"): // See the next test.
		default:
			t.Errorf("%q: govaluate gives %v, and When gives %v, %v", text, want, got, err)
			differences++
			require.Less(t, differences, 20)
		}
	}
	t.Logf("%d agree, both refuse %d, only govaluate refuses %d, and it panics on %d", agreed, bothRefuse, onlyOurs, panics)
	assert.Greater(t, agreed, *whenSamples/2)
}

func TestWhenDiffersFromGovaluateOnPurpose(t *testing.T) {
	outcome := func(holds bool, err error) string {
		switch {
		case errors.Is(err, errLibraryPanic):
			return "panic"
		case err != nil:
			return "error"
		}
		return fmt.Sprint(holds)
	}
	for text, want := range map[string][2]string{
		`(a == a) b == c`:  {"true", "error"},
		`a == a\`:          {"panic", "error"},
		`"it's" == "it's"`: {"error", "true"},
		`v1.2 == v1.2`:     {"error", "true"},
		`a in (a)`:         {"error", "true"},
		`1==-1`:            {"error", "false"},
		`true || a =~ '('`: {"error", "true"},
	} {
		assert.Equal(t, want, [2]string{outcome(libraryWhen(text)), outcome(When(text))}, text)
	}
}
