package differential

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

func (g *generator) steps(template *v1alpha1.Template, target *callee, at place) {
	at = g.flowSettings(template, at)
	var produced scope
	for range 1 + g.rand.IntN(3-at.depth) {
		var group []v1alpha1.WorkflowStep
		here := at
		here.scope = at.scope.with(produced...)
		for range pick(g, 1, 1, 1, 2) {
			step, offered := g.step("steps", here)
			group, produced = append(group, step), produced.with(offered...)
		}
		template.Steps = append(template.Steps, group)
	}
	g.flowOutputs(template, target, at, produced)
}

func (g *generator) dag(template *v1alpha1.Template, target *callee, at place) {
	at = g.flowSettings(template, at)
	template.DAG = &v1alpha1.DAGTemplate{}
	useDepends := g.chance(65)
	var produced scope
	var offers []scope
	for range 1 + g.rand.IntN(4-2*at.depth) {
		here := at
		var task v1alpha1.DAGTask
		var terms []string
		for i, earlier := range template.DAG.Tasks {
			if g.chance(60) {
				here.scope = here.scope.with(offers[i]...)
				task.Dependencies, terms = append(task.Dependencies, earlier.Name), append(terms, g.dependsTerm(earlier))
			}
		}
		var offered scope
		task.WorkflowStep, offered = g.step("tasks", here)
		if useDepends {
			task.Dependencies, task.Depends, task.ContinueOn = nil, strings.Join(terms, pick(g, " && ", " && ", " || ")), nil
		}
		template.DAG.Tasks, offers, produced = append(template.DAG.Tasks, task), append(offers, offered), produced.with(offered...)
	}
	if g.chance(20) {
		template.DAG.FailFast = new(false)
	}
	if g.chance(5) {
		template.DAG.Target, produced = pick(g, template.DAG.Tasks...).Name, nil
	}
	g.flowOutputs(template, target, at, produced)
}

func (g *generator) dependsTerm(task v1alpha1.DAGTask) string {
	forms := []string{"@", "@", "@", "@.Succeeded", "@.Failed", "(@.Succeeded || @.Failed || @.Errored)", "(@.Skipped || @.Omitted)", "!@.Failed"}
	if loops(&task.WorkflowStep) {
		forms = append(forms, "@.AnySucceeded", "@.AllFailed")
	}
	return strings.ReplaceAll(pick(g, forms...), "@", task.Name)
}

func loops(step *v1alpha1.WorkflowStep) bool {
	return step.WithItems != nil || step.WithParam != "" || step.WithSequence != nil
}

// flowSettings sometimes has a template of steps or tasks run one at a time, or retried as a whole.
func (g *generator) flowSettings(template *v1alpha1.Template, at place) place {
	if g.chance(5) {
		template.Parallelism = new(int64(1))
	}
	if g.chance(6) {
		template.RetryStrategy = g.retryStrategy(at.scope)
		at.repeated, at.scope = true, at.scope.with(variable{"retries", number})
	}
	return at
}

func (g *generator) flowOutputs(template *v1alpha1.Template, target *callee, at place, produced scope) {
	// Argo refuses a status here, and all the parameters of a loop.
	produced = slices.DeleteFunc(slices.Clone(produced), func(v variable) bool {
		return strings.HasSuffix(v.name, ".status") || strings.HasSuffix(v.name, ".parameters")
	})
	if len(produced) == 0 || !g.chance(20+40*at.depth) {
		return
	}
	source := g.variable(produced)
	from := &v1alpha1.ValueFrom{Parameter: source.tag()}
	if g.chance(30) {
		from = &v1alpha1.ValueFrom{Expression: source.name}
	}
	if g.chance(30) {
		from.Default, source.holds = anyString("fallback"), anyText
	}
	g.addOutput(template, target, at, v1alpha1.Parameter{Name: g.name("o"), ValueFrom: from}, source.holds)
}

// step returns a step or a task, and the variables that it gives those after it.
func (g *generator) step(prefix string, at place) (v1alpha1.WorkflowStep, scope) {
	step := v1alpha1.WorkflowStep{Name: g.name("s")}
	items := g.loop(&step, at.scope)
	inner := at
	inner.repeated, inner.scope = at.repeated || len(items) > 0, at.scope.with(items...)
	target := g.call(&step, inner)
	step.Arguments = g.arguments(target, inner.scope)
	if g.chance(20) {
		step.When = g.condition(inner.scope)
	}
	if g.chance(25) {
		step.ContinueOn = &v1alpha1.ContinueOn{Failed: g.chance(80), Error: g.chance(50)}
	}
	self := prefix + "." + step.Name
	offered := scope{{"status", plain}}.with(target.outputs...).under(self)
	if len(items) > 0 {
		offered = g.aggregated(&step, target.outputs).under(self)
	} else if g.chance(12) {
		g.stepHook(&step, self, inner, offered)
	}
	return step, offered
}

// aggregated returns the variables of a loop over a template with these outputs.
func (g *generator) aggregated(step *v1alpha1.WorkflowStep, outputs scope) scope {
	gathered := scope{{"status", plain}}
	for _, output := range outputs {
		notJSON := output.name == resultVariable && output.holds == plain
		if strings.HasPrefix(output.name, "outputs.") && (!notJSON || g.rarely()) {
			gathered = append(gathered, variable{output.name, list})
		}
	}
	if len(outputs) > 2 && step.WithSequence == nil { // Argo refuses it for a sequence.
		gathered = append(gathered, variable{name: "outputs.parameters"})
	}
	return gathered
}

