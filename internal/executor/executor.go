// Package executor runs a step's command inside its own container and reports the outputs.
//
// It is copied into every pod that has outputs, so it stays small: it imports no Kubernetes library.
package executor

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"sluice.dev/sluice/internal/version"
)

const (
	// Name is the name of the executor's binary.
	Name = "workflow-executor"
	// ProgressFile is the file in the shared directory to which a step writes "done/total".
	ProgressFile = "progress"
	// ArgumentsDir is the directory, within the shared one, of the arguments that were too large to pass.
	ArgumentsDir = "arguments"
	// ExitError is the exit code when the executor failed and the command did not.
	ExitError = 64
	// MessagePrefix starts every termination message that the executor writes.
	MessagePrefix = "executor: "

	taskFile      = "task.json"
	mainContainer = "main"
	// messageBytes keeps a message whole. Of a longer one the kubelet keeps the end, and so would drop the prefix.
	messageBytes = 1000
)

const usage = `The controller puts workflow-executor into the pods of steps that have outputs.

  workflow-executor init --dir DIR [--script FILE] [--task-version N]
  workflow-executor run --dir DIR [--container NAME] [--credentials DIR | --relayed] --termination-log FILE -- COMMAND...
  workflow-executor relay --dir DIR --credentials DIR [--restarts]
  workflow-executor version
`

// options are what the controller chose for one container.
type options struct {
	dir            string
	script         string
	credentials    string
	terminationLog string
	container      string
	// relayed sends reports to the relay. With neither that nor credentials, a container makes no report.
	relayed bool
	// restarts keeps the relay until the step has succeeded, for a pod that restarts its failed containers.
	restarts bool
}

// Main runs the executor with the arguments that follow the program's name, and returns its exit code.
// It takes over the signals and the children of the process.
func Main(args []string) int {
	var o options
	flags := flag.NewFlagSet(Name, flag.ContinueOnError)
	flags.Usage = func() {}
	flags.StringVar(&o.dir, "dir", "", "")
	flags.StringVar(&o.script, "script", "", "")
	// The task has its own version. The flag is there to stop an executor of version 1, which would not look.
	flags.Int("task-version", 0, "")
	flags.StringVar(&o.container, "container", mainContainer, "")
	flags.BoolVar(&o.relayed, "relayed", false, "")
	flags.BoolVar(&o.restarts, "restarts", false, "")
	flags.StringVar(&o.credentials, "credentials", "", "")
	flags.StringVar(&o.terminationLog, "termination-log", "/dev/termination-log", "")

	switch {
	case len(args) == 0 || flags.Parse(args[1:]) != nil:
	case args[0] == "version":
		fmt.Println(Name, version.String())
		return 0
	case args[0] == "init" && o.dir != "":
		return o.exit(0, install(o))
	case args[0] == "relay" && o.dir != "":
		return o.exit(0, relay(o))
	case args[0] == "run" && o.dir != "" && flags.NArg() > 0:
		return o.exit(run(o, flags.Args()))
	}
	fmt.Fprint(os.Stderr, usage)
	return 2
}

// exit leaves err where the kubelet finds it, and returns the container's exit code. A failed command's own code wins.
func (o options) exit(code int, err error) int {
	if err == nil {
		return code
	}
	logf("%v", err)
	// The kubelet makes this file. Outside a pod there is none, and none is made.
	if file, openErr := os.OpenFile(o.terminationLog, os.O_WRONLY|os.O_APPEND, 0); openErr == nil {
		if code == 0 {
			_ = file.Truncate(0) // The controller looks for the prefix at the start.
		}
		fmt.Fprint(file, MessagePrefix, shorten(err.Error()))
		file.Close()
	}
	if code == 0 {
		return ExitError
	}
	return code
}

// shorten keeps the start and the end of a long message, since causes come last.
func shorten(message string) string {
	const gap, half = " ... ", messageBytes / 2
	if len(message) <= messageBytes+len(gap) {
		return message
	}
	return strings.ToValidUTF8(message[:half]+gap+message[len(message)-half:], "")
}

func logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, MessagePrefix+format+"\n", args...)
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}
