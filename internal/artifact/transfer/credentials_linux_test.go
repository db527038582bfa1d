package transfer

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
)

// roundTrip saves and loads a file of several parts.
func (f *fixture) roundTrip() {
	f.Helper()
	file := f.file(noise(3 * partBytes))
	assert.Equal(f, f.snapshot(file), f.mustLoad(f.mustSave(output(file, asNone))))
}

// demand refuses the requests to a bucket that lack a header.
func (f *fixture) demand(header, value string) {
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/artifacts") && r.Header.Get(header) != value {
			refuse(w, http.StatusForbidden, "AccessDenied", "no "+header)
			return
		}
		server.ServeHTTP(w, r)
	})
}

// mockAWS is STS, and the metadata service of an instance that has no role unless one is named.
func mockAWS(keys map[string]string, instanceRole string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const roles = "/latest/meta-data/iam/security-credentials/"
		expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
		switch action := r.FormValue("Action"); {
		case action == "AssumeRole" && strings.Contains(r.Header.Get("Authorization"), "Credential=base-id/") && r.FormValue("RoleArn") == "arn:role",
			action == "AssumeRoleWithWebIdentity" && r.FormValue("WebIdentityToken") == "pod-token":
			fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId>
				<SecretAccessKey>%s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
				action, keys["accessKey"], keys["secretKey"], expiry)
		case action != "":
			refuse(w, http.StatusForbidden, "AccessDenied", "Not allowed.")
		case r.URL.Path == "/latest/api/token":
			fmt.Fprint(w, "token")
		case instanceRole == "":
			http.NotFound(w, r)
		case r.URL.Path == roles:
			fmt.Fprint(w, instanceRole)
		case r.URL.Path == roles+instanceRole:
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Token":"session","Expiration":%q}`, keys["accessKey"], keys["secretKey"], expiry)
		}
	})
}

// withoutS3Keys leaves a pod to its own identity, which the store takes only with a session token.
func withoutS3Keys(t *testing.T, instanceRole string) (*fixture, map[string]string) {
	f := newFixture(t)
	keys := f.useLocalStore().Secret()
	f.archive.S3.AccessKeySecret, f.archive.S3.SecretKeySecret = nil, nil
	aws := "http://" + f.serve(mockAWS(keys, instanceRole))
	t.Setenv("AWS_ENDPOINT_URL_STS", aws)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", aws)
	f.demand("X-Amz-Security-Token", "session")
	return f, keys
}

func TestS3Identities(t *testing.T) {
	t.Run("a session token", func(t *testing.T) {
		f := newFixture(t)
		f.useLocalStore()
		f.archive.S3.SessionTokenSecret = f.setSecret("token", "session\n")
		f.demand("X-Amz-Security-Token", "session")
		f.roundTrip()
	})
	t.Run("the environment", func(t *testing.T) {
		f, keys := withoutS3Keys(t, "")
		f.archive.S3.UseSDKCreds = true
		t.Setenv("AWS_ACCESS_KEY_ID", keys["accessKey"])
		t.Setenv("AWS_SECRET_ACCESS_KEY", keys["secretKey"])
		t.Setenv("AWS_SESSION_TOKEN", "session")
		f.roundTrip()
	})
	t.Run("a service account", func(t *testing.T) {
		f, _ := withoutS3Keys(t, "")
		t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", f.file("pod-token"))
		t.Setenv("AWS_ROLE_ARN", "arn:pod")
		f.roundTrip()
	})
	t.Run("the instance", func(t *testing.T) {
		f, _ := withoutS3Keys(t, "node")
		f.roundTrip()
	})
	t.Run("a role", func(t *testing.T) {
		f, _ := withoutS3Keys(t, "")
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", f.file("[default]\naws_access_key_id = base-id\naws_secret_access_key = base-secret\n"))
		f.archive.S3.RoleARN = "arn:role"
		f.roundTrip()
		f.archive.S3.RoleARN = "arn:other"
		_, err := f.load(f.at(artifact.Artifact{Name: "model", Optional: true}, "key"))
		require.ErrorContains(t, err, "assume the role arn:other")
	})
	t.Run("none", func(t *testing.T) {
		f, _ := withoutS3Keys(t, "")
		_, err := f.load(f.at(artifact.Artifact{Name: "model", Optional: true}, "key"))
		require.ErrorContains(t, err, "the pod has no AWS credentials")
	})
}

