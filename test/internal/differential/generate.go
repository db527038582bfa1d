package differential

import (
	"math/rand/v2"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	maxDepth = 2
	// templateBudget is the count of templates from which calls go to existing ones, or to leaves.
	templateBudget = 5
)

// kind is a kind of template. A new kind of step is one more entry in kinds.
type kind struct {
	weight int
	// nests means that the template calls others.
	nests bool
	// fill writes the template's body, and adds what it offers its callers to the callee.
	fill func(g *generator, template *v1alpha1.Template, callee *callee, at place)
}

func kinds() []kind {
	return []kind{
		{weight: 12, fill: (*generator).container},
		{weight: 4, fill: (*generator).script},
		{weight: 1, fill: (*generator).suspend},
		{weight: 3, nests: true, fill: (*generator).steps},
		{weight: 3, nests: true, fill: (*generator).dag},
	}
}

// generator makes one case. It avoids what depends on timing, such as two steps that set one global output.
// What Argo is known to give up on is made only rarely, since little of such a case is left to compare.
type generator struct {
	rand  *rand.Rand
	names int
	kinds []kind
	// own and library hold the finished templates of the workflow and of its WorkflowTemplate.
	own, library []v1alpha1.Template
	reusable     []*callee
	// globals can be named anywhere. exported are the global outputs, which the exit handler can name.
	globals, exported scope
}

// place is where a template is being written.
type place struct {
	depth     int
	inLibrary bool
	// inline means that the template is written in its step, where Argo refuses the variables of a pod.
	inline bool
	// repeated means that the template may run more than once.
	repeated bool
	scope    scope
}

// callee is what a caller needs to know of a template.
type callee struct {
	name      string
	inLibrary bool
	inputs    []v1alpha1.Parameter
	// outputs are named from the step, as in "outputs.result".
	outputs scope
}

// Generate returns the case of a seed.
func Generate(seed uint64) Case { return generate(seed, 0, kinds()) }

func generate(seed, stream uint64, kinds []kind) Case {
	g := &generator{rand: rand.New(rand.NewPCG(seed, stream)), kinds: kinds}
	spec := v1alpha1.WorkflowSpec{}
	g.globals = scope{{name: "workflow.name"}, {name: "workflow.namespace"}}
	g.workflowArguments(&spec)
	if g.chance(10) {
		spec.WorkflowMetadata = &v1alpha1.WorkflowMetadata{Labels: map[string]string{"team": pick(g, plainWords...)}}
		g.globals = append(g.globals, variable{"workflow.labels.team", plain})
	}
	spec.Entrypoint = g.entrypoint()
	g.workflowHooks(&spec)
	g.workflowDefaults(&spec)
	spec.Templates = g.own
	if seed%containersEvery == 0 {
		g.addContainers(&spec)
	}
	switch {
	case len(g.library) > 0:
		return Case{Spec: encode(spec), Library: encode(v1alpha1.WorkflowSpec{Templates: g.library})}
	case g.chance(15):
		referrer := v1alpha1.WorkflowSpec{WorkflowTemplateRef: &v1alpha1.WorkflowTemplateRef{Name: libraryName}}
		if g.chance(50) {
			referrer.Arguments.Parameters = []v1alpha1.Parameter{parameter("word", pick(g, plainWords...))}
		}
		return Case{Spec: encode(referrer), Library: encode(spec)}
	}
	return Case{Spec: encode(spec)}
}

func (g *generator) workflowArguments(spec *v1alpha1.WorkflowSpec) {
	add := func(name, value string, holds content) {
		spec.Arguments.Parameters = append(spec.Arguments.Parameters, parameter(name, value))
		g.globals = append(g.globals, variable{"workflow.parameters." + name, holds})
	}
	add("word", pick(g, plainWords...), plain)
	if g.chance(50) {
		add("text", pick(g, awkwardWords...), anyText)
	}
	if g.chance(50) {
		add("count", pick(g, "0", "1", "2"), number)
	}
	if g.chance(40) {
		add("list", pick(g, lists...), list)
	}
	if g.chance(10) {
		add("derived", g.word(g.globals), plain)
	}
}

