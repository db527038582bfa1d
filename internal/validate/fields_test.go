package validate

import (
	"errors"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	moduleRoot = "../.."
	modulePath = "sluice.dev/sluice/"
	apiPackage = modulePath + "api/v1alpha1"
)

// The columns of the tables in docs/compatibility.md.
const (
	honoured = "honoured"
	refused  = "refused"
	inert    = "descriptive"
	used     = "used"
	unused   = "not used"
)

// descriptive are the fields that ask nothing of a controller, Argo's included.
var descriptive = []string{"Parameter.description", "CacheConfigMap.key"}

// honouredUnseen are the fields that have their effect without the controller selecting them from these types.
var honouredUnseen = map[string]string{
	"CronWorkflowSpec.workflowSpec": "a run gets it as JSON: TestCronRunsUntilItsStopStrategyAndTrimsItsHistory",
	"WorkflowSpec.ttlStrategy":      "the store decodes it into its own record: TestTTLDeletesByOutcome",
	"ValueFrom.supplied":            "it is copied to the node, where clients look for it: TestArgoNodeSetAndResume",
	"ValueFrom.event":               "Argo's server reads it, and validation asks for the value that it gives: TestRefused",
}

// TestEveryFieldIsHonouredOrRefused takes each field's state from the code, and holds the docs to it.
func TestEveryFieldIsHonouredOrRefused(t *testing.T) {
	read, written := controllerUses(t)
	states := map[string]string{}
	for _, status := range []any{v1alpha1.WorkflowStatus{}, v1alpha1.CronWorkflowStatus{}, v1alpha1.WorkflowTaskResult{}} {
		eachPlace(reflect.TypeOf(status), nil, func(p place) {
			if states[p.name()] = unused; read[p.goName()] || written[p.goName()] {
				states[p.name()] = used
			}
		})
	}
	// A CronWorkflow holds a workflow's spec, so this reaches every field that a user writes, wherever it may stand.
	eachPlace(reflect.TypeFor[v1alpha1.CronWorkflowSpec](), nil, func(p place) {
		state := honoured
		switch {
		case p.isRefused():
			state = refused
		case slices.Contains(descriptive, p.name()):
			state = inert
		case honouredUnseen[p.name()] != "":
			assert.False(t, read[p.goName()], "%s needs no exception", p.name())
		case !read[p.goName()]:
			t.Errorf("%s is ignored: the controller does not read %s, and validation accepts it", p.path(), p.goName())
		}
		if earlier := states[p.name()]; earlier == honoured || earlier == refused {
			assert.Equal(t, earlier, state, "%s differs from the same field elsewhere", p.path())
		}
		states[p.name()] = state
	})

	documented := documentedStates(t)
	all := maps.Clone(states)
	maps.Copy(all, documented)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if states[name] != documented[name] {
			t.Errorf("%s is %q in the code and %q in docs/compatibility.md", name, states[name], documented[name])
		}
	}
}

// place is the way from an object's spec or status to one field.
type place []ownedField

type ownedField struct {
	jsonField

	// owner declares the field. It may be embedded in the struct that the field's Index starts from.
	owner reflect.Type
}

func (p place) name() string   { return p[len(p)-1].owner.Name() + "." + p[len(p)-1].name }
func (p place) goName() string { return p[len(p)-1].owner.Name() + "." + p[len(p)-1].Name }

func (p place) path() string {
	path := "spec"
	for _, field := range p {
		path += "." + field.name
	}
	return path
}

// eachPlace stops at Kubernetes' own types, and follows a recursive type twice.
func eachPlace(t reflect.Type, above place, visit func(place)) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	outside := slices.DeleteFunc(slices.Clone(above), func(f ownedField) bool { return f.owner != t })
	if t.Kind() != reflect.Struct || len(outside) == 2 {
		return
	}
	for _, field := range jsonFields(t) {
		owner := t
		if embedded := field.Index[:len(field.Index)-1]; len(embedded) > 0 {
			owner = t.FieldByIndex(embedded).Type
		}
		if owner.PkgPath() == apiPackage && !field.Anonymous {
			here := append(slices.Clip(above), ownedField{field, owner})
			visit(here)
			eachPlace(field.Type, here, visit)
		}
	}
}

var elementsOfPath = regexp.MustCompile(`\[0]|\.sample`)

