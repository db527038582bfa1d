package localnode

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/localcluster/sandbox"
)

// programsDir is where a container sees the programs that this process stands in for.
const programsDir = "/run/sluice/bin"

// Program is a command of the executor's image that is linked into this one.
type Program struct {
	Name string
	Main func(args []string) (exitCode int)
}

// programs is set once, by Dispatch.
var programs []Program

// Dispatch returns at once, unless a node started this process as one of its helpers, which it then runs.
// A program that starts a node calls it before anything else. The node runs the executor and the given programs
// from this binary, so one that names none links none.
func Dispatch(others ...Program) {
	sandbox.Enter()
	programs = others
	for _, program := range append([]Program{{executor.Name, executor.Main}}, others...) {
		if filepath.Base(os.Args[0]) == program.Name {
			syscall.Exit(program.Main(os.Args[1:])) // os.Exit would wait a second under the race detector.
		}
	}
}

// provideProgram makes a command that names one of the programs, by itself or behind the executor, run this binary.
func provideProgram(command *sandbox.Command) error {
	at := 0
	if path.Base(command.Args[0]) == executor.Name {
		at = min(slices.Index(command.Args, "--")+1, len(command.Args)-1)
	}
	name := command.Args[at]
	if !slices.ContainsFunc(programs, func(p Program) bool { return p.Name == name }) {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	link := filepath.Join(command.Scratch, name)
	command.Args[at] = path.Join(programsDir, name)
	command.Mounts = append(command.Mounts, sandbox.Mount{Source: link, Target: command.Args[at], ReadOnly: true})
	if err := os.Symlink(self, link); !os.IsExist(err) {
		return err
	}
	return nil
}
