package main

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A newcomer waits for every package that these compile.
func TestHeavyPackagesStayOut(t *testing.T) {
	// Every informer and lister of client-go leads to one of these.
	clientset := []string{"k8s.io/client-go/kubernetes", "k8s.io/client-go/listers"}
	clouds := []string{"github.com/aws/aws-sdk-go-v2/aws", "github.com/Azure/azure-sdk-for-go/sdk/azcore"}
	// The demo's steps have no artifacts and no agent.
	steps := []string{"sluice.dev/sluice/internal/artifact/transfer", "sluice.dev/sluice/internal/agent", "github.com/go-git/go-git/v5", "github.com/minio/minio-go/v7"}
	for command, heavy := range map[string][][]string{
		"hack/demo":  {clientset, clouds, steps},
		"cmd/sluice": {clientset, clouds},
		"cmd/...":    {clientset},
	} {
		listed, err := exec.Command("go", "list", "-deps", "sluice.dev/sluice/"+command).Output()
		require.NoError(t, err)
		for _, name := range slices.Concat(heavy...) {
			assert.False(t, slices.Contains(strings.Fields(string(listed)), name), "%s imports %s", command, name)
		}
	}
}

func TestTheBuildTellsItsProgress(t *testing.T) {
	script, err := filepath.Abs("../build.sh")
	require.NoError(t, err)
	dir := t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	build := func() (string, error) {
		cmd := exec.Command(script, "bin", ".")
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	write("go.mod", "module example/hello\n")
	write("main.go", "package main\nimport \"example/hello/word\"\nfunc main() { println(word.Word) }\n")
	write("word/word.go", "package word\nconst Word = \"first\"\n")
	output, err := build() // The runtime may not have been compiled with these flags yet.
	require.NoError(t, err, output)

	word := rand.Text() // No cache has it.
	write("word/word.go", "package word\nconst Word = \""+word+"\"\n")
	output, err = build()
	require.NoError(t, err, output)
	assert.Equal(t, "Compiling package 1 of 2\nLinking...\n", output)
	printed, err := exec.Command(filepath.Join(dir, "bin", "hello")).CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, word+"\n", string(printed))

	output, err = build()
	require.NoError(t, err, output)
	assert.Empty(t, output, "with nothing to do")

	write("word/word.go", "package word\nconst Word = missing\n")
	output, err = build()
	require.Error(t, err)
	assert.Contains(t, output, "undefined: missing")
}
