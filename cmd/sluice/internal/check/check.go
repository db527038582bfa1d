// Package check judges manifests, or a live installation, with the controller's own parsers and validation.
package check

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/validate"
	"sluice.dev/sluice/internal/yamlfile"
)

const (
	argoGroup      = "argoproj.io"
	argoAPIVersion = argoGroup + "/v1alpha1"

	kindWorkflow        = "Workflow"
	kindTemplate        = "WorkflowTemplate"
	kindClusterTemplate = "ClusterWorkflowTemplate"
	kindCron            = "CronWorkflow"
	kindConfigMap       = "ConfigMap"
)

var argoKinds = []string{kindWorkflow, kindTemplate, kindClusterTemplate, kindCron}

var kindSyntax = regexp.MustCompile(`^[-A-Za-z0-9]*$`)

// object is a document and what has been found out about it.
type object struct {
	yamlfile.Document

	// workflow holds a Workflow or either kind of template. These three are nil if the document is malformed.
	workflow  *v1alpha1.Workflow
	cron      *v1alpha1.CronWorkflow
	configMap *corev1.ConfigMap

	// base is the template that its workflowTemplateRef names, if that is at hand.
	base *object
	// text is the content of a file that could not be parsed.
	text []byte

	// relevant is unset for a document that Sluice does not read.
	relevant bool
	// absent marks a stand-in for something that could not be read.
	absent   bool
	findings []Finding
}

// meta is nil unless the object is a workflow, a template or a CronWorkflow that could be read.
func (o *object) meta() *metav1.ObjectMeta {
	switch {
	case o.cron != nil:
		return &o.cron.ObjectMeta
	case o.workflow != nil:
		return &o.workflow.ObjectMeta
	}
	return nil
}

func (o *object) spec() *v1alpha1.WorkflowSpec {
	if o.cron != nil {
		return &o.cron.Spec.WorkflowSpec
	}
	return &o.workflow.Spec
}

func (o *object) report(severity Severity, problems ...validate.Problem) {
	o.relevant = true
	for _, problem := range problems {
		finding := Finding{Severity: severity, File: o.File, Problem: problem}
		if o.File != "" {
			finding.Line = o.Line(problem.Field)
		}
		if !slices.Contains(o.findings, finding) {
			o.findings = append(o.findings, finding)
		}
	}
}

// refuse reports an error, if there is one, and says whether there was.
func (o *object) refuse(err error) bool {
	if problems, ok := errors.AsType[validate.Problems](err); ok {
		o.report(Error, problems...)
	} else if err != nil {
		o.report(Error, validate.Problem{Cause: err.Error()})
	}
	return err != nil
}

// set is the objects that are checked together, and may refer to each other.
type set struct {
	objects []*object
	byName  map[kindName][]*object
	// complete means that an object which is not in the set does not exist.
	complete bool
	// unlisted are the kinds that are an exception to that, since the user may not read them.
	unlisted map[string]bool

	configName string
	// configNamespace is empty if a config may be in any.
	configNamespace string
	config          *config.Config
	// lacksDatabase means that the config is at hand, and has no section synchronization.
	lacksDatabase bool
	defaults      *config.NamespaceDefaults
}

type kindName struct{ kind, name string }

// Files checks files and directories. configName is the name of the controller's ConfigMap.
func Files(paths []string, configName string) *Report {
	s := &set{configName: configName}
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := yamlfile.Files(path)
		s.unreadable(err)
		for _, file := range files {
			if !seen[file] {
				seen[file] = true
				s.read(file, file == path)
			}
		}
	}
	return s.check()
}

// Documents checks manifests that have been read already.
func Documents(docs []yamlfile.Document, configName string) *Report {
	s := &set{configName: configName}
	for _, doc := range docs {
		s.add(doc)
	}
	return s.check()
}

// read adds a file. One that was asked for by name must hold manifests; one that a directory has need not.
func (s *set) read(file string, named bool) {
	docs, err := yamlfile.ReadFile(file)
	if err == nil && len(docs) == 0 && named {
		err = &yamlfile.Error{File: file, Cause: "holds no object"}
	}
	s.unreadable(err)
	for _, doc := range docs {
		if o := s.add(doc); doc.Kind == "" && (named || doc.APIVersion == argoAPIVersion) {
			o.report(Error, validate.Problem{Field: "kind", Cause: "is required", Suggestion: "is this a Kubernetes manifest?"})
		}
	}
}

func (s *set) unreadable(err error) {
	if failure, ok := errors.AsType[*yamlfile.Error](err); ok {
		s.objects = append(s.objects, &object{
			Document: yamlfile.Document{File: failure.File},
			text:     failure.Text,
			relevant: true,
			findings: []Finding{{Severity: Error, File: failure.File, Line: failure.Line, Problem: validate.Problem{Cause: failure.Cause}}},
		})
	}
}

func (s *set) add(doc yamlfile.Document) *object {
	o := &object{Document: doc}
	s.objects = append(s.objects, o)
	group, _, _ := strings.Cut(doc.APIVersion, "/")
	meantForArgo := group == argoGroup || doc.APIVersion == "" || doc.APIVersion == "v1" || doc.APIVersion == "v1alpha1" ||
		suggest.Nearest(group, []string{argoGroup}) != ""
	switch near := suggest.DidYouMean(doc.Kind, append([]string{kindConfigMap}, argoKinds...)); {
	case doc.Kind == kindConfigMap && doc.APIVersion != "v1":
		o.report(Error, validate.Problem{Field: "apiVersion", Cause: "must be v1"})
	case doc.Kind == kindConfigMap:
		o.decodeConfigMap()
	case !meantForArgo:
		return o
	case slices.Contains(argoKinds, doc.Kind) && doc.APIVersion != argoAPIVersion:
		o.report(Error, validate.Problem{Field: "apiVersion", Cause: "must be " + argoAPIVersion})
	case slices.Contains(argoKinds, doc.Kind):
		o.decode()
	case near != "" || !kindSyntax.MatchString(doc.Kind):
		o.report(Error, validate.Problem{Field: "kind", Cause: fmt.Sprintf("%q is not known", doc.Kind), Suggestion: near})
	}
	if s.byName == nil {
		s.byName = map[kindName][]*object{}
	}
	key := kindName{doc.Kind, doc.Name}
	s.byName[key] = append(s.byName[key], o)
	return o
}

// find returns the object that a reference means, or nil. In files, a missing namespace matches any, and an
// object in the referrer's own file comes first.
func (s *set) find(from *object, kind, namespace, name string) (found *object) {
	bestRank := -1
	for _, o := range s.byName[kindName{kind, name}] {
		if o.Namespace != namespace && o.Namespace != "" && namespace != "" {
			continue
		}
		rank := 0
		if o.Namespace == namespace {
			rank += 2
		}
		if o.File == from.File {
			rank++
		}
		if rank > bestRank {
			found, bestRank = o, rank
		}
	}
	return found
}

func (s *set) check() *Report {
	s.checkSettings()
	for _, o := range s.objects {
		if o.workflow != nil || o.cron != nil {
			s.validate(o)
			s.checkConfigMapUses(o)
		}
	}
	s.markInherited()
	report := &Report{Results: []Result{}}
	for _, o := range s.objects {
		if !o.relevant {
			report.Skipped++
			continue
		}
		result := Result{File: o.File, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Findings: o.findings}
		if o.Name == "" {
			result.Name = o.GenerateName
		}
		report.add(result, !o.absent)
	}
	return report
}
