package testbed

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The servers' fixed settings. Nothing else listens in the namespace.
const (
	SeaweedAddress = "127.0.0.1:8333"
	AzuriteAddress = "127.0.0.1:10000"
	Bucket         = "artifacts"
	// AccessKey is also Azurite's account, and SecretKey its key.
	AccessKey = "testbedaccount"
	SecretKey = "dGVzdGJlZC1zZWNyZXQta2V5"

	startTimeout = 3 * time.Minute
)

// StartSeaweed starts SeaweedFS with its data in dir, and returns once [Bucket] takes writes.
func StartSeaweed(program, dir string) (stop func(), err error) {
	config := filepath.Join(dir, "s3.json")
	identities := fmt.Appendf(nil, `{"identities":[{"name":"testbed","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(config, identities, 0o600); err != nil {
		return nil, err
	}
	client, err := minio.New(SeaweedAddress, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return nil, err
	}
	server := exec.Command(program, "server", "-dir", dir, "-ip", "127.0.0.1", "-s3", "-s3.config", config, "-s3.port.iceberg", "0",
		"-master.electionTimeout", "1s", "-master.volumeSizeLimitMB", "4096", "-volume.max", "100", "-filer.localSocket", filepath.Join(dir, "filer.sock"),
		"-s3.localSocket", filepath.Join(dir, "s3.sock"))
	return start(server, dir, func(ctx context.Context) error {
		_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // The write below shows whether it exists.
		_, err := client.FPutObject(ctx, Bucket, "ready", config, minio.PutObjectOptions{})
		return err
	})
}

// StartAzurite starts Azurite's blob service with its data in dir. It has no container yet.
func StartAzurite(program, dir string) (stop func(), err error) {
	server := exec.Command(program, "--location", dir, "--silent", "--disableTelemetry")
	server.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+AccessKey+":"+SecretKey)
	return start(server, dir, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+AzuriteAddress, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

func start(server *exec.Cmd, dir string, probe func(context.Context) error) (stop func(), err error) {
	log, err := os.Create(filepath.Join(dir, "server.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server.Dir, server.Stdout, server.Stderr = dir, log, log
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		return nil, err
	}
	ctx, ended := context.WithTimeout(context.Background(), startTimeout)
	var waiting sync.WaitGroup
	waiting.Go(func() { _ = server.Wait(); ended() })
	stop = func() { _ = server.Process.Kill(); waiting.Wait() }
	for err = probe(ctx); err != nil; err = probe(ctx) {
		select {
		case <-ctx.Done():
			stop()
			output, _ := os.ReadFile(log.Name())
			return nil, fmt.Errorf("%s did not start: %w\n%s", server.Path, err, output[max(0, len(output)-2000):])
		case <-time.After(200 * time.Millisecond):
		}
	}
	return stop, nil
}

// Proxy passes requests on to address with their Host unchanged, so that their signatures hold.
func Proxy(address string) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: address})
			r.Out.Host = r.In.Host
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		BufferPool:   &bufferPool{},
	}
}

type bufferPool struct{ pool sync.Pool }

type proxyBuffer = [256 << 10]byte

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*proxyBuffer); ok {
		return buffer[:]
	}
	return new(proxyBuffer)[:]
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*proxyBuffer)(buffer)) }
