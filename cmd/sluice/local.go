package main

import (
	"fmt"
	"io"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/internal/localcluster/localnode"
)

// localOptions are the flags of the commands that start a local cluster.
type localOptions struct {
	node     localnode.Options
	logLevel string
}

func (o *localOptions) addFlags(cmd *cobra.Command, logLevel string) {
	o.node.Artifacts = true
	flags := cmd.Flags()
	flags.BoolVar(&o.node.HostNetwork, "network", false, "let the steps use this machine's network")
	flags.BoolVar(&o.node.NoSandbox, "no-sandbox", false, "run the steps without bubblewrap, with your own rights")
	flags.StringVar(&o.logLevel, "loglevel", logLevel, "the controller's log level: debug, info, warn or error")
}

// logger returns the controller's log. client-go's own is dropped: here it only tells of watches that end.
func (o *localOptions) logger(out io.Writer) (*logrus.Entry, error) {
	level, err := logrus.ParseLevel(o.logLevel)
	if err != nil {
		return nil, fmt.Errorf("--loglevel is %q, and must be debug, info, warn or error", o.logLevel)
	}
	klog.SetLogger(logr.Discard())
	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(level)
	return logrus.NewEntry(log), nil
}
