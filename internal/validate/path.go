package validate

import (
	"strconv"
	"strings"
)

// path names a field. It is turned into text only when there is a problem to report.
type path struct {
	parent *path
	name   string
	index  int
	// object is set at the root of a referenced object.
	object string
	// verbatim means that name is a path itself.
	verbatim bool
}

const notIndexed = -1

func rootPath(name string) *path { return &path{name: name, index: notIndexed} }

func (p *path) field(name string) *path { return &path{parent: p, name: name, index: notIndexed} }

// below continues with a path that another package has worded.
func (p *path) below(rest string) *path {
	if rest == "" {
		return p
	}
	return &path{parent: p, name: rest, index: notIndexed, verbatim: true}
}

func (p *path) at(index int) *path { return &path{parent: p, index: index} }

func (p *path) item(name string, index int) *path { return p.field(name).at(index) }

func (p *path) String() string {
	if p.parent == nil {
		return p.name
	}
	parent := p.parent.String()
	switch {
	case p.index != notIndexed:
		return parent + "[" + strconv.Itoa(p.index) + "]"
	case p.verbatim:
		return strings.TrimPrefix(parent+"."+clip(p.name), ".")
	case p.name == "" || strconv.Quote(p.name) != `"`+p.name+`"` || strings.Contains(p.name, " "):
		return parent + "[" + strconv.Quote(clip(p.name)) + "]"
	case strings.ContainsAny(p.name, ".[]"):
		return parent + "[" + clip(p.name) + "]"
	case parent == "":
		return clip(p.name)
	}
	return parent + "." + clip(p.name)
}

func (p *path) problem(cause, suggestion string) Problem {
	root := p
	for root.parent != nil {
		root = root.parent
	}
	return Problem{Object: root.object, Field: p.String(), Cause: cause, Suggestion: suggestion}
}
