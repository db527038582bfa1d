package transfer

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"sluice.dev/sluice/internal/artifact"
)

// gitServer is Git's own, behind a password.
type gitServer struct {
	*fixture

	root, url string
	login     artifact.BasicAuth
}

// newGitServer serves "app", whose file says where in the history it stands, its submodule "lib", and "empty".
func newGitServer(t *testing.T) gitServer {
	g := gitServer{fixture: newFixture(t), root: t.TempDir()}
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + g.root, "GIT_HTTP_EXPORT_ALL=1"}}
	g.url = "http://" + g.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "git-password" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	g.login = artifact.BasicAuth{UsernameSecret: g.setSecret("user", "git-user"), PasswordSecret: g.setSecret("password", "git-password\n")}
	g.shell(g.root, `
		commit() { echo $1 > file; git add .; git commit -qm $1; }
		for name in empty lib app; do git init -qb main $name; done
		cd lib; commit lib
		cd ../app; commit first; git tag -am v1 v1
		git checkout -qb side; commit side
		git checkout -q --detach; commit proposed; git update-ref refs/pull/1/head HEAD
		git checkout -q main; git -c protocol.file.allow=always submodule -q add ../lib; commit last`)
	return g
}

func (g gitServer) shell(dir, script string) string {
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com", "GIT_CONFIG_NOSYSTEM=1")
	printed, err := command.CombinedOutput()
	require.NoError(g, err, "%s", printed)
	return strings.Join(strings.Fields(string(printed)), " ")
}

func (g gitServer) checkOut(name string, config artifact.Git) (string, error) {
	if config.Repo == "" {
		config.Repo, config.BasicAuth = g.url+"/"+name, g.login
	}
	return g.load(artifact.Artifact{Name: "source", Optional: true, Location: artifact.Location{Git: &config}})
}

func TestGitChecksOutWhatIsAsked(t *testing.T) {
	g := newGitServer(t)
	const describe = `cat $(find . -name file | sort); git rev-list --count HEAD; git status --short`
	for _, test := range []struct {
		config artifact.Git
		want   string
	}{
		{artifact.Git{}, "last lib 2"},
		{artifact.Git{DisableSubmodules: true, Depth: new(uint64(1))}, "last 1"},
		{artifact.Git{Revision: "v1"}, "first 1"},
		{artifact.Git{Revision: "side"}, "side 2"},
		{artifact.Git{Revision: g.shell(g.root, "git -C app rev-parse --short side")}, "side 2"},
		{artifact.Git{Branch: "side", SingleBranch: true}, "side 2"},
		{artifact.Git{Revision: "refs/pull/1/head", Fetch: []string{"refs/pull/*:refs/pull/*"}}, "proposed 3"},
	} {
		loaded, err := g.checkOut("app", test.config)
		require.NoError(t, err, "%+v", test.config)
		assert.Equal(t, test.want, g.shell(loaded, describe), "%+v", test.config)
	}
	loaded, err := g.checkOut("empty", artifact.Git{Branch: "trunk"})
	require.NoError(t, err)
	assert.Equal(t, "trunk "+g.url+"/empty", g.shell(loaded, "git branch --show-current; git remote get-url origin"))
}

func TestGitSurvivesACutAndExplainsARefusal(t *testing.T) {
	g := newGitServer(t)
	var requests atomic.Int32
	g.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			server.ServeHTTP(&cutWriter{w, 150}, r)
		default:
			server.ServeHTTP(w, r)
		}
	})
	loaded, err := g.checkOut("lib", artifact.Git{})
	require.NoError(t, err)
	assert.Equal(t, "lib", g.shell(loaded, "cat file"))

	_, err = g.checkOut("app", artifact.Git{Revision: "v2"})
	require.ErrorContains(t, err, `revision "v2"`)
	_, err = g.checkOut("other", artifact.Git{})
	require.ErrorContains(t, err, g.url+"/other: clone: repository not found")
	_, err = g.checkOut("", artifact.Git{Repo: strings.Replace(g.url, "//", "//me:wrong-password@", 1) + "/app"})
	require.ErrorContains(t, err, "authentication required")
	assert.NotContains(t, err.Error(), "wrong-password")
}

func TestGitOverSSHVerifiesTheHost(t *testing.T) {
	g := newGitServer(t)
	userKey := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	user, host := must(ssh.NewSignerFromKey(userKey)), must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	server := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	// The client knows only one of the host's keys, and must ask for that.
	server.AddHostKey(must(ssh.NewSignerFromKey(rsaKey())))
	server.AddHostKey(host)
	address := g.serveTCP(func(conn net.Conn) { serveUploadPack(conn, server, filepath.Join(g.root, "lib")) }).String()
	config := artifact.Git{
		Repo:                "ssh://git@" + address + "/lib",
		SSHPrivateKeySecret: g.setSecret("key", string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(userKey, ""))))),
	}
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	t.Setenv("SSH_KNOWN_HOSTS", knownHosts)

	g.write(knownHosts, "", 0o644)
	_, err := g.checkOut("", config)
	require.ErrorContains(t, err, "key is unknown")
	assert.ErrorContains(t, err, "SSH_KNOWN_HOSTS")
	config.InsecureIgnoreHostKey = true
	_, err = g.checkOut("", config)
	require.NoError(t, err)

	config.InsecureIgnoreHostKey = false
	g.write(knownHosts, knownhosts.Line([]string{address}, host.PublicKey()), 0o644)
	loaded, err := g.checkOut("", config)
	require.NoError(t, err)
	assert.Equal(t, "lib", g.shell(loaded, "cat file"))
}

func serveUploadPack(conn net.Conn, config *ssh.ServerConfig, repository string) {
	_, sessions, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for session := range sessions {
		channel, requests, err := session.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		command := exec.Command("git", "upload-pack", repository)
		command.Stdin, command.Stdout = channel, channel
		_ = command.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		channel.Close()
	}
}
