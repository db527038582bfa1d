package dbtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
	certutil "k8s.io/client-go/util/cert"
)

const condaPackage = "postgresql=18"

// findPostgres returns the folder of PostgreSQL's programs: from PATH, from Debian's place, or from the user's cache,
// which it fills from conda-forge.
func findPostgres(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "sluice", "postgresql")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// The tests of several packages may get here at once.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	prefix, done := filepath.Join(dir, "env"), filepath.Join(dir, "installed")
	if _, err = os.Stat(done); err != nil {
		if err = installFromConda(ctx, prefix); err == nil {
			err = os.WriteFile(done, nil, 0o600)
		}
	}
	return filepath.Join(prefix, "bin"), err
}

func installFromConda(ctx context.Context, prefix string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		tool, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Installing %s from conda-forge with %s (once)\n", condaPackage, name)
		output, err := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", condaPackage).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w: %s", name, err, output)
		}
		return nil
	}
	return errors.New("no PostgreSQL was found: put its initdb and postgres on PATH, or install micromamba")
}

func (s *Server) writeCertificate() error {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	s.Certificate = s.path("certificate.pem")
	return errors.Join(os.WriteFile(s.Certificate, certificate, 0o600), os.WriteFile(s.path("key.pem"), key, 0o600))
}
