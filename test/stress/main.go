// Stress is `make stress-costly`. It gives a controller many copies of a workflow that costs too much, and checks that they
// harm nothing else. See docs/limits.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// The goals.
const (
	maxMemory  = 512 << 20
	maxLatency = time.Second
)

type settings struct {
	controller, out, shapes string
	copies                  int
	window                  time.Duration
}

var errMissed = errors.New("a goal was missed")

func main() {
	var s settings
	flag.StringVar(&s.controller, "controller", "bin/stress/workflow-controller", "the controller's binary")
	flag.StringVar(&s.out, "out", "out/stress", "where the controller's logs go")
	flag.StringVar(&s.shapes, "shapes", "", "a regular expression for the shapes to run")
	flag.IntVar(&s.copies, "copies", 50, "how many copies of a shape run at once")
	flag.DurationVar(&s.window, "window", 10*time.Second, "how long they run before the controller is restarted")
	flag.Parse()
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "stress:", err)
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context) error {
	wanted, err := regexp.Compile(s.shapes)
	if err != nil {
		return fmt.Errorf("-shapes: %w", err)
	}
	shapes, err := readShapes(wanted)
	if err != nil {
		return err
	}
	if len(shapes) == 0 || s.copies < 1 || s.window <= 0 {
		return errors.New("-shapes must match a shape, and -copies and -window must be positive")
	}
	if err := os.MkdirAll(s.out, 0o755); err != nil {
		return err
	}
	r, err := newRig(ctx, s)
	if err != nil {
		return err
	}
	defer r.close()

	fmt.Printf("%d copies of each. The goals are %d MiB and %v.\n\n", s.copies, maxMemory>>20, maxLatency)
	fmt.Println("| Shape | Peak memory | Slowest neighbour | Slowest termination | Ended by themselves | Goals |\n|---|---|---|---|---|---|")
	var missed error
	for _, shape := range shapes {
		o, err := r.try(ctx, shape)
		if err != nil {
			return fmt.Errorf("%s: %w", shape.name, err)
		}
		verdict := "met"
		if o.memory > maxMemory || o.neighbour > maxLatency || o.termination > maxLatency {
			verdict, missed = "MISSED", errMissed
		}
		fmt.Printf("| %s | %d MiB | %d ms | %d ms | %d | %s |\n",
			shape.name, o.memory>>20, o.neighbour.Milliseconds(), o.termination.Milliseconds(), o.ended, verdict)
	}
	return missed
}
