// Package agent is the program workflow-agent. It makes the requests that a workflow's author wrote, under that
// workflow's service account, so that the controller never does.
package agent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/agent/resource"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/version"
)

const (
	exitStopped = 128 + int(syscall.SIGTERM)
	// pollVariable is Argo's name for how often an object is read by an account that may not watch it.
	pollVariable = "RESOURCE_STATE_CHECK_INTERVAL"
	defaultPoll  = 5 * time.Second
)

const usage = `The controller runs workflow-agent for the steps that name no image.

  workflow-agent resource --credentials DIR [--manifest FILE] [--dir DIR]
  workflow-agent data --keys FILE
  workflow-agent tokens --dir DIR
  workflow-agent serve --credentials DIR [--dir DIR] [--authorities DIR]
  workflow-agent version

Each takes --termination-log FILE.
`

// command is a parsed command line.
type command struct {
	credentials, terminationLog string
	// dir is shared with the pod's other programs.
	dir         string
	manifest    string
	keys        string
	authorities string
	log         *log.Logger
}

// Main runs the program with the arguments that follow its name, and returns its exit code.
// It takes over the signals of the process.
func Main(args []string) int {
	c := command{log: log.New(os.Stderr, "", 0)}
	flags := flag.NewFlagSet(task.Binary, flag.ContinueOnError)
	flags.Usage = func() {}
	flags.StringVar(&c.credentials, "credentials", "", "")
	flags.StringVar(&c.terminationLog, "termination-log", "/dev/termination-log", "")
	flags.StringVar(&c.dir, "dir", "", "")
	flags.StringVar(&c.manifest, "manifest", "", "")
	flags.StringVar(&c.keys, "keys", "", "")
	flags.StringVar(&c.authorities, "authorities", "", "")

	switch {
	case len(args) == 0 || flags.Parse(args[1:]) != nil:
	case args[0] == "version":
		fmt.Println(task.Binary, version.String())
		return 0
	case args[0] == "resource":
		return c.run(c.resource)
	case args[0] == "data":
		return c.run(c.data)
	case args[0] == "tokens":
		return c.run(c.writeTokens)
	case args[0] == "serve":
		return c.run(c.serve)
	}
	fmt.Fprint(os.Stderr, usage)
	return 2
}

// run leaves a failure where the kubelet finds it, and returns the exit code.
func (c command) run(work func(context.Context, task.Task) error) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	t, err := task.FromEnvironment(os.Getenv)
	if err == nil {
		err = work(ctx, t)
	}
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		return exitStopped
	}
	c.log.Print(err)
	// The kubelet makes this file. Outside a pod there is none, and none is made.
	if file, openErr := os.OpenFile(c.terminationLog, os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
		fmt.Fprintf(file, "%.1000s", err)
		file.Close()
	}
	return task.ExitFailed
}

// cluster is [rest.InClusterConfig] for a token in any folder.
func (c command) cluster() (*rest.Config, error) {
	token := filepath.Join(c.credentials, "token")
	if _, err := os.Stat(token); err != nil {
		return nil, fmt.Errorf("the pod has no service account token; set automountServiceAccountToken to true, "+
			"or set executor.serviceAccountName: %w", err)
	}
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		BearerTokenFile: token,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.credentials, "ca.crt")},
		UserAgent:       task.Binary + "/" + version.String(),
		WarningHandler:  rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true}),
		QPS:             -1,
	}, nil
}

func (c command) resource(ctx context.Context, t task.Task) error {
	if t.Resource == nil {
		return errors.New("the task is not that of a resource step")
	}
	options := resource.Options{Workflow: t.Workflow, Task: *t.Resource, Dir: c.dir, Poll: defaultPoll, Log: c.log}
	if c.manifest != "" {
		manifest, err := os.ReadFile(c.manifest)
		if err != nil {
			return fmt.Errorf("manifestFrom: %w", err)
		}
		options.Task.Manifest = string(manifest)
	}
	var err error
	if text := os.Getenv(pollVariable); text != "" {
		if options.Poll, err = time.ParseDuration(text); err != nil || options.Poll <= 0 {
			return fmt.Errorf(`%s is %q, and must be a time such as "5s"`, pollVariable, text)
		}
	}
	if options.Cluster, err = c.cluster(); err != nil {
		return err
	}
	return resource.Run(ctx, options)
}
