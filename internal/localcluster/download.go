package localcluster

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"
)

const (
	envtestVersion  = "v1.34.1"
	downloadTimeout = 15 * time.Minute
	maxArchiveBytes = 512 << 20
)

// envtestChecksums are the SHA-512 sums that controller-tools publishes in envtest-releases.yaml.
var envtestChecksums = map[string]string{
	"darwin-amd64": "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
	"darwin-arm64": "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
	"linux-amd64":  "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
	"linux-arm64":  "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
}

// release is a published archive that holds a kube-apiserver.
type release struct {
	url      string
	checksum string
}

func envtestRelease() release {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	return release{
		url: fmt.Sprintf("https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-%[1]s/envtest-%[1]s-%[2]s.tar.gz",
			envtestVersion, platform),
		checksum: envtestChecksums[platform],
	}
}

func (r release) install(ctx context.Context, dir string, progress io.Writer) (string, error) {
	if r.checksum == "" {
		return "", fmt.Errorf("envtest: no binaries are known for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	fmt.Fprintf(progress, "Downloading %s (once)\n", r.url)
	archive, err := os.Create(filepath.Join(dir, "archive"))
	if err != nil {
		return "", err
	}
	defer archive.Close()
	if err := r.download(ctx, archive, progress); err != nil {
		return "", fmt.Errorf("downloading %s: %w", r.url, err)
	}
	binary := filepath.Join(dir, apiServerName)
	if err := extract(io.NewSectionReader(archive, 0, maxArchiveBytes), binary); err != nil {
		return "", fmt.Errorf("unpacking %s: %w", r.url, err)
	}
	return binary, nil
}

func (r release) download(ctx context.Context, to, progress io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	sum := sha512.New()
	meter := &meter{progress: progress, total: response.ContentLength}
	if _, err := io.Copy(io.MultiWriter(to, sum, meter), io.LimitReader(response.Body, maxArchiveBytes)); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != r.checksum {
		return fmt.Errorf("its SHA-512 is %s, not %s", got, r.checksum)
	}
	return nil
}

// meter prints a line for each fifth of a download.
type meter struct {
	progress    io.Writer
	done, total int64
}

func (m *meter) Write(p []byte) (int, error) {
	before := m.done
	m.done += int64(len(p))
	if m.total > 0 && 5*m.done/m.total > 5*before/m.total {
		fmt.Fprintf(m.progress, "  %d%% of %d MiB\n", 100*m.done/m.total, m.total>>20)
	}
	return len(p), nil
}

// extract writes the archive's member that has the same base name as target.
func extract(archive io.Reader, target string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	members := tar.NewReader(unzipped)
	for {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it holds no %s", filepath.Base(target))
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || path.Base(header.Name) != filepath.Base(target) {
			continue
		}
		file, err := os.OpenFile(target, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, members)
		return errors.Join(err, file.Close())
	}
}
