// Package localcluster runs a real kube-apiserver, with RBAC on, over an embedded etcd.
//
// It listens on loopback only, keeps its random credentials in a private folder, and leaves nothing
// behind, even when its process is killed. Nothing runs pods until a node is added: see the simnode
// and localnode packages.
package localcluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/localcluster/tether"
)

// Options configure a cluster. The zero value is ready to use.
type Options struct {
	// Progress is told about slow work, such as a download.
	Progress io.Writer
	// CRDs holds the YAML files to install in place of Sluice's own CRDs.
	CRDs fs.FS
	// APIServerFlags are added to kube-apiserver's command line.
	APIServerFlags []string
	// Port is the API server's. Zero takes any free one.
	Port int
}

// Cluster is a running control plane. Its Client acts as the administrator.
type Cluster struct {
	*Client
	// Dir is the private folder, which is removed with the cluster.
	Dir string
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string

	credentials *credentials
	etcd        *etcd
	apiServer   *apiServer
	undo        []func()
	stop        sync.Once
}

// Start returns a cluster that serves the CRDs and admits pods to the default namespace.
// The context limits only the start; the cluster runs until Stop.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{}
	if err := c.start(ctx, options); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the local cluster: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	binary, err := FindAPIServer(ctx, options.Progress)
	if err != nil {
		return err
	}
	dir, err := tether.MkdirTemp(shortTempDir(), "sluice-")
	if err != nil {
		return err
	}
	c.Dir = dir.Path
	c.undo = append(c.undo, func() { _ = dir.Remove() })

	if c.credentials, err = writeCredentials(c.Dir); err != nil {
		return err
	}
	if c.etcd, err = startEtcd(ctx, c.Dir); err != nil {
		return err
	}
	c.undo = append(c.undo, c.etcd.stop)

	if c.apiServer, err = newAPIServer(binary, c.Dir, c.etcd.url, options); err != nil {
		return err
	}
	c.undo = append(c.undo, c.apiServer.close)
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.apiServer.start(ctx, c.Kube.Discovery().RESTClient()); err != nil {
		return err
	}
	return c.populate(ctx, options.CRDs)
}

func (c *Cluster) connect() (err error) {
	c.Client, err = Connect(&rest.Config{
		Host:            c.apiServer.url(),
		BearerToken:     c.credentials.adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.credentials.authorityPEM},
	})
	if err != nil {
		return err
	}
	c.undo = append(c.undo, c.Close)
	c.Kubeconfig, err = c.KubeconfigFor(c.Config(), corev1.NamespaceDefault)
	return err
}

func (c *Cluster) populate(ctx context.Context, crds fs.FS) error {
	if crds == nil {
		crds = sluiceCRDs()
	}
	if err := c.installCRDs(ctx, crds); err != nil {
		return err
	}
	return c.CreateNamespace(ctx, corev1.NamespaceDefault)
}

// shortTempDir returns a temporary folder in which a socket's path stays under the limit of about 100 bytes.
func shortTempDir() string {
	if dir := os.TempDir(); len(dir) <= 70 && filepath.IsAbs(dir) {
		return dir
	}
	return "/tmp"
}

// Stop ends the cluster and removes its folder.
func (c *Cluster) Stop() {
	c.stop.Do(func() {
		for i := len(c.undo) - 1; i >= 0; i-- {
			c.undo[i]()
		}
	})
}

// KubeconfigFor writes a kubeconfig into the private folder and returns its path.
func (c *Cluster) KubeconfigFor(config *rest.Config, namespace string) (string, error) {
	return WriteKubeconfig(c.Dir, config, namespace)
}

// StopAPIServer kills the API server. Its data and its port are kept for StartAPIServer.
func (c *Cluster) StopAPIServer() { c.apiServer.kill() }

// StartAPIServer starts a stopped API server, and returns when it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	return c.apiServer.start(ctx, c.Kube.Discovery().RESTClient())
}

// RestartAPIServer kills the API server and starts it on the same port. Every watch breaks.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

// Compact drops etcd's history. The API server's watch cache keeps its own until it is restarted.
func (c *Cluster) Compact(ctx context.Context) error { return c.etcd.compact(ctx) }

// NodeTLS returns the settings of a node's server, which then answers this API server and nobody else.
func (c *Cluster) NodeTLS() *tls.Config { return c.credentials.nodeTLS.Clone() }

// Files are the paths of what further parts of Kubernetes need to join the cluster.
type Files struct {
	// Authority has signed the API server's certificates.
	Authority string
	// Serving holds a certificate for localhost, and its key.
	Serving string
	// SigningKey signs the tokens of service accounts.
	SigningKey string
}

// Files returns paths in the private folder.
func (c *Cluster) Files() Files {
	return Files{
		Authority: filepath.Join(c.Dir, authorityFile), Serving: filepath.Join(c.Dir, servingFile), SigningKey: filepath.Join(c.Dir, signingKeyFile),
	}
}

// Etcd returns a new in-process client of the cluster's storage, which the caller closes.
// Unlike a watch on the API server, one on etcd misses nothing while the API server is down.
func (c *Cluster) Etcd() *clientv3.Client { return v3client.New(c.etcd.server.Server) }