// isRefused sets the field, and reports whether validation then calls that very field unsupported.
func (p place) isRefused() bool {
	var cron v1alpha1.CronWorkflow
	p.set(reflect.ValueOf(&cron.Spec).Elem())
	nothing := ResolverFunc(func(string, bool) (*v1alpha1.WorkflowSpec, string, error) { return nil, "", nil })
	problems, _ := errors.AsType[Problems](CronWorkflow(&cron, nil, nothing))
	return slices.ContainsFunc(problems, func(problem Problem) bool {
		return problem.Unsupported && elementsOfPath.ReplaceAllString(problem.Field, "") == p.path()
	})
}

// set gives the field a value, and each list or map on the way to it one element.
func (p place) set(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[v1alpha1.Opaque]():
		v.SetBytes([]byte(`{"sample": true}`))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		p.set(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		p.set(v.Index(0))
	case v.Kind() == reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		p.set(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("sample").Convert(v.Type().Key()), element)
	case len(p) > 0:
		p[1:].set(v.FieldByIndex(p[0].Index))
	case v.Kind() == reflect.String:
		v.SetString("sample")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	}
}

// controllerUses returns the API's fields, as "Type.Field", that the controller's own code reads and writes.
// Validating, merging or copying a field is no use of it.
func controllerUses(t *testing.T) (read, written map[string]bool) {
	s := &sources{files: token.NewFileSet(), packages: map[string]*types.Package{}, read: map[types.Object]bool{}, written: map[types.Object]bool{}}
	_, err := s.Import(modulePath + "cmd/workflow-controller")
	require.NoError(t, err)
	read, written = map[string]bool{}, map[string]bool{}
	api := s.packages[apiPackage].Scope()
	for _, name := range api.Names() {
		if fields, ok := api.Lookup(name).Type().Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				read[name+"."+field.Name()], written[name+"."+field.Name()] = s.read[field], s.written[field]
			}
		}
	}
	return read, written
}

// sources type-checks the module's packages without their dependencies, which would take minutes. The errors
// that follow can only hide a use, and so fail the test; they cannot make one up.
type sources struct {
	files         *token.FileSet
	packages      map[string]*types.Package
	read, written map[types.Object]bool
}

func (s *sources) Import(path string) (*types.Package, error) {
	dir, own := strings.CutPrefix(path, modulePath)
	if !own {
		return nil, errors.New("outside the module")
	}
	if s.packages[path] != nil {
		return s.packages[path], nil
	}
	listed, err := build.ImportDir(filepath.Join(moduleRoot, dir), 0)
	if err != nil {
		return nil, err
	}
	var files []*ast.File
	for _, name := range listed.GoFiles {
		file, err := parser.ParseFile(s.files, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	s.packages[path], _ = (&types.Config{Importer: s, Error: func(error) {}}).Check(path, s.files, files, info)
	if !slices.Contains([]string{"api/v1alpha1", "internal/validate", "internal/merge"}, dir) {
		s.note(files, info)
	}
	return s.packages[path], nil
}

func (s *sources) note(files []*ast.File, info *types.Info) {
	targets := map[ast.Expr]bool{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.AssignStmt:
				for _, target := range node.Lhs {
					targets[target] = true
				}
			case *ast.KeyValueExpr:
				if key, ok := node.Key.(*ast.Ident); ok {
					s.written[info.Uses[key]] = true
				}
			case *ast.SelectorExpr:
				if targets[node] {
					s.written[info.Uses[node.Sel]] = true
				} else {
					s.read[info.Uses[node.Sel]] = true
				}
			}
		}
	}
}

var codeSpan = regexp.MustCompile("`(\\w+)`")

// documentedStates reads each table whose first column is "Type". Its other headings are states.
func documentedStates(t *testing.T) map[string]string {
	text, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "compatibility.md"))
	require.NoError(t, err)
	states := map[string]string{}
	var headings []string
	for line := range strings.Lines(string(text)) {
		switch cells := strings.Split(line, "|"); {
		case len(cells) < 4:
			headings = nil
		case cells[1] == " Type ":
			headings = cells
		case headings != nil:
			for i := 2; i < len(cells); i++ {
				for _, field := range codeSpan.FindAllStringSubmatch(cells[i], -1) {
					name := strings.TrimSpace(cells[1]) + "." + field[1]
					assert.NotContains(t, states, name, "it is listed twice")
					states[name] = strings.ToLower(strings.TrimSpace(headings[i]))
				}
			}
		}
	}
	return states
}
