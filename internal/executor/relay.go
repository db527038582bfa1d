package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"sluice.dev/sluice/internal/artifact/stream"
)

// relaySocket is where, in the shared directory, the relay listens. Reports and answers pass as lines of JSON.
const relaySocket = "report.sock"

// relayAnswer greets a wrapper, and then follows each of its reports.
type relayAnswer struct {
	Error string `json:"error,omitempty"`
}

// relay is the container that keeps the executor's token out of the step's. It stores what the wrapper sends,
// always under the name in its own task, and ends when the wrapper does.
func relay(o options) error {
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	task, err := TaskFromEnvironment(os.Getenv)
	if err != nil {
		return err
	}
	// The wrapper is told of a fault, since it has the step's outcome to give.
	reporter, fault := newReporter(task.Report, o.credentials)
	listener, err := stream.Listen(filepath.Join(o.dir, relaySocket))
	if err != nil {
		return err
	}
	defer listener.Close()
	// A stop does not end a connection: the step's last report is still to come.
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		if succeeded := serveWrapper(conn, reporter, fault); succeeded || !o.restarts {
			return nil
		}
	}
}

// serveWrapper stores reports until the wrapper hangs up, and says whether its container will succeed.
func serveWrapper(conn net.Conn, reporter *reporter, fault error) (succeeded bool) {
	defer conn.Close()
	reports, answers := json.NewDecoder(conn), newEncoder(conn)
	answer := func(err error) bool {
		var text relayAnswer
		if err != nil {
			text.Error = err.Error()
		}
		return answers.Encode(text) == nil
	}
	if !answer(fault) || fault != nil {
		return false
	}
	for {
		var content report
		if reports.Decode(&content) != nil {
			return succeeded
		}
		err := reporter.deliver(content)
		succeeded = err == nil && content.Phase == "" && content.Outputs != nil && content.Outputs.ExitCode == "0"
		if !answer(err) {
			return false
		}
	}
}

// relayClient is the wrapper's end.
type relayClient struct {
	conn    net.Conn
	answers *json.Decoder
}

func dialRelay(ctx context.Context, socket string) (*relayClient, error) {
	for {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			client := &relayClient{conn: conn, answers: json.NewDecoder(conn)}
			if err := client.readAnswer(); err != nil {
				client.close()
				return nil, err
			}
			return client, nil
		}
		if !sleep(ctx, filePollInterval) {
			return nil, fmt.Errorf("the container that reports outputs did not start: %w", err)
		}
	}
}

func (c *relayClient) deliver(content report) error {
	if err := newEncoder(c.conn).Encode(content); err != nil {
		return fmt.Errorf("the container that reports outputs is gone: %w", err)
	}
	return c.readAnswer()
}

func (c *relayClient) readAnswer() error {
	var answer relayAnswer
	if err := c.answers.Decode(&answer); err != nil {
		return fmt.Errorf("the container that reports outputs did not answer: %w", err)
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}

func (c *relayClient) close() { c.conn.Close() }
