package check

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/validate"
)

// resolver finds the templates that one object refers to.
type resolver struct {
	*set

	from *object
	// used holds what was found, by [validate.Problem.Object].
	used map[string]*object
}

var errNotGiven = errors.New("the template is not among the objects that are checked")

// Offloads implements [validate.Offloader].
func (r *resolver) Offloads() bool { return r.config.Offloads() }

// Warn implements [validate.Reviewer].
func (r *resolver) Warn(problem validate.Problem) { r.record(Warning, problem) }

func (r *resolver) record(severity Severity, problem validate.Problem) {
	if owner := r.used[problem.Object]; owner != nil {
		r.from.inherit(severity, owner, problem)
	} else {
		r.from.report(severity, problem)
	}
}

func templateKind(cluster bool, referrerNamespace string) (kind, namespace string) {
	if cluster {
		return kindClusterTemplate, ""
	}
	return kindTemplate, referrerNamespace
}

func (r *resolver) Template(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
	kind, namespace := templateKind(cluster, r.from.Namespace)
	found := r.find(r.from, kind, namespace, name)
	if found == nil {
		found = r.unreadableWith(name)
	}
	// What a ClusterWorkflowTemplate's references mean depends on the namespace of each workflow that uses it.
	certain := r.complete && !r.unlisted[kind] && (cluster || r.from.Kind != kindClusterTemplate)
	switch {
	case found != nil && found.workflow != nil:
		r.used[kind+"/"+name] = found
		return &found.workflow.Spec, "", nil
	case found != nil:
		r.from.inherit(Error, found, validate.Problem{Object: kind + "/" + name, Cause: "cannot be read"})
		return nil, "", errNotGiven
	case certain:
		return nil, fmt.Sprintf("%s %q not found", kind, name), nil
	}
	suggestion := suggest.DidYouMean(name, r.names(kind))
	if suggestion == "" {
		suggestion = r.lookalike(kind, name)
	}
	if suggestion == "" && !r.complete {
		suggestion = "pass its file too"
	}
	r.from.report(Warning, validate.Problem{
		Cause: fmt.Sprintf("%s %q is not at hand, so its use was not checked", kind, name), Suggestion: suggestion,
	})
	return nil, "", errNotGiven
}

// unreadableWith returns what may hold a template of that name, but is refused before it is known to be one:
// a file that does not parse, or an object with a mistyped kind.
func (s *set) unreadableWith(name string) *object {
	var mention *regexp.Regexp
	for _, o := range s.objects {
		if o.text != nil && mention == nil {
			mention = regexp.MustCompile(`name"?\s*:\s*["']?` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `([^-.\w]|$)`)
		}
		if o.text != nil && bytes.Contains(o.text, []byte(kindTemplate)) && mention.Match(o.text) ||
			o.Name == name && len(o.findings) > 0 && o.Kind != kindConfigMap && !slices.Contains(argoKinds, o.Kind) {
			return o
		}
	}
	return nil
}

// lookalike tells of an object that a reference was probably meant for, though it does not match.
func (s *set) lookalike(kind, name string) string {
	if same := s.byName[kindName{kind, name}]; len(same) > 0 {
		return fmt.Sprintf("the one given is in namespace %q", same[0].Namespace)
	}
	switch {
	case kind == kindTemplate && s.byName[kindName{kindClusterTemplate, name}] != nil:
		return "to use the ClusterWorkflowTemplate of that name, set clusterScope: true"
	case kind == kindClusterTemplate && s.byName[kindName{kindTemplate, name}] != nil:
		return "to use the WorkflowTemplate of that name, remove clusterScope"
	}
	for _, other := range s.names(kind) {
		// Kustomize may have added a prefix or a suffix as well.
		if stem := kustomizeHash.ReplaceAllString(other, ""); stem != other && (strings.HasSuffix(stem, name) || strings.HasPrefix(stem, name)) {
			return fmt.Sprintf("Kustomize seems to have renamed it to %q, and does not update Argo's references: set disableNameSuffixHash", other)
		}
	}
	return ""
}

// kustomizeHash is in the alphabet that Kustomize uses so as not to spell words.
var kustomizeHash = regexp.MustCompile(`-[24-9bcdfghkmt]{10}$`)

func (s *set) names(kind string) (names []string) {
	for key := range s.byName {
		if key.kind == kind {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}
