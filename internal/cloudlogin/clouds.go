package cloudlogin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

func (k Keychain) awsLogin(ctx context.Context, region string, fips bool) (authn.AuthConfig, error) {
	options := []func(*config.LoadOptions) error{config.WithRegion(region)}
	if fips {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if k.client != nil {
		options = append(options, config.WithHTTPClient(k.client))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	answer, err := ecr.NewFromConfig(settings).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	if len(answer.AuthorizationData) == 0 {
		return authn.AuthConfig{}, errors.New("ECR gave no token")
	}
	return authn.AuthConfig{Auth: aws.ToString(answer.AuthorizationData[0].AuthorizationToken)}, nil
}

func (k Keychain) googleLogin(ctx context.Context) (authn.AuthConfig, error) {
	if k.client != nil {
		ctx = context.WithValue(ctx, oauth2.HTTPClient, k.client)
	}
	source, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return authn.AuthConfig{}, err
	}
	token, err := source.Token()
	if err != nil {
		return authn.AuthConfig{}, err
	}
	return authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}, nil
}

// azureTokenUser is the user name by which ACR knows that the password is one of its refresh tokens.
const azureTokenUser = "00000000-0000-0000-0000-000000000000"

func (k Keychain) azureLogin(ctx context.Context, host string) (authn.AuthConfig, error) {
	var options azidentity.DefaultAzureCredentialOptions
	if k.client != nil {
		options.Transport = k.client
	}
	identity, err := azidentity.NewDefaultAzureCredential(&options)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://containerregistry.azure.net/.default"}})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	refreshToken, err := k.exchangeAzureToken(ctx, host, token.Token)
	return authn.AuthConfig{Username: azureTokenUser, Password: refreshToken}, err
}

// exchangeAzureToken trades a token of Entra ID for one of the registry's own.
func (k Keychain) exchangeAzureToken(ctx context.Context, host, token string) (string, error) {
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {token}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := cmp.Or(k.client, http.DefaultClient).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the registry answered the token exchange with %s", response.Status)
	}
	var answer struct {
		RefreshToken string `json:"refresh_token"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer)
	return answer.RefreshToken, err
}
