// Package plugin asks executor plugins to carry out a template, in Argo's protocol.
package plugin

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/limits"
)

const (
	callTimeout  = 30 * time.Second
	firstRetry   = 20 * time.Millisecond
	slowestRetry = time.Second
	// DefaultPatience leaves a plugin time to have its image pulled, and to start.
	DefaultPatience = 2 * time.Minute
)

// ErrNobody has Argo's words.
var ErrNobody = errors.New("no plugin executed the template")

// WriteTokens gives each plugin a folder in dir, with the token by which it knows the agent.
func WriteTokens(dir string, plugins []task.Plugin) error {
	for _, p := range plugins {
		if err := os.MkdirAll(filepath.Join(dir, p.Name), 0o755); err != nil {
			return err
		}
		// The plugin may run as any user. No other container but the agent's has this folder.
		if err := os.WriteFile(tokenFile(dir, p), []byte(rand.Text()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func tokenFile(dir string, p task.Plugin) string { return filepath.Join(dir, p.Name, "token") }

// Client calls the plugins of one pod. It is safe for concurrent use.
type Client struct {
	// Patience is how long a plugin that is down or busy is tried again.
	Patience time.Duration

	workflow task.Workflow
	servers  []*server
	http     http.Client
}

type server struct {
	name, url, token string
	// unable means that it has answered 404, and is not asked again.
	unable atomic.Bool
}

// NewClient reads the tokens that [WriteTokens] has left in dir.
func NewClient(workflow task.Workflow, dir string, plugins []task.Plugin) (*Client, error) {
	// The transport knows no proxy. Many plugins serve one connection at a time, so none is kept open.
	c := &Client{Patience: DefaultPatience, workflow: workflow, http: http.Client{Timeout: callTimeout, Transport: &http.Transport{DisableKeepAlives: true}}}
	for _, p := range plugins {
		token, err := os.ReadFile(tokenFile(dir, p))
		if err != nil {
			return nil, fmt.Errorf("plugin %s: %w", p.Name, err)
		}
		c.servers = append(c.servers, &server{name: p.Name, url: fmt.Sprintf("http://localhost:%d/api/v1/template.execute", p.Port), token: string(token)})
	}
	return c, nil
}

// Reply is a plugin's answer.
type Reply struct {
	// Node is nil if the template is not for this plugin.
	Node *v1alpha1.NodeResult `json:"node"`
	// Requeue is when to ask again about a step that has not finished.
	Requeue metav1.Duration `json:"requeue"`
}

// transient is a failure that may pass.
type transient struct{ error }

// Execute asks the plugins in turn, and returns the first reply that has a node. One plugin that is down does not
// keep the others from answering.
func (c *Client) Execute(ctx context.Context, template v1alpha1.Opaque) (Reply, error) {
	body, err := json.Marshal(map[string]any{"workflow": map[string]any{"metadata": c.workflow}, "template": template})
	if err != nil {
		return Reply{}, err
	}
	undecided, end := slices.Clone(c.servers), time.Now().Add(c.Patience)
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		var again []*server
		failure := ErrNobody
		for _, s := range undecided {
			reply, err := c.call(ctx, s, body)
			if err == nil && reply.Node != nil {
				return reply, nil
			} else if err == nil {
				continue
			}
			if failure = fmt.Errorf("plugin %s: %w", s.name, err); !errors.As(err, new(transient)) {
				return Reply{}, failure
			}
			again = append(again, s)
		}
		if undecided = again; len(undecided) == 0 || time.Now().After(end) {
			return Reply{}, failure
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}

func (c *Client) call(ctx context.Context, s *server, body []byte) (reply Reply, err error) {
	if s.unable.Load() {
		return reply, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + s.token}}
	response, err := c.http.Do(request)
	if err != nil {
		return reply, transient{err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, limits.ReplyBytes+1))
	switch {
	case err != nil:
		return reply, transient{err}
	case response.StatusCode == http.StatusNotFound:
		s.unable.Store(true)
		return reply, nil
	case response.StatusCode == http.StatusServiceUnavailable:
		return reply, transient{fmt.Errorf("%s: %.1000s", response.Status, text)}
	case response.StatusCode != http.StatusOK:
		return reply, fmt.Errorf("%s: %.1000s", response.Status, text)
	case len(text) > limits.ReplyBytes:
		return reply, fmt.Errorf("its reply is over the limit of %d KiB", limits.ReplyBytes>>10)
	}
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&reply); err != nil {
		return reply, fmt.Errorf("reading its reply: %w", err)
	}
	return reply, nil
}
