package differential

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Comparison is what both controllers made of a case.
type Comparison struct {
	Case         Case
	Argo, Sluice Outcome
}

// Difference is one fact on which the controllers disagree. A fact that is absent is empty.
type Difference struct {
	aspect             aspect
	node, argo, sluice string
}

// Differences returns those that are not deliberate, the likeliest cause of the others first.
func (c Comparison) Differences() []Difference {
	found, _ := c.judge()
	return found
}

// Excepted returns the rows of the deliberate differences that it shows.
func (c Comparison) Excepted() []string {
	_, rows := c.judge()
	return slices.Compact(slices.Sorted(slices.Values(rows)))
}

func (c Comparison) judge() (found []Difference, rows []string) {
	all := map[string]string{}
	maps.Copy(all, c.Argo.Facts)
	maps.Copy(all, c.Sluice.Facts)
	for key := range all {
		about, node, _ := strings.Cut(key, " ")
		d := Difference{aspect(about), node, c.Argo.Facts[key], c.Sluice.Facts[key]}
		if d.argo == d.sluice {
			continue
		}
		if i := slices.IndexFunc(Deliberate, func(e Exception) bool { return e.covers(c, d) }); i >= 0 {
			rows = append(rows, Deliberate[i].Row)
		} else {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, func(a, b Difference) int {
		return cmp.Or(slices.Index(aspects, a.aspect)-slices.Index(aspects, b.aspect), len(b.node)-len(a.node), strings.Compare(a.node, b.node))
	})
	return found, rows
}

// particulars are the parts of a message that differ among cases with one cause.
var particulars = regexp.MustCompile(`\{\{.*?\}\}+|#<.*?>|"[^"]*"|'[^']*'|\S*[\d.\[]\S*`)

// Kind is the same for comparisons that probably differ for the same reason, and empty for one that agrees.
func (c Comparison) Kind() string {
	differences := c.Differences()
	if len(differences) == 0 {
		return ""
	}
	switch {
	case c.Argo.refused():
		return "refused by Argo: " + generalize(c.Argo.Messages[workflowKey])
	case c.Sluice.refused():
		return "refused by Sluice: " + generalize(c.Sluice.Messages[workflowKey])
	case c.Argo.Phase() == "Running":
		return "stuck in Argo"
	}
	d := differences[0]
	if d.aspect != aspectWorkflow && d.aspect != aspectNode {
		return fmt.Sprintf("%s: %s in Argo, %s in Sluice", d.aspect, shape(d.argo), shape(d.sluice))
	}
	side := func(fact string, outcome Outcome) string {
		return strings.TrimSpace(cmp.Or(fact, "absent") + " " + generalize(outcome.Messages[d.node]))
	}
	return fmt.Sprintf("%s: %s in Argo, %s in Sluice", d.aspect, side(d.argo, c.Argo), side(d.sluice, c.Sluice))
}

func generalize(message string) string {
	message = particulars.ReplaceAllString(message, "_")
	return message[:min(len(message), 60)]
}

// refused reports whether the workflow ended without a node.
func (o Outcome) refused() bool { return len(o.Facts) == 1 }

func shape(fact string) string {
	switch {
	case fact == "":
		return "absent"
	case strings.Contains(fact, "{{"):
		return "a tag"
	}
	return "a value"
}

// String shows the differences, the messages of both sides, and the case.
func (c Comparison) String() string {
	var text strings.Builder
	for _, d := range c.Differences() {
		fmt.Fprintf(&text, "%s %s\n    Argo:   %s\n    Sluice: %s\n", d.aspect, d.node, d.argo, d.sluice)
	}
	messages := func(side string, outcome Outcome) {
		for _, node := range slices.Sorted(maps.Keys(outcome.Messages)) {
			fmt.Fprintf(&text, "%s says of %s: %s\n", side, node, outcome.Messages[node])
		}
	}
	messages("Argo", c.Argo)
	messages("Sluice", c.Sluice)
	fmt.Fprintf(&text, "case: %s\n", encode(c.Case))
	return text.String()
}