func (f *fixture) serveTLS(handler http.Handler, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	f.Cleanup(server.Close)
	return server
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestS3EncryptsAndTrustsItsOwnAuthority(t *testing.T) {
	const prefix = "X-Amz-Server-Side-Encryption"
	f := newFixture(t)
	bucket := f.useLocalStore()
	var seen sync.Map
	server := f.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.URL.Path) > len("/artifacts/") {
			seen.Store(r.Method+" "+r.Header.Get(prefix)+r.Header.Get(prefix+"-Aws-Kms-Key-Id")+r.Header.Get(prefix+"-Customer-Algorithm"), true)
		}
		bucket.ServeHTTP(w, r)
	}), nil)
	f.archive.S3.Endpoint, f.archive.S3.Insecure = server.Listener.Addr().String(), nil
	_, err := f.save(output(f.file("text"), nil))
	require.ErrorContains(t, err, "certificate signed by unknown authority")

	f.archive.S3.CASecret = f.setSecret("ca", certificatePEM(server.Certificate().Raw))
	for _, test := range []struct {
		options artifact.S3Encryption
		want    []string
	}{
		{artifact.S3Encryption{}, []string{"PUT AES256", "GET "}},
		{artifact.S3Encryption{KMSKeyID: "/key", KMSEncryptionContext: `{"a":"b"}`}, []string{"PUT aws:kms/key", "GET "}},
		{artifact.S3Encryption{ServerSideCustomerKeySecret: f.setSecret("customer", "passphrase")}, []string{"PUT AES256", "GET AES256"}},
	} {
		seen.Clear()
		test.options.EnableEncryption, f.archive.S3.EncryptionOptions = true, &test.options
		assert.Equal(t, "-rw-r--r-- text", f.mustLoad(f.mustSave(output(f.file("text"), asNone)))["."])
		var got []string
		seen.Range(func(request, _ any) bool { got = append(got, request.(string)); return true })
		assert.ElementsMatch(t, test.want, got)
	}
}

func TestAzureIdentities(t *testing.T) {
	for name, test := range map[string]struct{ variable, value, field string }{
		"a client secret":   {"AZURE_CLIENT_SECRET", "proof", "client_secret"},
		"workload identity": {"AZURE_FEDERATED_TOKEN_FILE", "", "client_assertion"},
		"managed identity":  {"AZURE_CLIENT_ID", "proof", "client_id"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.useAzure(mockAzure("azure-token"), "account", "unused")
			f.archive.Azure.AccountKeySecret, f.archive.Azure.UseSDKCreds = nil, true
			tokens := "http://" + f.serve(mockTokens("azure-token", func(r *http.Request) bool { return r.FormValue(test.field) == "proof" }))
			t.Setenv("AZURE_AUTHORITY_HOST", tokens)
			t.Setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", tokens)
			t.Setenv(test.variable, cmp.Or(test.value, f.file("proof\n")))
			f.roundTrip()
		})
	}
}

