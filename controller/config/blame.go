package config

import (
	"errors"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
)

// BlameDefaults takes the error of validating a workflow with its defaults, and names the defaults in each problem
// that the workflow as it was submitted does not have. Any other error is returned as it is.
func BlameDefaults(err error, submitted *v1alpha1.Workflow, resolver validate.Resolver) error {
	problems, invalid := errors.AsType[Problems](err)
	if !invalid {
		return err
	}
	alone := validate.Unmerged(submitted, nil, resolver)
	own, invalid := errors.AsType[Problems](alone)
	if alone != nil && !invalid {
		return err // Its own problems are not known yet.
	}
	problems = slices.Clone(problems)
	for i, problem := range problems {
		// Merging shifts the indexes in a field's path, so only the causes are compared.
		if !slices.ContainsFunc(own, func(p Problem) bool { return p.Cause == problem.Cause }) {
			problems[i].Cause += "; caused by workflowDefaults, in the controller's ConfigMap or the namespace's"
		}
	}
	return problems
}
