package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Compare runs cases under both controllers.
type Compare func(context.Context, []Case) ([]Comparison, error)

// essential are the keys that go only with the object that holds them.
var essential = []string{
	"spec", "library", "templates", "entrypoint", "name", "template", "templateRef", "inline", "image", "command", "container", "script",
	"source", "suspend", "duration", "steps", "dag", "tasks", "parameters", "value", "valueFrom", "path", "limit", "workflowTemplateRef",
}

// Shrink returns, for each comparison, a smaller one of the same kind. Each round tries every single cut of every case
// in one batch, and then as many of the harmless cuts together as it can. It stops when no cut is harmless.
func Shrink(ctx context.Context, compare Compare, comparisons []Comparison, rounds int) ([]Comparison, error) {
	best := slices.Clone(comparisons)
	for range rounds {
		singles := make([][][]string, len(best))
		for i, c := range best {
			for _, cut := range cutsOf(decode(c.Case), "") {
				singles[i] = append(singles[i], []string{cut})
			}
		}
		start := slices.Clone(best)
		harmless, err := try(ctx, compare, start, singles, best)
		if err != nil {
			return best, err
		}
		together := make([][][]string, len(best))
		for i, cuts := range harmless {
			for count := len(cuts); count > 1; count = count * 2 / 3 {
				together[i] = append(together[i], slices.Concat(cuts[:count]...))
			}
		}
		if _, err := try(ctx, compare, start, together, best); err != nil {
			return best, err
		}
		if slices.EqualFunc(start, best, func(a, b Comparison) bool { return a.Case.Size() == b.Case.Size() }) {
			break
		}
	}
	return best, nil
}

// try makes each set of cuts in its case, returns the sets that keep the kind, and updates best.
func try(ctx context.Context, compare Compare, start []Comparison, sets [][][]string, best []Comparison) ([][][]string, error) {
	type origin struct {
		index int
		cuts  []string
	}
	var cases []Case
	var origins []origin
	for i := range start {
		seen := map[string]bool{}
		for _, cuts := range sets[i] {
			if smaller := apply(start[i].Case, cuts); smaller.Size() < start[i].Case.Size() && !seen[smaller.Hash()] {
				seen[smaller.Hash()] = true
				cases, origins = append(cases, smaller), append(origins, origin{i, cuts})
			}
		}
	}
	results, err := compare(ctx, cases)
	harmless := make([][][]string, len(start))
	for i, result := range results {
		if from := origins[i]; result.Kind() == start[from.index].Kind() {
			harmless[from.index] = append(harmless[from.index], from.cuts)
			if result.Case.Size() < best[from.index].Case.Size() {
				best[from.index] = result
			}
		}
	}
	return harmless, err
}

func decode(c Case) map[string]any {
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(encode(c)))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // It was encoded just now.
	return tree
}

// cutsOf lists the paths that can be removed. The path of a "value" with a tag stands for replacing that by a word.
func cutsOf(tree any, path string) (cuts []string) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			text, _ := tree[key].(string)
			if !slices.Contains(essential, key) || key == "value" && strings.Contains(text, "{{") {
				cuts = append(cuts, path+"/"+key)
			}
			cuts = append(cuts, cutsOf(tree[key], path+"/"+key)...)
		}
	case []any:
		for i, element := range tree {
			at := path + "/" + strconv.Itoa(i)
			if len(tree) > 1 && !strings.HasSuffix(path, "/templates") && !strings.HasSuffix(at, "/command/0") {
				cuts = append(cuts, at)
			}
			cuts = append(cuts, cutsOf(element, at)...)
		}
	}
	return cuts
}

func apply(c Case, cuts []string) Case {
	tree := without(decode(c), "", cuts).(map[string]any)
	dropUnused(tree)
	var smaller Case
	_ = json.Unmarshal(encode(tree), &smaller) // It has the shape of the case that it came from.
	return smaller
}

func without(tree any, path string, cuts []string) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			switch at := path + "/" + key; {
			case !slices.Contains(cuts, at):
				tree[key] = without(value, at, cuts)
			case key == "value":
				tree[key] = "red"
			default:
				delete(tree, key)
			}
		}
	case []any:
		kept := []any{}
		for i, element := range tree {
			if at := path + "/" + strconv.Itoa(i); !slices.Contains(cuts, at) {
				kept = append(kept, without(element, at, cuts))
			}
		}
		return kept
	}
	return tree
}

// dropUnused removes the templates that nothing names, and then a library that is empty.
func dropUnused(tree map[string]any) {
	for size := 0; size != len(encode(tree)); {
		text := encode(tree)
		size = len(text)
		for key, part := range tree {
			spec, _ := part.(map[string]any)
			templates, found := spec["templates"].([]any)
			if !found {
				continue
			}
			templates = slices.DeleteFunc(templates, func(template any) bool {
				fields, _ := template.(map[string]any)
				return bytes.Count(text, encode(fields["name"])) == 1
			})
			if spec["templates"] = templates; len(templates) == 0 && key == "library" {
				delete(tree, key)
			}
		}
	}
}
