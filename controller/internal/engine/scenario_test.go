package engine_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the actual one")

// TestScenarios plays the files in testdata. A line that starts with "> " is a command of [world.do]. The lines
// below it are its input, or for show the expected output; those that start with "#" are comments.
//
// Each file is played twice, and must give the same output: once with a memory that lasts, and once as if the
// controller restarted before every pass.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			got := play(newWorld(t, false), string(want))
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
			} else {
				require.Equal(t, string(want), got)
			}
			require.Equal(t, got, play(newWorld(t, true), string(want)), "with restarts")
		})
	}
}

func play(w *world, script string) string {
	blocks := strings.Split(script, "\n> ")
	for i := 1; i < len(blocks); i++ {
		command, body, _ := strings.Cut(blocks[i], "\n")
		output, shows := w.do(strings.Fields(command), body)
		if !shows {
			continue
		}
		blocks[i] = command + "\n" + strings.TrimSuffix(output, "\n")
		if comment := strings.Index("\n"+body, "\n\n#"); comment >= 0 {
			blocks[i] += "\n" + body[comment:]
		} else if i == len(blocks)-1 {
			blocks[i] += "\n"
		}
	}
	return strings.Join(blocks, "\n> ")
}
