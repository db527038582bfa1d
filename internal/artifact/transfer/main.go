// Package transfer is the program workflow-artifacts: it loads a step's inputs, saves its outputs and logs, and lists
// and deletes artifacts.
//
// It links every storage client, so neither the controller nor the wrapper may import it.
package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/version"
)

const (
	exitError = 64
	// memoryLimit makes the collector keep the heap close to what the buffers need.
	memoryLimit = 88 << 20
)

const usage = `The controller puts workflow-artifacts into the pods of steps that have artifacts.

  workflow-artifacts load [FLAGS] -- DESTINATION...
  workflow-artifacts save [FLAGS] --socket FILE [--containers N]
  workflow-artifacts list [FLAGS]
  workflow-artifacts delete [FLAGS]
  workflow-artifacts version

FLAGS: --credentials DIR, --scratch DIR, --plugins DIR, --result FILE, --termination-log FILE
`

// command is a parsed command line.
type command struct {
	store                  store.Options
	result, terminationLog string
	socket                 string
	containers             int
	destinations           []string
}

// Main runs the program with the arguments that follow its name, and returns its exit code.
// It takes over the signals and the memory limit of the process.
func Main(args []string) int {
	var c command
	flags := flag.NewFlagSet(artifact.Binary, flag.ContinueOnError)
	flags.Usage = func() {}
	flags.StringVar(&c.store.Credentials, "credentials", "", "")
	flags.StringVar(&c.store.Scratch, "scratch", "", "")
	flags.StringVar(&c.store.Plugins, "plugins", "", "")
	flags.StringVar(&c.result, "result", "", "")
	flags.StringVar(&c.terminationLog, "termination-log", "/dev/termination-log", "")
	flags.StringVar(&c.socket, "socket", "", "")
	flags.IntVar(&c.containers, "containers", 1, "")

	switch {
	case len(args) == 0 || flags.Parse(args[1:]) != nil:
	case args[0] == "version":
		fmt.Println(artifact.Binary, version.String())
		return 0
	case args[0] == "load", args[0] == "list", args[0] == "delete", args[0] == "save" && c.socket != "":
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(memoryLimit)
			debug.SetGCPercent(400)
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		c.destinations = flags.Args()
		return c.exit(c.run(ctx, args[0]))
	}
	fmt.Fprint(os.Stderr, usage)
	return 2
}

func (c *command) run(ctx context.Context, verb string) error {
	task, err := artifact.TaskFromEnvironment(os.Getenv)
	if err != nil {
		return err
	}
	job := NewJob(task, c.store, log.New(os.Stderr, artifact.MessagePrefix, 0))
	defer job.Close()
	var result artifact.Result
	switch verb {
	case "load":
		return job.Load(ctx, c.destinations)
	case "save":
		listener, listenErr := stream.Listen(c.socket)
		if listenErr != nil {
			return listenErr
		}
		result.Saved, err = job.Serve(ctx, listener, c.containers)
	case "list":
		if result.Keys, err = job.List(ctx); err == nil && c.result == "" {
			return json.NewEncoder(os.Stdout).Encode(result)
		}
	default:
		if result.Failed, err = job.Delete(ctx); err != nil {
			result.Error = fmt.Sprintf("%.1000s", err)
		}
	}
	if result.Error != "" && c.result == c.terminationLog {
		c.terminationLog = os.DevNull // The result has the message.
	}
	return errors.Join(err, c.writeResult(result))
}

func (c *command) writeResult(result artifact.Result) error {
	if c.result == "" {
		return nil
	}
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return os.WriteFile(c.result, text, 0o644)
}

// exit leaves err where the kubelet finds it, and returns the exit code.
func (c *command) exit(err error) int {
	if err == nil {
		return 0
	}
	message := artifact.MessagePrefix + err.Error()
	fmt.Fprintln(os.Stderr, message)
	// The kubelet makes this file. Outside a pod there is none, and none is made.
	if file, err := os.OpenFile(c.terminationLog, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		// The kubelet keeps the end of a message that is longer than its share, and the prefix is at the start.
		fmt.Fprintf(file, "%.1000s", message)
		file.Close()
	}
	return exitError
}
