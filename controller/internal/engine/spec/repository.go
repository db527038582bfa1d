package spec

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/artifact"
)

// ChooseRepository records a workflow's artifact repository in its status. Once it runs, it keeps that one. Only a
// workflow that is known to need a repository waits for one that cannot be used.
func ChooseRepository(resolver *scope.Resolver) error {
	s := resolver.State
	// A status that came with the object's creation must not get around the restrictions.
	if untrusted := s.Settings.TemplateReferencing != "" && s.Next.Generation == 1; s.Workflow.Status.Phase == v1alpha1.WorkflowRunning && !untrusted {
		return nil
	}
	ref, err := artifact.Decode[artifact.RepositoryRef](s.Spec.ArtifactRepositoryRef)
	if err == nil {
		ref, err = scope.Apply(resolver.Workflow(), ref)
	}
	if err != nil {
		return fmt.Errorf("artifactRepositoryRef: %w", err)
	}
	var chosen *artifact.RepositoryStatus
	if ref != nil {
		chosen, err = referencedRepository(s, *ref)
	} else {
		chosen, err = defaultRepository(s)
	}
	s.Next.Status.ArtifactRepositoryRef = artifact.Encode(chosen)
	return err
}

func referencedRepository(s *pass.State, ref artifact.RepositoryRef) (*artifact.RepositoryStatus, error) {
	query := pass.RepositoryQuery{ConfigMap: cmp.Or(ref.ConfigMap, artifact.RepositoriesConfigMap), Key: ref.Key, Await: true}
	for _, query.InController = range []bool{false, true} {
		if found, err := askForRepository(s, query); found != nil || err != nil {
			return found, err
		}
	}
	what := fmt.Sprintf("the key %q", ref.Key)
	if ref.Key == "" {
		what = "a key that the annotation " + artifact.DefaultRepositoryAnnotation + " names"
	}
	return nil, waitingForRepository(fmt.Sprintf("no ConfigMap %q in the workflow's namespace or the controller's has %s", query.ConfigMap, what))
}

// defaultRepository returns the namespace's, or else the config's. It is nil if there is none and none is needed.
func defaultRepository(s *pass.State) (*artifact.RepositoryStatus, error) {
	query := pass.RepositoryQuery{ConfigMap: artifact.RepositoriesConfigMap}
	found, err := askForRepository(s, query)
	if found != nil {
		return found, nil
	}
	configured := s.Settings.Repository
	needed := configured.Location().ArchivesLogs() || usesArtifacts(s)
	if err != nil {
		if query.Await = needed; !needed {
			return nil, nil
		}
		if found, err = askForRepository(s, query); found != nil || err != nil {
			return found, err
		}
	}
	switch {
	case !needed && configured == nil:
		return nil, nil
	case needed && s.Settings.RepositoryProblem != "":
		return nil, waitingForRepository("the controller's config is invalid: " + s.Settings.RepositoryProblem)
	}
	// Argo's server needs this entry to serve any artifact.
	return &artifact.RepositoryStatus{Default: true, ArtifactRepository: cmp.Or(configured, &artifact.Repository{})}, nil
}

func askForRepository(s *pass.State, query pass.RepositoryQuery) (*artifact.RepositoryStatus, error) {
	source, err := s.Sources.Repository(query)
	if err != nil {
		source.Problem = err.Error()
	}
	if source.Problem != "" {
		return nil, waitingForRepository(source.Problem)
	}
	return source.Status, nil
}

func waitingForRepository(cause string) error {
	return pass.NotYet("Waiting for an artifact repository: " + cause)
}

func usesArtifacts(s *pass.State) bool {
	for _, tmpl := range s.Next.Status.StoredTemplates {
		if hasArtifacts(tmpl) {
			return true
		}
	}
	defaults := s.Spec.TemplateDefaults
	return ptr.Deref(s.Spec.ArchiveLogs, false) || defaults != nil && hasArtifacts(*defaults) || slices.ContainsFunc(s.Spec.Templates, hasArtifacts)
}

func hasArtifacts(tmpl v1alpha1.Template) bool {
	inline := func(step v1alpha1.WorkflowStep) bool { return step.Inline != nil && hasArtifacts(*step.Inline) }
	for _, group := range tmpl.Steps {
		if slices.ContainsFunc(group, inline) {
			return true
		}
	}
	return len(tmpl.Inputs.Artifacts)+len(tmpl.Outputs.Artifacts) > 0 || tmpl.ArchiveLocation != nil || tmpl.Data != nil ||
		tmpl.DAG != nil && slices.ContainsFunc(tmpl.DAG.Tasks, func(task v1alpha1.DAGTask) bool { return inline(task.WorkflowStep) })
}
