package sandbox

import (
	"context"
	"net"
	"slices"
)

// PodOptions say what a pod's containers share besides their network.
type PodOptions struct {
	// ShareProcesses is the pod's shareProcessNamespace. Without it each sandboxed command is PID 1, which gets
	// only the signals that it has a handler for.
	ShareProcesses bool
	// Alone promises that no two commands run at once, which spares the pod a process that holds its namespace.
	Alone bool
}

// Pod is what the containers of one pod share.
type Pod struct {
	// IP is where the other pods of the Runner reach this one. It is loopback if pods use this machine's network.
	IP string
	// Dial connects to a pod, as a kubelet's probe does.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	runner *Runner
	// enter is the start of a command line that runs a program in the pod's namespaces.
	enter []string
	// processArgs tell bubblewrap what PID namespace a command gets.
	processArgs []string
	undo        []func()
}

// NewPod returns a pod without containers, which the caller closes.
func (r *Runner) NewPod(ctx context.Context, options PodOptions) (*Pod, error) {
	p := &Pod{IP: "127.0.0.1", Dial: new(net.Dialer).DialContext, runner: r}
	if r.whyPlain != nil {
		return p, nil //nolint:nilerr // It only says why pods run unconfined.
	}
	if err := r.confinement.prepare(ctx, p, options); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Start starts a container's command. An error means that it did not run.
func (p *Pod) Start(command Command) (*Process, error) {
	if p.runner.whyPlain != nil {
		return p.runner.startPlain(command)
	}
	return p.runner.confinement.start(p, command)
}

// Close frees the pod's namespaces. Its commands must have ended.
func (p *Pod) Close() {
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
}
