package agent

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/plugin"
	"sluice.dev/sluice/internal/agent/request"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/agent/taskset"
)

var errNoAgent = errors.New("the task is not that of an agent pod")

func (c command) writeTokens(_ context.Context, t task.Task) error {
	if t.Agent == nil {
		return errNoAgent
	}
	return plugin.WriteTokens(c.dir, t.Agent.Plugins)
}

func (c command) serve(ctx context.Context, t task.Task) error {
	if t.Agent == nil {
		return errNoAgent
	}
	cluster, err := c.cluster()
	if err != nil {
		return err
	}
	options := taskset.Options{Workflow: t.Workflow, Workers: t.Agent.Workers, Log: c.log}
	if options.Client, err = v1alpha1.NewClient(cluster); err != nil {
		return err
	}
	if options.Plugins, err = plugin.NewClient(t.Workflow, c.dir, t.Agent.Plugins); err != nil {
		return err
	}
	roots, err := c.roots()
	if err != nil {
		return err
	}
	options.Requests = request.NewSender(func(ctx context.Context, name string) (*corev1.Secret, error) {
		// The typed client of the core group would add megabytes to this program.
		reply := options.Client.RESTClient().Get().AbsPath("/api/v1").Namespace(t.Workflow.Namespace).Resource("secrets").Name(name).Do(ctx)
		if err := reply.Error(); err != nil {
			return nil, err
		}
		text, _ := reply.Raw()
		secret := &corev1.Secret{}
		return secret, json.Unmarshal(text, secret)
	}, roots)
	defer options.Requests.Close()
	return taskset.Serve(ctx, options)
}

// roots returns the system's certificate authorities, and those in the files of the folder --authorities.
func (c command) roots() (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil || c.authorities == "" {
		return roots, err
	}
	// The kubelet keeps its own entries in a Secret's folder, with names that start with two dots.
	files, err := filepath.Glob(filepath.Join(c.authorities, "[^.]*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate authorities: %w", err)
		}
		if !roots.AppendCertsFromPEM(text) {
			c.log.Printf("%s holds no certificate in PEM", file)
		}
	}
	return roots, err
}
