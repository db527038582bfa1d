package differential

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// content is what a variable is known to hold, which decides where it can be named.
type content int

const (
	anyText content = iota
	// plain text needs no quoting in YAML, JSON or a condition.
	plain
	number
	list
)

type variable struct {
	name  string
	holds content
}

func (v variable) tag() string { return "{{" + v.name + "}}" }

// scope lists the variables that a field can name, the most local last.
type scope []variable

func (s scope) with(more ...variable) scope { return slices.Concat(s, more) }

func (s scope) holding(contents ...content) scope {
	return slices.DeleteFunc(slices.Clone(s), func(v variable) bool { return !slices.Contains(contents, v.holds) })
}

func (s scope) under(prefix string) (prefixed scope) {
	for _, v := range s {
		prefixed = append(prefixed, variable{prefix + "." + v.name, v.holds})
	}
	return prefixed
}

var (
	plainWords   = []string{"red", "green"}
	awkwardWords = []string{"", "two words", `say "hi"`, `back\slash`, "line\nbreak", "grüß", "<a&b>", "007", "1.50", "true", `{"k": [1, 2]}`, "it's"}
	lists        = []string{`["red","green"]`, `[1, 2.50]`, `[]`, `["one"]`, `[{"k":"red"}]`, `[true, "a b"]`, `[[1,"x"]]`}
	// tagForms are the ways to name the variable "@".
	tagForms = []string{
		"{{@}}", "{{@}}", "{{@}}", "{{@}}", "{{ @ }}", "x-{{@}}-y", "{{=@}}", "{{= @ }}", "{{=string(@) + '!'}}",
		"{{=@ == 'red' ? 'yes' : 'no'}}", "{{=sprig.trim(string(@))}}", `{{=@ ?? "none"}}`, "{{=toJson(@)}}",
	}
)

// variable prefers the local ones, which are the likelier to be resolved wrongly.
func (g *generator) variable(s scope) variable {
	return s[max(g.rand.IntN(len(s)), g.rand.IntN(len(s)), g.rand.IntN(len(s)))]
}

func (g *generator) text(s scope) string {
	if g.chance(20) {
		return pick(g, slices.Concat(plainWords, awkwardWords)...)
	}
	name := g.variable(s).name
	if strings.HasSuffix(name, ".outputs.parameters") && !g.rarely() {
		return "{{" + name + "}}" // An expression sees a map there in Argo.
	}
	return spell(tagForms[0], pick(g, tagForms...), name)
}

// spell puts a name into a form. An argument that holds a tag gets the simple one, since in Argo an expression
// reads that tag as text.
func spell(simple, form, name string) string {
	if name == derivedArgument && strings.Contains(form, "{{=") {
		form = simple
	}
	return strings.ReplaceAll(form, "@", name)
}

const derivedArgument = "workflow.parameters.derived"

// word returns a tag whose value can stand in a name or a label.
func (g *generator) word(s scope) string { return g.variable(s.holding(plain, number)).tag() }

// count returns a small number, as a number, a string or a tag.
func (g *generator) count(s scope) *intstr.IntOrString {
	if numbers := s.holding(number); len(numbers) > 0 && g.chance(40) {
		return new(intstr.FromString(g.variable(numbers).tag()))
	}
	return new(pick(g, intstr.FromInt32(1), intstr.FromInt32(2), intstr.FromString("1")))
}

func (g *generator) condition(s scope) string {
	v := g.variable(s.holding(plain, number))
	forms := []string{"{{@}} == red", "{{@}} != red", "'{{@}}' != Failed", `"{{@}}" =~ "^[rS]"`, "{{=@ != 'green'}}", "{{@}} == red || {{@}} == Succeeded"}
	if v.holds == number {
		forms = []string{"{{@}} > 0", "{{@}} == 0", "{{@}} % 2 == 1", "{{=asInt(@) < 2}}"}
	}
	return spell(forms[0], pick(g, forms...), v.name)
}

func (g *generator) podSpecPatch(name string, s scope) string {
	value := g.word(s)
	return pick(g,
		`{"containers":[{"name":"main","env":[{"name":"`+name+`","value":"`+value+`"}]}]}`,
		"containers:\n- name: main\n  env:\n  - name: "+name+"\n    value: \"v"+value+"\"\n")
}
