package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"sluice.dev/sluice/internal/artifact"
)

// gitRemote is a repository to check out.
type gitRemote struct {
	readOnly

	config artifact.Git
	auth   transport.AuthMethod
}

func (c *Client) openGit(config artifact.Git) (*gitRemote, error) {
	if address, err := url.Parse(config.Repo); err == nil {
		c.concealURL(address)
	}
	endpoint, err := transport.NewEndpoint(config.Repo)
	if err != nil {
		return nil, errors.New("it is not the address of a repository")
	}
	secrets := secretReader{client: c}
	user, password, key := secrets.text(config.UsernameSecret), secrets.text(config.PasswordSecret), secrets.text(config.SSHPrivateKeySecret)
	remote := &gitRemote{config: config}
	switch {
	case secrets.err != nil:
		return nil, secrets.err
	case key != "":
		keys, err := gitssh.NewPublicKeys(cmp.Or(endpoint.User, "git"), []byte(key+"\n"), "")
		if err != nil {
			return nil, fmt.Errorf("sshPrivateKeySecret: %w", err)
		}
		if config.InsecureIgnoreHostKey {
			keys.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		} else if known, err := gitssh.NewKnownHostsDb(); err == nil { // The clone reports the error.
			// Left alone, go-git may ask for a kind of key that the host has and the file lacks.
			keys.HostKeyAlgorithms = known.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))))
		}
		remote.auth = keys
	case user != "" || password != "":
		remote.auth = &githttp.BasicAuth{Username: user, Password: password}
	}
	return remote, nil
}

// PrepareGit must be called with every repository before any is fetched. Azure DevOps insists on a capability that
// go-git turns off, in a setting of the whole process.
func PrepareGit(config artifact.Git) {
	if strings.Contains(config.Repo, "dev.azure.com") || strings.Contains(config.Repo, ".visualstudio.com") {
		transport.UnsupportedCapabilities = slices.DeleteFunc(transport.UnsupportedCapabilities, func(c capability.Capability) bool {
			return c == capability.MultiACK || c == capability.MultiACKDetailed
		})
	}
}

func (*gitRemote) Get(context.Context, string, Span) (*Object, error) {
	return nil, errors.ErrUnsupported
}

// Fetch never returns [ErrNotFound], since a host says "not found" of a repository that it will not show.
func (r *gitRemote) Fetch(ctx context.Context, _, path string) error {
	err := r.checkOut(ctx, path)
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(mismatch.Want) == 0 {
		return fmt.Errorf("%w: name a file with the host's key in SSH_KNOWN_HOSTS", err)
	}
	// go-git's wrapper cannot be unwrapped.
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		if refusal, ok := errors.AsType[*githttp.Err](unexpected.Err); ok {
			return &statusError{status: refusal.StatusCode()}
		}
		return judged{err, IsTransient(unexpected.Err)}
	}
	return err
}

func (r *gitRemote) checkOut(ctx context.Context, path string) error {
	depth := int(*cmp.Or(r.config.Depth, new(uint64)))
	options := &git.CloneOptions{
		URL: r.config.Repo, Auth: r.auth, Depth: depth, SingleBranch: r.config.SingleBranch,
		InsecureSkipTLS: r.config.InsecureSkipTLS, NoCheckout: r.config.Revision != "",
	}
	if r.config.Branch != "" {
		options.ReferenceName = plumbing.NewBranchReferenceName(r.config.Branch)
	}
	repository, err := git.PlainCloneContext(ctx, path, false, options)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return r.initEmpty(path)
	}
	if err != nil {
		return fmt.Errorf("clone: %w", err)
	}
	if err := r.fetch(ctx, repository, depth, r.config.Fetch...); err != nil {
		return err
	}
	tree, err := repository.Worktree()
	if err != nil {
		return err
	}
	if r.config.Revision != "" {
		commit, err := r.resolve(ctx, repository)
		if err == nil {
			err = tree.Checkout(&git.CheckoutOptions{Hash: *commit, Force: true})
		}
		if err != nil {
			return fmt.Errorf("revision %q: %w", r.config.Revision, err)
		}
	}
	if r.config.DisableSubmodules {
		return nil
	}
	submodules, err := tree.Submodules()
	if err == nil {
		err = submodules.UpdateContext(ctx, &git.SubmoduleUpdateOptions{Init: true, RecurseSubmodules: git.DefaultSubmoduleRecursionDepth, Auth: r.auth})
	}
	if err != nil {
		return fmt.Errorf("submodules: %w", err)
	}
	return nil
}

// resolve first gives each branch a local name, which a revision may use, and so may the step's own git commands.
func (r *gitRemote) resolve(ctx context.Context, repository *git.Repository) (*plumbing.Hash, error) {
	branches := "refs/heads/*"
	if r.config.SingleBranch {
		branches = "refs/heads/" + r.config.Branch
	}
	if err := r.fetch(ctx, repository, 0, branches+":"+branches); err != nil {
		return nil, err
	}
	return repository.ResolveRevision(plumbing.Revision(r.config.Revision))
}

func (r *gitRemote) fetch(ctx context.Context, repository *git.Repository, depth int, refSpecs ...string) error {
	if len(refSpecs) == 0 {
		return nil
	}
	options := &git.FetchOptions{Auth: r.auth, Depth: depth, InsecureSkipTLS: r.config.InsecureSkipTLS}
	for _, spec := range refSpecs {
		options.RefSpecs = append(options.RefSpecs, gitconfig.RefSpec(spec))
	}
	if err := repository.FetchContext(ctx, options); err != nil && !errors.Is(err, git.NoErrAlreadyUpToDate) {
		return fmt.Errorf("fetch %s: %w", strings.Join(refSpecs, " "), err)
	}
	return nil
}

// initEmpty gives a step the clone of a repository without commits, so that it can make the first.
func (r *gitRemote) initEmpty(path string) error {
	branch := plumbing.NewBranchReferenceName(cmp.Or(r.config.Revision, r.config.Branch, "master"))
	repository, err := git.PlainInitWithOptions(path, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: branch}})
	if err != nil {
		return err
	}
	if _, err := repository.CreateRemote(&gitconfig.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{r.config.Repo}}); err != nil {
		return err
	}
	return repository.CreateBranch(&gitconfig.Branch{Name: branch.Short(), Remote: git.DefaultRemoteName, Merge: branch})
}
