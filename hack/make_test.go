package hack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryTargetThatTheDocsNameExists(t *testing.T) {
	help, err := exec.CommandContext(t.Context(), "make", "--directory=..", "help").Output()
	require.NoError(t, err)
	docs, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, docs)
	mention := regexp.MustCompile("(?m)(?:^|`)make ([a-z][a-z0-9-]*)")
	for _, doc := range append(docs, "../README.md", "../CONTRIBUTING.md") {
		text, err := os.ReadFile(doc)
		require.NoError(t, err)
		for _, match := range mention.FindAllSubmatch(text, -1) {
			require.Contains(t, string(help), "  "+string(match[1])+" ", doc)
		}
	}
}
