// Package manifest turns the files given to sluice run into the objects of a local cluster.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/check"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/yamlfile"
)

// Set is a checked set of objects, at least one of them a Workflow.
type Set struct {
	objects []object
}

type object struct {
	*unstructured.Unstructured
	// place is the file and line, for errors.
	place string
}

func (o object) isArgos() bool    { return o.GetAPIVersion() == v1alpha1.GroupVersion.String() }
func (o object) isWorkflow() bool { return o.isArgos() && o.GetKind() == v1alpha1.KindWorkflow }
func (o object) isConfig() bool {
	return o.GetKind() == "ConfigMap" && o.GetName() == config.DefaultName
}

// Load reads and checks the files, after setting each NAME=VALUE in every Workflow. Findings go to report.
// If the files hold no Workflow, each CronWorkflow gives one.
func Load(paths, parameters []string, report io.Writer) (*Set, error) {
	docs, err := yamlfile.Read(paths...)
	if err != nil {
		return nil, err
	}
	s := &Set{}
	for _, doc := range docs {
		o := object{&unstructured.Unstructured{}, fmt.Sprintf("%s:%d", doc.File, doc.Line("kind"))}
		if doc.APIVersion == "" || doc.Kind == "" || o.UnmarshalJSON(doc.JSON) != nil {
			return nil, fmt.Errorf("%s: this is not a Kubernetes object: it needs an apiVersion and a kind", o.place)
		}
		s.objects = append(s.objects, o)
	}
	if err := s.setParameters(docs, parameters); err != nil {
		return nil, err
	}
	if findings := check.Documents(docs, config.DefaultName); findings.Refused+findings.Warnings > 0 {
		if err := findings.WriteText(report, false); err != nil {
			return nil, err
		}
		if findings.Refused > 0 {
			return nil, errors.New("nothing was run")
		}
	}
	if !slices.ContainsFunc(s.objects, object.isWorkflow) {
		s.runCronsOnce(time.Now())
	}
	if !slices.ContainsFunc(s.objects, object.isWorkflow) {
		return nil, errors.New("the files hold no Workflow or CronWorkflow; to run a template, add a Workflow with a workflowTemplateRef")
	}
	return s, s.localize()
}

// Prepare applies all but the Workflows. It also creates the namespaces and service accounts that the files only name.
func (s *Set) Prepare(ctx context.Context, client *localcluster.Client) error {
	accounts := s.serviceAccounts()
	made := map[string]bool{}
	for _, o := range s.objects {
		if namespace := o.GetNamespace(); !made[namespace] {
			made[namespace] = true
			if err := createNamespace(ctx, client, namespace, accounts); err != nil {
				return fmt.Errorf("%s: %w", o.place, err)
			}
		}
		if o.isWorkflow() {
			continue
		}
		if _, err := client.ApplyObject(ctx, "", o.Unstructured); err != nil {
			return fmt.Errorf("%s: %w", o.place, err)
		}
	}
	return nil
}

func createNamespace(ctx context.Context, client *localcluster.Client, name string, accounts []string) error {
	err := client.CreateNamespace(ctx, name)
	for _, account := range accounts {
		if err == nil {
			err = client.CreateServiceAccount(ctx, name, account)
		}
	}
	return err
}

func (s *Set) serviceAccounts() (names []string) {
	for _, o := range s.objects {
		visitFields(o.Object, "serviceAccountName", func(value any) {
			if name, ok := value.(string); ok && len(validation.IsDNS1123Subdomain(name)) == 0 && !slices.Contains(names, name) {
				names = append(names, name)
			}
		})
	}
	return names
}

// Submit creates the Workflows in the order of the files.
func (s *Set) Submit(ctx context.Context, client *localcluster.Client) (workflows []*unstructured.Unstructured, err error) {
	for _, o := range s.objects {
		if !o.isWorkflow() {
			continue
		}
		created, err := client.ApplyObject(ctx, "", o.Unstructured)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.place, err)
		}
		workflows = append(workflows, created)
	}
	return workflows, nil
}

// visitFields passes on the value of each field with that name, at any depth of a JSON value.
func visitFields(value any, name string, visit func(any)) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if key == name {
				visit(child)
			}
			visitFields(child, name, visit)
		}
	case []any:
		for _, child := range value {
			visitFields(child, name, visit)
		}
	}
}