func TestOSSTakesTheRoleOfTheServiceAccount(t *testing.T) {
	f := newFixture(t)
	keys := f.useOSS().Secret()
	f.archive.OSS.AccessKeySecret, f.archive.OSS.SecretKeySecret, f.archive.OSS.UseSDKCreds = nil, nil, true
	t.Setenv("ALIBABA_CLOUD_OIDC_TOKEN_FILE", f.file("pod-token"))
	t.Setenv("ALIBABA_CLOUD_STS_ENDPOINT", "http://"+f.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "pod-token", r.FormValue("OIDCToken"))
		_ = json.NewEncoder(w).Encode(map[string]map[string]any{"Credentials": {
			"AccessKeyId": keys["accessKey"], "AccessKeySecret": keys["secretKey"], "SecurityToken": "session", "Expiration": time.Now().Add(time.Hour),
		}})
	})))
	f.demand("X-Amz-Security-Token", "session")
	f.roundTrip()
}

// trustedCertificate is the tests' only system root. It serves for a server on loopback and for a client.
var trustedCertificate = sync.OnceValue(func() tls.Certificate {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, rsaKey().Public(), rsaKey()))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: rsaKey()}
})

func TestHTTPSendsACertificateATokenAndHeaders(t *testing.T) {
	f := newFixture(t)
	files := mockWeb("", "")
	server := f.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, []string{"Bearer web-token", "blue"}, []string{r.Header.Get("Authorization"), r.Header.Get("X-Team")})
		files.ServeHTTP(w, r)
	}), &tls.Config{Certificates: []tls.Certificate{trustedCertificate()}, ClientAuth: tls.RequireAndVerifyClientCert})
	tokens := f.serve(mockTokens("web-token", func(r *http.Request) bool {
		_, secret, _ := r.BasicAuth()
		return secret == "client-secret" && r.FormValue("scope") == "files" && r.FormValue("audience") == "store"
	}))
	f.archive.HTTP = &artifact.HTTP{URL: server.URL + "/folder", Headers: []artifact.Header{{Name: "X-Team", Value: "blue"}}, Auth: &artifact.HTTPAuth{
		ClientCert: artifact.ClientCert{
			ClientCertSecret: f.setSecret("crt", certificatePEM(trustedCertificate().Certificate[0])), ClientKeySecret: f.setSecret("key", rsaKeyPEM()),
		},
		OAuth2: artifact.OAuth2{
			ClientIDSecret: f.setSecret("id", "client"), ClientSecretSecret: f.setSecret("secret", "client-secret"), TokenURLSecret: f.setSecret("url", "http://"+tokens),
			Scopes: []string{"files"}, EndpointParams: []artifact.EndpointParam{{Key: "audience", Value: "store"}},
		},
	}}
	f.roundTrip()
}

func TestHTTPFollowsARedirectOfAnUploadAsWebHDFSSendsIt(t *testing.T) {
	f := newFixture(t)
	dataNode := f.serve(mockWeb("", ""))
	nameNode := f.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "op=CREATE", r.URL.RawQuery)
		http.Redirect(w, r, "http://"+dataNode+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	for _, viaFile := range []bool{false, true} {
		f.archive.HTTP = &artifact.HTTP{URL: "http://" + nameNode + "/webhdfs/v1?op=CREATE", SaveStreamViaFile: viaFile}
		f.roundTrip()
	}
}

func TestS3CreatesAMissingBucketOnlyIfAsked(t *testing.T) {
	f := newFixture(t)
	f.useLocalStore()
	var created sync.Map
	f.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch _, exists := created.Load("locking"); {
		case exists:
			server.ServeHTTP(w, r)
		case r.Method == http.MethodPut && filepath.Clean(r.URL.Path) == "/"+localstore.Bucket:
			created.Store("locking", r.Header.Get("X-Amz-Bucket-Object-Lock-Enabled"))
		default:
			refuse(w, http.StatusNotFound, "NoSuchBucket", "")
		}
	})
	_, err := f.save(output(f.file("text"), nil))
	require.ErrorContains(t, err, "NoSuchBucket")
	f.archive.S3.CreateBucketIfNotPresent = &artifact.S3CreateBucket{ObjectLocking: true}
	f.roundTrip()
	locking, _ := created.Load("locking")
	assert.Equal(t, "true", locking)
}
