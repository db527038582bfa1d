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
	"strconv"
	"strings"
	"syscall"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/version"
)

const (
	exitError = 64
	// memoryBesideBuffers makes the collector keep the heap close to what the buffers need.
	memoryBesideBuffers = 40 << 20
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
		if err := c.readPartSettings(); err != nil {
			return c.exit(err)
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(c.store.BufferBytes() + memoryBesideBuffers)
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

// readPartSettings reads Argo's variables, which here count for every store.
func (c *command) readPartSettings() error {
	parts, partsErr := numberFromEnvironment("ARTIFACT_S3_UPLOAD_THREADS", 1, 1000)
	mebibytes, sizeErr := numberFromEnvironment("ARTIFACT_S3_UPLOAD_PART_SIZE_MIB", 5, 5120)
	c.store.Parts, c.store.PartBytes = parts, int64(mebibytes)<<20
	return errors.Join(partsErr, sizeErr)
}

// numberFromEnvironment returns 0 for a variable that is not set.
func numberFromEnvironment(name string, least, most int) (int, error) {
	text := strings.TrimSpace(os.Getenv(name))
	number, _ := strconv.Atoi(text)
	if text != "" && (number < least || number > most) {
		return 0, fmt.Errorf("%s is %q, and must be a number from %d to %d", name, text, least, most)
	}
	return number, nil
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
