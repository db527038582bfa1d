package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
)

// etcd is a single member. It has no authentication, so it listens only on a socket in the private folder.
type etcd struct {
	server *embed.Etcd
	url    string
}

func startEtcd(ctx context.Context, dir string) (*etcd, error) {
	socket := url.URL{Scheme: "unix", Path: filepath.Join(dir, "etcd.sock")}
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "etcd")
	config.ListenClientUrls = []url.URL{socket}
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30
	config.TickMs, config.ElectionMs = 20, 100 // The first election is part of every start.
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())

	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-server.Server.ReadyNotify():
		return &etcd{server: server, url: "unix://" + socket.Path}, nil
	case err = <-server.Err():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	server.Server.Stop()
	server.Close()
	return nil, fmt.Errorf("starting etcd: %w", err)
}

func (e *etcd) stop() { e.server.Close() }

func (e *etcd) compact(ctx context.Context) error {
	request := &etcdserverpb.CompactionRequest{Revision: e.server.Server.KV().Rev(), Physical: true}
	if _, err := e.server.Server.Compact(ctx, request); err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		return fmt.Errorf("compacting etcd: %w", err)
	}
	return nil
}