// loop sometimes makes a step a loop, and then returns the variables of an item.
func (g *generator) loop(step *v1alpha1.WorkflowStep, s scope) scope {
	known := s.holding(list)
	switch {
	case len(known) > 0 && g.chance(15):
		step.WithParam = g.variable(known).tag()
		return scope{{name: "item"}}
	case g.chance(7):
		step.WithItems = []v1alpha1.Item{v1alpha1.Item(encode("red")), v1alpha1.Item(encode(g.variable(s.holding(plain)).tag()))}
		return scope{{"item", plain}}
	case g.chance(4):
		step.WithItems = []v1alpha1.Item{v1alpha1.Item(encode(pick(g, awkwardWords...))), v1alpha1.Item(pick(g, "7", "1.5", "true", `[1,"a"]`))}
		return scope{{name: "item"}}
	case g.chance(5):
		step.WithItems = []v1alpha1.Item{v1alpha1.Item(`{"k":"red","n":1}`), v1alpha1.Item(`{"k":"green","n":0}`)}
		return scope{{name: "item"}, {"item.n", number}, {"item.k", plain}}
	case g.chance(4):
		step.WithSequence = &v1alpha1.Sequence{Count: g.count(s)}
		return scope{{"item", number}}
	case g.chance(3):
		step.WithSequence = &v1alpha1.Sequence{Start: g.count(s), End: g.count(s), Format: pick(g, "", "n%02d")}
		return scope{{"item", plain}}
	}
	return nil
}

// call points a step at a template: an earlier one, or a new one that is inline, beside it or in the library.
func (g *generator) call(step *v1alpha1.WorkflowStep, at place) *callee {
	reachable := slices.DeleteFunc(slices.Clone(g.reusable), func(c *callee) bool { return at.inLibrary && !c.inLibrary })
	var target *callee
	if len(reachable) > 0 && (g.chance(15) || len(g.own)+len(g.library) >= templateBudget) {
		target = pick(g, reachable...)
	} else {
		inline, inner, exported := g.chance(6), at, len(g.exported)
		if loops(step) {
			inline = inline && g.rarely()
		}
		inner.inLibrary = at.inLibrary || !inline && g.chance(10)
		if inner.inline = inline; inline {
			inner.depth = maxDepth // Argo allows no inline template within another.
		}
		var template v1alpha1.Template
		template, target = g.template(inner)
		if inline {
			template.Name, step.Inline = "", &template
			return target
		}
		g.keep(template, inner.inLibrary)
		if len(g.exported) == exported && template.Steps == nil && template.DAG == nil {
			g.reusable = append(g.reusable, target)
		}
	}
	if target.inLibrary && !at.inLibrary {
		step.TemplateRef = &v1alpha1.TemplateRef{Name: libraryName, Template: target.name}
	} else {
		step.Template = target.name
	}
	return target
}

func (g *generator) arguments(target *callee, s scope) (arguments v1alpha1.Arguments) {
	for _, input := range target.inputs {
		if input.Default == nil && input.Value == nil || g.chance(50) {
			arguments.Parameters = append(arguments.Parameters, parameter(input.Name, g.text(s)))
		}
	}
	return arguments
}

// stepHook leaves out hooks on Running, which Argo fires only if it happens to see that phase.
func (g *generator) stepHook(step *v1alpha1.WorkflowStep, self string, at place, own scope) {
	switch {
	case g.chance(20):
		at.scope = g.globals
		step.OnExit = g.handler(at)
	case g.chance(60):
		at.scope = at.scope.with(own...)
		step.Hooks = v1alpha1.LifecycleHooks{v1alpha1.ExitHook: g.hook(at, pick(g, "", "", self+`.status == "Succeeded"`))}
	default:
		step.Hooks = v1alpha1.LifecycleHooks{"watch": g.hook(at, self+`.status == "`+pick(g, "Succeeded", "Failed")+`"`)}
	}
}

// hook returns a hook that passes one of the place's variables to a new template.
func (g *generator) hook(at place, expression string) v1alpha1.LifecycleHook {
	template := g.reporter("{{inputs.parameters.note}}")
	template.Inputs.Parameters = []v1alpha1.Parameter{{Name: "note"}}
	g.keep(template, at.inLibrary)
	arguments := v1alpha1.Arguments{Parameters: []v1alpha1.Parameter{parameter("note", g.text(at.scope))}}
	return v1alpha1.LifecycleHook{Template: template.Name, Expression: expression, Arguments: arguments}
}

// handler returns the name of a new template that itself names one of the place's variables.
func (g *generator) handler(at place) string {
	template := g.reporter(g.text(at.scope))
	g.keep(template, at.inLibrary)
	return template.Name
}

func (g *generator) reporter(argument string) v1alpha1.Template {
	template := v1alpha1.Template{Name: g.name("t"), Container: &corev1.Container{Image: "tool", Command: []string{"report", argument}}}
	if g.chance(15) {
		template.Metadata.Annotations = map[string]string{annotationExitCode: "1"}
	}
	return template
}
