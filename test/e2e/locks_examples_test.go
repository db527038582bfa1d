package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestLockExamplesEndAsTheySay(t *testing.T) {
	t.Parallel()
	// Every other workflow succeeds with no message.
	remarks := map[string]string{
		"skip.yaml":            "second- Succeeded Skipped because",
		"replace-waiting.yaml": "v2- Failed Replaced by workflow v3-",
		"replace.yaml":         "old- Failed Stopped with strategy",
		"timeout.yaml":         "impatient- Failed Timed out after 2s",
	}
	files, err := filepath.Glob("../../examples/locks/*.yaml")
	require.NoError(t, err)
	require.Greater(t, len(files), len(remarks))
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			// Like `sluice run`, this starts the controller last.
			e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, RealPods: true})
			e.Apply(string(readFile(t, file)))
			e.Controller.Start()
			var remark string
			for _, w := range e.WaitWorkflows("all to end", func(all []*v1alpha1.Workflow) bool {
				return !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool { return !w.Status.Phase.Completed() })
			}) {
				if w.Status.Phase != v1alpha1.WorkflowSucceeded || w.Status.Message != "" {
					remark += strings.Join([]string{w.GenerateName, string(w.Status.Phase), w.Status.Message}, " ") + "\n"
				}
			}
			if want := remarks[filepath.Base(file)]; want != "" {
				assert.Regexp(t, "^"+want+".*\n$", remark)
			} else {
				assert.Empty(t, remark)
			}
		})
	}
}
