// Package dbtest starts real PostgreSQL and MariaDB servers on loopback, for tests.
package dbtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	_ "github.com/go-sql-driver/mysql" // The driver.
	_ "github.com/jackc/pgx/v5/stdlib" // The driver.

	"sluice.dev/sluice/internal/localcluster/tether"
)

// Kind is a kind of server, named as in the controller's config.
type Kind string

// The kinds of server.
const (
	PostgreSQL Kind = "postgresql"
	MariaDB    Kind = "mysql"
)

// The account that owns everything. The password needs quoting in every kind of connection string.
const (
	User     = "sluice"
	Password = `p@ss /:?#&"word`
)

// ErrNotInstalled means that MariaDB, which is optional, is not on this machine.
var ErrNotInstalled = errors.New("mariadbd is not installed; Debian has it in mariadb-server-core and mariadb-client-core")

// Server is a running database server. It takes connections with and without TLS.
type Server struct {
	Kind Kind
	// Certificate is the file of its self-signed certificate, which is for 127.0.0.1.
	Certificate string

	port    int
	dir     *tether.Dir
	command []string
	process *tether.Process
	admin   *sql.DB
}

// Start returns a server that runs until Stop.
func Start(ctx context.Context, kind Kind) (*Server, error) {
	dir, err := tether.MkdirTemp("", "sluice-database-")
	if err != nil {
		return nil, err
	}
	s := &Server{Kind: kind, dir: dir}
	if err := s.start(ctx); err != nil {
		log, _ := os.ReadFile(s.path("log"))
		s.Stop()
		return nil, fmt.Errorf("starting a server for %s: %w\n%s", kind, err, log)
	}
	return s, nil
}

// Stop ends the server and removes its files.
func (s *Server) Stop() {
	if s.admin != nil {
		_ = s.admin.Close()
	}
	s.kill()
	_ = s.dir.Remove()
}

// Crash ends the server without warning, and returns when it has recovered.
func (s *Server) Crash(ctx context.Context) error {
	s.kill()
	return s.serve(ctx)
}

func (s *Server) kill() {
	if s.process != nil && s.Kind == PostgreSQL {
		s.process.Signal(syscall.SIGQUIT) // Unlike a kill, this frees its shared memory.
		<-s.process.Done()
	} else if s.process != nil {
		s.process.Kill()
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir.Path, name) }

func (s *Server) address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

func (s *Server) start(ctx context.Context) error {
	if err := s.writeCertificate(); err != nil {
		return err
	}
	commands := s.mariaDBCommands
	if s.Kind == PostgreSQL {
		commands = s.postgresCommands
	}
	initialize, serve, err := commands(ctx)
	if err != nil {
		return err
	}
	if output, err := initialize.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = free.Addr().(*net.TCPAddr).Port
	_ = free.Close()
	s.command = append(serve.Args, fmt.Sprint("--port=", s.port))
	if s.admin, err = s.open(map[Kind]string{PostgreSQL: "postgres"}[s.Kind]); err != nil {
		return err
	}
	return s.serve(ctx)
}

func (s *Server) serve(ctx context.Context) error {
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(s.command[0], s.command[1:]...)
	server.Stdout, server.Stderr = log, log
	if s.process, err = tether.Start(server); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-s.process.Done():
			return false, errors.Join(errors.New("it exited"), s.process.Wait())
		default:
			return s.admin.PingContext(ctx) == nil, nil
		}
	})
}

func (s *Server) open(database string) (*sql.DB, error) {
	if s.Kind == PostgreSQL {
		return sql.Open("pgx", fmt.Sprintf("host=127.0.0.1 port=%d user=%s password='%s' dbname=%s sslmode=disable default_query_exec_mode=exec", s.port, User, Password, database))
	}
	return sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?parseTime=true", User, Password, s.address(), database))
}

func (s *Server) postgresCommands(ctx context.Context) (initialize, serve *exec.Cmd, err error) {
	bin, err := findPostgres(ctx)
	if err != nil {
		return nil, nil, err
	}
	command := func(name string, args ...string) *exec.Cmd {
		args = append([]string{filepath.Join(bin, name), "-D", s.path("data")}, args...)
		if os.Geteuid() == 0 {
			// PostgreSQL refuses to run as root. In a user namespace it has another ID, and can still read root's files.
			args = append([]string{"unshare", "--map-user=1", "--map-group=1"}, args...)
		}
		return exec.Command(args[0], args[1:]...)
	}
	initialize = command("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--username="+User, "--pwfile="+s.path("password"))
	serve = command("postgres", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off", "--shared_buffers=32MB",
		"--dynamic_shared_memory_type=mmap", "--max_connections=300", "--ssl=on", "--ssl_cert_file="+s.Certificate, "--ssl_key_file="+s.path("key.pem"))
	return initialize, serve, os.WriteFile(s.path("password"), []byte(Password), 0o600)
}

func (s *Server) mariaDBCommands(context.Context) (initialize, serve *exec.Cmd, err error) {
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/mariadbd"); err != nil {
			return nil, nil, ErrNotInstalled
		}
	}
	shared := []string{"--no-defaults", "--datadir=" + s.path("data"), "--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync"}
	initialize = exec.Command("mariadb-install-db", append(shared, "--skip-test-db", "--skip-name-resolve")...)
	serve = exec.Command(program, append(shared, "--bind-address=127.0.0.1", "--socket="+s.path("socket"), "--skip-name-resolve",
		"--character-set-server=utf8mb4", "--max-connections=300", "--init-file="+s.path("init.sql"),
		"--ssl-cert="+s.Certificate, "--ssl-key="+s.path("key.pem"))...)
	if os.Geteuid() == 0 {
		serve.Args = append(serve.Args, "--user=root")
	}
	grant := fmt.Sprintf("grant all on *.* to '%s'@'127.0.0.1' identified by '%s' with grant option;\n", User, Password)
	return initialize, serve, os.WriteFile(s.path("init.sql"), []byte(grant), 0o600)
}
