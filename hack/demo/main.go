// Command demo runs the workflows of examples/demo on a local cluster, edits their limit and the controller's
// config while they run, and measures how soon each edit takes effect. Run it from the repository's top folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/localcluster/stack"
)

// patience bounds the scenes, which take about fifteen seconds.
const patience = 3 * time.Minute

func main() {
	localnode.Dispatch()
	sluice := flag.String("ui", "", "the sluice command, with which to serve the page afterwards")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.DirFS("examples/demo"), os.Stdout, *sluice)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run ends with the page if it is given the path of the sluice command.
func run(ctx context.Context, examples fs.FS, out io.Writer, sluice string) error {
	local, err := stack.Start(ctx, out, localnode.Options{})
	if err != nil {
		return err
	}
	defer fmt.Fprintln(out, "\nCleaned up: the cluster and its files are gone.")
	defer local.Stop()

	d := &demo{local: local, examples: examples, out: out, applied: make(chan time.Time, 1)}
	log := logrus.New()
	log.SetOutput(io.Discard)
	_, err = local.StartController(ctx, controller.Options{Log: logrus.NewEntry(log), OnConfig: func(c *config.Config) {
		if c.WorkflowDefaults != nil {
			select {
			case d.applied <- time.Now():
			default:
			}
		}
	}})
	if err != nil {
		return err
	}
	if err := d.play(ctx); err != nil || sluice == "" {
		return err
	}
	return d.showPage(ctx, sluice)
}

func (d *demo) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, scene := range d.scenes() {
		fmt.Fprintf(d.out, "\n%d. %s\n", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	return nil
}