func (g *generator) entrypoint() string {
	template := v1alpha1.Template{Name: "main"}
	at := place{scope: g.globals}
	if g.chance(30) {
		template.Inputs.Parameters = []v1alpha1.Parameter{{Name: "word"}}
		at.scope = at.scope.with(variable{"inputs.parameters.word", plain})
	}
	pick(g, (*generator).steps, (*generator).dag)(g, &template, &callee{}, at)
	g.own = append(g.own, template)
	return template.Name
}

func (g *generator) workflowHooks(spec *v1alpha1.WorkflowSpec) {
	atExit := g.globals.with(variable{"workflow.status", plain}).with(g.exported...)
	spec.Hooks = v1alpha1.LifecycleHooks{}
	switch {
	case g.chance(15):
		spec.OnExit = g.handler(place{scope: atExit})
	case g.chance(10):
		spec.Hooks[v1alpha1.ExitHook] = g.hook(place{scope: atExit}, "")
	}
	if g.chance(8) {
		phase := pick(g, "Running", "Succeeded", "Failed")
		spec.Hooks["watch"] = g.hook(place{scope: g.globals}, `workflow.status == "`+phase+`"`)
	}
}

func (g *generator) workflowDefaults(spec *v1alpha1.WorkflowSpec) {
	// Under a strategy for all templates, Argo runs the entrypoint in place of a hook's template.
	retries := len(spec.Hooks) == 0
	if retries && g.chance(5) {
		spec.RetryStrategy = g.retryStrategy(g.globals)
	}
	if g.chance(10) {
		spec.TemplateDefaults = &v1alpha1.Template{}
		if retries && g.chance(40) {
			spec.TemplateDefaults.RetryStrategy = g.retryStrategy(g.globals)
		} else {
			spec.TemplateDefaults.Container = &corev1.Container{Env: []corev1.EnvVar{{Name: "DEFAULTED", Value: g.text(g.globals)}}}
		}
	}
	if g.chance(10) {
		spec.PodMetadata = &v1alpha1.Metadata{Annotations: map[string]string{metadataPrefix + "workflow": g.text(g.globals)}}
	}
	if g.chance(5) {
		spec.Parallelism = new(int64(2))
	}
	if g.chance(5) {
		spec.NodeSelector = map[string]string{"pool": g.word(g.globals)}
	}
	if g.chance(8) {
		spec.PodSpecPatch = g.podSpecPatch("WORKFLOW_PATCH", g.globals)
	}
}

// template writes a template of any kind that fits the place. Of the caller's variables it sees only the globals.
func (g *generator) template(at place) (v1alpha1.Template, *callee) {
	template := v1alpha1.Template{Name: g.name("t")}
	at.depth, at.scope = at.depth+1, g.globals
	for range g.rand.IntN(3) {
		input := v1alpha1.Parameter{Name: g.name("i")}
		switch {
		case g.chance(35):
			input.Default = anyString(g.text(g.globals))
		case g.chance(8):
			input.Value = anyString(g.text(g.globals))
		}
		template.Inputs.Parameters = append(template.Inputs.Parameters, input)
		at.scope = at.scope.with(variable{name: "inputs.parameters." + input.Name})
	}
	var weighted []kind
	for _, k := range g.kinds {
		if !k.nests || at.depth < maxDepth && len(g.own)+len(g.library) < templateBudget {
			weighted = append(weighted, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	target := &callee{name: template.Name, inLibrary: at.inLibrary, inputs: template.Inputs.Parameters}
	pick(g, weighted...).fill(g, &template, target, at)
	return template, target
}

func (g *generator) keep(template v1alpha1.Template, inLibrary bool) {
	if inLibrary {
		g.library = append(g.library, template)
	} else {
		g.own = append(g.own, template)
	}
}

func (g *generator) name(prefix string) string {
	g.names++
	return prefix + strconv.Itoa(g.names)
}

func (g *generator) chance(percent int) bool { return g.rand.IntN(100) < percent }

func (g *generator) rarely() bool { return g.chance(5) }

func pick[T any](g *generator, choices ...T) T { return choices[g.rand.IntN(len(choices))] }

func anyString(text string) *v1alpha1.AnyString { return new(v1alpha1.AnyString(text)) }

func parameter(name, value string) v1alpha1.Parameter {
	return v1alpha1.Parameter{Name: name, Value: anyString(value)}
}
