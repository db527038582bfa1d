package cloudlogin

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// localKeychain sends every request to handler, whatever host it names, and hides the machine's own identities.
func localKeychain(t *testing.T, handler http.HandlerFunc) Keychain {
	secure, metadata := httptest.NewTLSServer(handler), httptest.NewServer(handler)
	t.Cleanup(secure.Close)
	t.Cleanup(metadata.Close)
	for _, variable := range os.Environ() {
		key, _, _ := strings.Cut(variable, "=")
		if cloud, _, _ := strings.Cut(key, "_"); cloud == "AWS" || cloud == "AZURE" || cloud == "GOOGLE" {
			t.Setenv(key, "")
			require.NoError(t, os.Unsetenv(key))
		}
	}
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("pod-token"), 0o600))
	for key, value := range map[string]string{
		"HOME":                        t.TempDir(),
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ROLE_ARN":                "arn:aws:iam::123456789012:role/controller",
		"AWS_WEB_IDENTITY_TOKEN_FILE": token,
		"GCE_METADATA_HOST":           metadata.Listener.Addr().String(),
		"AZURE_TOKEN_CREDENTIALS":     "WorkloadIdentityCredential",
		"AZURE_TENANT_ID":             "tenant",
		"AZURE_CLIENT_ID":             "client",
		"AZURE_FEDERATED_TOKEN_FILE":  token,
	} {
		t.Setenv(key, value)
	}
	client := secure.Client()
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "example.com" // The name in the test server's certificate.
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, secure.Listener.Addr().String())
	}
	return Keychain{client: client}
}

// clouds answers as each cloud does to a pod with a workload identity.
func clouds(w http.ResponseWriter, r *http.Request) {
	const entra = "https://login.microsoftonline.com/tenant"
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Host == "sts.eu-west-1.amazonaws.com" && r.FormValue("WebIdentityToken") == "pod-token":
		fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	case strings.Contains(r.Host, "ecr.eu-west-1.") && strings.Contains(r.Header.Get("Authorization"), "Credential=ROLEKEY/"):
		fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:for-ecr")))
	case strings.HasSuffix(r.URL.Path, "/project/project-id"):
		fmt.Fprint(w, "project")
	case strings.HasSuffix(r.URL.Path, "/service-accounts/default/token"):
		fmt.Fprint(w, `{"access_token": "for-google", "expires_in": 3600, "token_type": "Bearer"}`)
	case strings.HasSuffix(r.URL.Path, "/discovery/instance"):
		fmt.Fprintf(w, `{"tenant_discovery_endpoint": "%s/v2.0/.well-known/openid-configuration"}`, entra)
	case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
		fmt.Fprintf(w, `{"token_endpoint": "%[1]s/token", "authorization_endpoint": "%[1]s/authorize", "issuer": "%[1]s/v2.0"}`, entra)
	case r.URL.Path == "/tenant/token" && r.FormValue("client_assertion") == "pod-token":
		fmt.Fprint(w, `{"access_token": "from-entra", "expires_in": 3600}`)
	case r.Host == "team.azurecr.io" && r.FormValue("access_token") == "from-entra" && r.FormValue("service") == r.Host:
		fmt.Fprint(w, `{"refresh_token": "for-acr"}`)
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

func resolve(t *testing.T, keychain Keychain, host string) (authn.Authenticator, error) {
	registry, err := name.NewRegistry(host)
	require.NoError(t, err)
	return authn.Resolve(t.Context(), keychain, registry)
}

func TestEachCloudGivesItsLogin(t *testing.T) {
	keychain := localKeychain(t, clouds)
	for host, want := range map[string]authn.AuthConfig{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com": {Auth: base64.StdEncoding.EncodeToString([]byte("AWS:for-ecr"))},
		"europe-west4-docker.pkg.dev":                  {Username: "oauth2accesstoken", Password: "for-google"},
		"eu.gcr.io":                                    {Username: "oauth2accesstoken", Password: "for-google"},
		"team.azurecr.io":                              {Username: azureTokenUser, Password: "for-acr"},
	} {
		login, err := resolve(t, keychain, host)
		require.NoError(t, err, host)
		got, err := login.Authorization()
		require.NoError(t, err)
		assert.Equal(t, want, *got, host)
	}
	_, err := resolve(t, keychain, "other.azurecr.io")
	assert.EqualError(t, err, "log in to other.azurecr.io with the controller's cloud identity: "+
		"the registry answered the token exchange with 403 Forbidden")
}

func TestOtherHostsGetNoLoginAndCauseNoRequest(t *testing.T) {
	keychain := localKeychain(t, func(_ http.ResponseWriter, r *http.Request) { t.Error("asked", r.Host, r.URL) })
	for _, host := range []string{
		"registry.example", "gcr.io.example", "notgcr.io", "gcr.io:5000", "team.azurecr.io.example",
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com.example", "123456789012.dkr.ecr.s3.amazonaws.com",
	} {
		login, err := resolve(t, keychain, host)
		require.NoError(t, err)
		assert.Equal(t, authn.Anonymous, login, host)
	}
}

func TestTheCommandLineAndTheDemoLinkNoCloudSDK(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "sluice.dev/sluice/cmd/sluice", "sluice.dev/sluice/hack/demo").Output()
	require.NoError(t, err)
	assert.NotContains(t, strings.Fields(string(imports)), "sluice.dev/sluice/internal/cloudlogin")
}
