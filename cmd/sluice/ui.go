package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"sluice.dev/sluice/cmd/sluice/internal/ui"
)

// defaultUIPort is the same for everybody, so that an address can be shared. It is one above that of Argo's server.
const defaultUIPort = 2747

type uiOptions struct {
	clusterOptions
	port                uint16
	readOnly, noBrowser bool
}

func newUICommand() *cobra.Command {
	var o uiOptions
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live page of the locks, their queues and the config",
		Long: `Serve a live page of the locks, their queues, waiting workflows and the config, and open it in a browser.
It listens on 127.0.0.1 only, and reads and edits the cluster with your own access.`,
		Example: `  sluice ui
  sluice ui --context production -n data --read-only`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd, "the namespace to show first, and to read if you may not read all")
	cmd.Flags().Uint16Var(&o.port, "port", defaultUIPort, "the port to listen on (0 is any free one)")
	cmd.Flags().BoolVar(&o.readOnly, "read-only", false, "offer no actions")
	cmd.Flags().BoolVar(&o.noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func (o *uiOptions) run(cmd *cobra.Command, _ []string) error {
	c, err := o.connect()
	if err != nil {
		return err
	}
	listener, address, err := listenOnLoopback(o.port)
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	defer listener.Close()
	if o.namespace != "" {
		address += "?namespace=" + url.QueryEscape(o.namespace)
	}
	fmt.Fprintln(cmd.OutOrStdout(), address)
	fmt.Fprintln(cmd.ErrOrStderr(), "Serving the page until Ctrl-C.")
	if !o.noBrowser {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		go func() { _ = browser.OpenURL(address) }() // Without a browser, the printed address serves.
	}
	return serveUI(cmd.Context(), listener, c, o.contextName(), o.readOnly)
}

// contextName tells the page's user which cluster it is.
func (o *clusterOptions) contextName() string {
	kubeconfig, _ := o.loader().RawConfig() // It has been read once already.
	return cmp.Or(o.context, kubeconfig.CurrentContext)
}

func listenOnLoopback(port uint16) (listener net.Listener, address string, err error) {
	if listener, err = net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port)))); err != nil {
		return nil, "", err
	}
	return listener, "http://" + listener.Addr().String() + "/", nil
}

func serveUI(ctx context.Context, listener net.Listener, c cluster, name string, readOnly bool) error {
	c.Refusals = true
	reader, err := c.reader()
	if err != nil {
		return err
	}
	options := ui.Options{Cluster: reader, ClusterName: name}
	if !readOnly {
		if options.Limits, err = c.limits(); err != nil {
			return err
		}
	}
	return ui.New(options).Serve(ctx, listener)
}
