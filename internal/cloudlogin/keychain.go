// Package cloudlogin logs in to the registries of AWS, Google Cloud and Azure with the identity of the process.
//
// It links those clouds' SDKs, so only cmd/workflow-controller imports it.
package cloudlogin

import (
	"context"
	"fmt"
	"net/http"
	"regexp"

	"github.com/google/go-containerregistry/pkg/authn"
)

// A token goes to whichever host an image names, so each pattern admits only hosts that its cloud runs.
var (
	ecrHost = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.` +
		`(?:amazonaws\.com|amazonaws\.com\.cn|amazonaws\.eu|on\.aws|on\.amazonwebservices\.com\.cn)$`)
	googleHost = regexp.MustCompile(`^(?:(?:[a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$`)
	azureHost  = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(?:io|cn|us)$`)
)

// Keychain finds the identity where each cloud's SDK does: in the environment, or else from the metadata service.
// For a registry of no cloud it makes no request, and gives [authn.Anonymous].
type Keychain struct {
	// client sends the requests. Nil leaves that to each SDK.
	client *http.Client
}

// Resolve implements [authn.Keychain].
func (k Keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

// ResolveContext implements [authn.ContextKeychain].
func (k Keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	var login authn.AuthConfig
	var err error
	host := target.RegistryStr()
	switch ecr := ecrHost.FindStringSubmatch(host); {
	case ecr != nil:
		login, err = k.awsLogin(ctx, ecr[2], ecr[1] != "")
	case googleHost.MatchString(host):
		login, err = k.googleLogin(ctx)
	case azureHost.MatchString(host):
		login, err = k.azureLogin(ctx, host)
	default:
		return authn.Anonymous, nil
	}
	if err != nil {
		return nil, fmt.Errorf("log in to %s with the controller's cloud identity: %w", host, err)
	}
	return authn.FromConfig(login), nil
}
