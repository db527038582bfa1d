package store

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"sluice.dev/sluice/internal/artifact"
)

const azureResource = "https://storage.azure.com/"

func (c *Client) azureAuthorizer(ctx context.Context, config artifact.AzureContainer, endpoint *url.URL) (func(*http.Request) error, error) {
	if config.UseSDKCreds {
		ctx := c.tokenContext(ctx)
		return bearer(oauth2.ReuseTokenSource(nil, tokenFunc(func() (*oauth2.Token, error) { return azureToken(ctx) }))), nil
	}
	secrets := secretReader{client: c}
	secret := secrets.text(config.AccountKeySecret)
	if secrets.err != nil {
		return nil, secrets.err
	}
	if signature := strings.TrimPrefix(secret, "?"); strings.Contains(signature, "&") {
		return func(request *http.Request) error {
			request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+signature, "&")
			return nil
		}, nil
	}
	key, err := base64.StdEncoding.DecodeString(secret)
	if err != nil {
		return nil, errors.New("accountKeySecret holds neither an account key in base64 nor a shared access signature")
	}
	// An emulator has the account in its path, and Azure in its host name.
	host := endpoint.Hostname()
	account, _, _ := strings.Cut(host, ".")
	if inPath, _, _ := strings.Cut(strings.TrimPrefix(endpoint.Path, "/"), "/"); inPath != "" && (account == host || net.ParseIP(host) != nil) {
		account = inPath
	}
	return func(request *http.Request) error {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(azureStringToSign(request, account)))
		request.Header.Set("Authorization", "SharedKey "+account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return nil
	}, nil
}

// azureStringToSign follows "Authorize with Shared Key" in the reference of Azure Storage.
func azureStringToSign(request *http.Request, account string) string {
	headers := map[string]string{}
	for name, values := range request.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	if request.ContentLength > 0 {
		headers["content-length"] = strconv.FormatInt(request.ContentLength, 10)
	}
	lines := []string{request.Method}
	for _, name := range []string{
		"content-encoding", "content-language", "content-length", "content-md5", "content-type", "date",
		"if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range",
	} {
		lines = append(lines, headers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if strings.HasPrefix(name, "x-ms-") {
			lines = append(lines, name+":"+headers[name])
		}
	}
	lines = append(lines, "/"+account+request.URL.EscapedPath())
	query := request.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	return strings.Join(lines, "\n")
}

// azureToken signs in as the pod does: with a client secret, by workload identity, or else by managed identity.
// It reads the variables that Azure's SDKs read.
func azureToken(ctx context.Context) (*oauth2.Token, error) {
	authority := strings.TrimSuffix(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
	config := clientcredentials.Config{
		ClientID: os.Getenv("AZURE_CLIENT_ID"), ClientSecret: os.Getenv("AZURE_CLIENT_SECRET"),
		TokenURL: authority + "/" + os.Getenv("AZURE_TENANT_ID") + "/oauth2/v2.0/token",
		Scopes:   []string{azureResource + ".default"}, AuthStyle: oauth2.AuthStyleInParams,
	}
	if config.ClientSecret != "" {
		return config.Token(ctx)
	}
	file := os.Getenv("AZURE_FEDERATED_TOKEN_FILE")
	if file == "" {
		return azureManagedToken(ctx, config.ClientID)
	}
	assertion, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	config.EndpointParams = url.Values{
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {strings.TrimSpace(string(assertion))},
	}
	return config.Token(ctx)
}

func azureManagedToken(ctx context.Context, clientID string) (*oauth2.Token, error) {
	query := url.Values{"api-version": {"2018-02-01"}, "resource": {azureResource}}
	if clientID != "" {
		query.Set("client_id", clientID)
	}
	host := cmp.Or(os.Getenv("AZURE_POD_IDENTITY_AUTHORITY_HOST"), "http://169.254.169.254")
	reply, err := rest{http: oauth2.NewClient(ctx, nil)}.call(ctx, http.MethodGet,
		host+"/metadata/identity/oauth2/token?"+query.Encode(), http.Header{"Metadata": {"true"}}, nil)
	if err != nil {
		return nil, fmt.Errorf("managed identity: %w", err)
	}
	var token struct {
		AccessToken string `json:"access_token"`
		ExpiresOn   int64  `json:"expires_on,string"`
	}
	err = json.Unmarshal(reply.body, &token)
	return &oauth2.Token{AccessToken: token.AccessToken, Expiry: time.Unix(token.ExpiresOn, 0)}, err
}
