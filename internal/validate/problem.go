// Package validate decides whether Sluice can run an object, and says why not.
//
// The controller and `sluice check` share it, so what passes offline passes in the cluster.
package validate

import (
	"fmt"
	"strings"
)

// maxProblems bounds the work spent on one bad object.
const maxProblems = 50

// Problem is one reason to refuse an object. It never quotes a parameter's value.
type Problem struct {
	// Object is "Kind/name" if the problem lies in a referenced object, and otherwise empty.
	Object string `json:"object,omitempty"`
	// Field is a path such as `spec.templates[0].container.image`. It is empty for the whole object.
	Field      string `json:"field,omitempty"`
	Cause      string `json:"cause"`
	Suggestion string `json:"suggestion,omitempty"`
	// Unsupported means that Argo has the feature and Sluice does not.
	Unsupported bool `json:"unsupported,omitempty"`
	// Unsupplied means that an argument has no value, which `argo submit -p` can still give it.
	Unsupplied bool `json:"-"`
}

func (p Problem) String() string {
	text := p.Cause
	if p.Field != "" {
		text = p.Field + ": " + text
	}
	if p.Object != "" {
		text = p.Object + ": " + text
	}
	if p.Suggestion != "" {
		text += " (" + p.Suggestion + ")"
	}
	return text
}

// Problems is the error for an object that is refused. It is never empty.
type Problems []Problem

// Error lists the first few problems, so that it fits a status message.
func (ps Problems) Error() string {
	const shown = 5
	texts := make([]string, 0, shown+1)
	for _, p := range ps[:min(shown, len(ps))] {
		texts = append(texts, p.String())
	}
	if len(ps) > shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(ps)-shown))
	}
	return strings.Join(texts, "; ")
}

// clip shortens a user's text for a message.
func clip(text string) string {
	const longest = 100
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
