package podspec

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// loginsInSecret returns the entries of a pull secret that cover a repository, the most specific first.
func loginsInSecret(secret *corev1.Secret, repository name.Repository) ([]authn.Authenticator, error) {
	var file struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	var err error
	if text, ok := secret.Data[corev1.DockerConfigJsonKey]; ok {
		err = json.Unmarshal(text, &file)
	} else {
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &file.Auths)
	}
	if err != nil {
		// The decoder's message may quote the secret.
		return nil, fmt.Errorf("secret %q holds no valid %s", secret.Name, corev1.DockerConfigJsonKey)
	}
	var logins []authn.Authenticator
	for _, scope := range slices.Backward(slices.Sorted(maps.Keys(file.Auths))) {
		if covers(scope, repository) {
			logins = append(logins, authn.FromConfig(file.Auths[scope]))
		}
	}
	return logins, nil
}

// covers reports whether a pull secret's key applies to a repository. The key is a host, whose labels may be
// patterns, with an optional scheme and path.
func covers(scope string, repository name.Repository) bool {
	if _, rest, ok := strings.Cut(scope, "://"); ok {
		scope = rest
	}
	host, prefix, _ := strings.Cut(strings.TrimSuffix(scope, "/")+"/", "/")
	prefix = strings.TrimPrefix(strings.TrimPrefix(prefix, "v1/"), "v2/")
	if registry, err := name.NewRegistry(host); err == nil {
		host = registry.RegistryStr() // The default registry goes by two names.
	}
	// With dots as separators, a star stays within one label.
	matched, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(repository.RegistryStr(), ".", "/"))
	return (matched || host == repository.RegistryStr()) && strings.HasPrefix(repository.RepositoryStr()+"/", prefix)
}
