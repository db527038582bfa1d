package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"sluice.dev/sluice/internal/artifact"
)

// pluginStartTimeout is how long a plugin's container may take to open its socket.
const pluginStartTimeout = 2 * time.Minute

// Plugin is a store behind the gRPC service artifact.ArtifactService, which a container in the same pod serves.
// Data passes through files on volumes that both containers mount at the same path.
type Plugin struct {
	client *Client
	conn   *grpc.ClientConn
	config artifact.Plugin
}

func (c *Client) openPlugin(ctx context.Context, config artifact.Plugin) (*Plugin, error) {
	c.conceal(config.Configuration)
	socket, err := filepath.Abs(filepath.Join(c.options.Plugins, config.Name, "socket"))
	if err != nil {
		return nil, err
	}
	timeout := time.Duration(cmp.Or(config.ConnectionTimeoutSeconds, 5)) * time.Second
	conn, err := grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			MinConnectTimeout: timeout,
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second},
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(encoded{}), grpc.MaxCallRecvMsgSize(32<<20)))
	if err != nil {
		return nil, err
	}
	c.onClose(func() { conn.Close() })
	ctx, cancel := context.WithTimeout(ctx, pluginStartTimeout+timeout)
	defer cancel()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if !conn.WaitForStateChange(ctx, state) {
			return nil, fmt.Errorf("the plugin does not answer on %s", socket)
		}
	}
	return &Plugin{c, conn, config}, nil
}

// encoded is the codec of messages that are already in protobuf's wire format. They have too few fields to be worth
// generated code.
type encoded struct{}

func (encoded) Name() string                        { return "proto" }
func (encoded) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (encoded) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = bytes.Clone(data)
	return nil
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// artifact encodes Artifact{name = 1, plugin = 5: {name = 1, configuration = 2, timeout = 3, key = 4}}.
func (p *Plugin) artifact(key string) []byte {
	location := appendField(appendField(nil, 1, []byte(p.config.Name)), 2, []byte(p.config.Configuration))
	location = protowire.AppendVarint(protowire.AppendTag(location, 3, protowire.VarintType), uint64(p.config.ConnectionTimeoutSeconds))
	return appendField(appendField(nil, 1, []byte(filepath.Base(key))), 5, appendField(location, 4, []byte(key)))
}

// pluginReply is any of the replies: field 1 is success or a list of keys, and field 2 is an error.
type pluginReply struct {
	success bool
	keys    []string
}

func (p *Plugin) call(ctx context.Context, method string, request []byte) (pluginReply, error) {
	var reply pluginReply
	var message []byte
	if err := p.conn.Invoke(ctx, "/artifact.ArtifactService/"+method, &request, &message); err != nil {
		if status.Code(err) == codes.NotFound {
			return reply, ErrNotFound
		}
		return reply, judged{err, status.Code(err) == codes.Unavailable}
	}
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return reply, fmt.Errorf("the plugin's reply: %w", protowire.ParseError(length))
		}
		value := message[protowire.SizeTag(number):length]
		message = message[length:]
		switch text, _ := protowire.ConsumeString(value); {
		case number == 1 && kind == protowire.VarintType:
			reply.success = value[0] != 0
		case number == 1:
			reply.keys = append(reply.keys, text)
		case number == 2 && text != "":
			return reply, errors.New(text)
		}
	}
	return reply, nil
}

func (p *Plugin) order(ctx context.Context, method string, request []byte) error {
	reply, err := p.call(ctx, method, request)
	if err == nil && !reply.success {
		return errors.New("the plugin failed and gave no reason")
	}
	return err
}

// Get is not served: a plugin is a [Fetcher].
func (*Plugin) Get(context.Context, string, Span) (*Object, error) { return nil, errors.ErrUnsupported }

// Fetch implements [Fetcher].
func (p *Plugin) Fetch(ctx context.Context, key, path string) error {
	return p.order(ctx, "Load", appendField(appendField(nil, 1, p.artifact(key)), 2, []byte(path)))
}

// Put implements [Store].
func (p *Plugin) Put(ctx context.Context, key string, data []byte, attributes Attributes) error {
	return p.PutStream(ctx, key, bytes.NewReader(data), int64(len(data)), attributes)
}

// PutStream implements [Store].
func (p *Plugin) PutStream(ctx context.Context, key string, data io.Reader, _ int64, _ Attributes) error {
	return p.client.viaFile(data, func(file *os.File, _ int64) error { return p.PutPath(ctx, key, file.Name()) })
}

// PutPath has the plugin save a file or a folder.
func (p *Plugin) PutPath(ctx context.Context, key, path string) error {
	return p.client.Retry(ctx, func() error {
		return p.order(ctx, "Save", appendField(appendField(nil, 1, []byte(path)), 2, p.artifact(key)))
	})
}

// Keys returns what the plugin lists under a key.
func (p *Plugin) Keys(ctx context.Context, key string) ([]string, error) {
	reply, err := p.call(ctx, "ListObjects", appendField(nil, 1, p.artifact(key)))
	return reply.keys, err
}

// Delete has the plugin delete an artifact.
func (p *Plugin) Delete(ctx context.Context, key string) error {
	return p.order(ctx, "Delete", appendField(nil, 1, p.artifact(key)))
}
