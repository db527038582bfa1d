package template

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/evilmonkeyinc/jsonpath"
)

// documents spares a loop in which each item picks its part of one large JSON text from parsing it every time.
var documents = cache[any]{limit: maxValueWeight}

// lastDocument also spares it the hashing of that text, since a string is found equal to itself at once.
var lastDocument atomic.Pointer[parsed]

type parsed struct {
	text  string
	value any
}

func (e *evaluation) queryJSON(text, path string) (any, error) {
	const longestPath = 1024
	if len(path) > longestPath {
		return nil, fmt.Errorf("the path has %d bytes, over the limit of %d", len(path), longestPath)
	}
	document, err := e.document(text)
	if err != nil {
		return nil, err
	}
	result, err := jsonpath.Query(path, document)
	if err != nil {
		return nil, err
	}
	if err := e.use(result); err != nil {
		return nil, err
	}
	return copyJSON(result), nil // sprig.set would otherwise change the shared document.
}

func (e *evaluation) document(text string) (any, error) {
	if i := slices.IndexFunc(e.documents, func(known parsed) bool { return known.text == text }); i >= 0 {
		return e.documents[i].value, nil
	}
	work := len(text) * parseCost
	if err := e.spend(work); err != nil {
		return nil, err
	}
	var document any
	if last := lastDocument.Load(); last != nil && last.text == text {
		document, e.saved = last.value, e.saved+work
	} else if known, found := documents.get(text); found {
		document, e.saved = known, e.saved+work
		lastDocument.Store(&parsed{text, known})
	} else {
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("the text is not JSON: %w", err)
		}
		documents.add(text, document, len(text)+weigh(document, 0))
	}
	const remembered = 8
	e.documents = append(e.documents[max(len(e.documents)-remembered+1, 0):], parsed{text, document})
	return document, nil
}

func copyJSON(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, member := range value {
			copied[key] = copyJSON(member)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, element := range value {
			copied[i] = copyJSON(element)
		}
		return copied
	}
	return value
}

// queryCost allows for the parts of a JSONPath that visit a value more than once: descents, unions, and
// filters that go back to the root or match a pattern.
func queryCost(document, path string) float64 {
	cost := float64(4096 + len(path)*(256+len(path)))
	if !strings.ContainsAny(path, "*,:(") && !strings.Contains(path, "..") {
		return cost // It goes straight to one value.
	}
	cost += 4 * float64(len(document))
	cost *= math.Pow(nesting(document), float64(strings.Count(path, "..")))
	for subscript := range strings.SplitSeq(path, "[") {
		cost *= occurrences(subscript, ",")
	}
	if strings.Contains(path, "(") {
		cost += occurrences(document, ",") * float64(len(path)) * elementCost
		cost *= math.Pow(occurrences(document, ","), max(0, float64(strings.Count(path, "$")-1)))
	}
	if strings.Contains(path, "=~") && strings.Contains(path, "{") {
		cost *= 1000
	}
	return cost
}

// nesting is at least the depth of a JSON text, even if its strings hold brackets.
func nesting(document string) float64 {
	depth, deepest, quoted := 0, 1, false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return float64(deepest)
}
