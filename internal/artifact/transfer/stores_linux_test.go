package transfer

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/artifact/testbed"
)

// subject is a store on which the conformance suite runs.
type subject struct {
	name string
	set  func(*fixture)
	kind ability
}

// ability says which checks apply to a store. Each includes those before it.
type ability int

const (
	anyStore ability = iota
	// overHTTP stands behind the fixture's faults.
	overHTTP
	// asBucket also lists and deletes.
	asBucket
)

// subjects includes the real servers whose programs `make test-stores` names.
func subjects(t *testing.T) []subject {
	all := []subject{
		{"s3", func(f *fixture) { f.useLocalStore() }, asBucket},
		{"oss", func(f *fixture) { f.useOSS() }, asBucket},
		{"gcs", (*fixture).useGCS, asBucket},
		{"azure", func(f *fixture) { f.useAzure(mockAzure("sas-secret"), "account", "?sv=1&sig=sas-secret") }, asBucket},
		{"http", (*fixture).useHTTP, overHTTP},
		{"artifactory", (*fixture).useArtifactory, overHTTP},
		{"hdfs", func(f *fixture) { f.useHDFS() }, anyStore},
		{"plugin", (*fixture).usePlugin, anyStore},
	}
	if program := os.Getenv("SLUICE_TEST_SEAWEEDFS"); program != "" {
		stop, err := testbed.StartSeaweed(program, t.TempDir())
		require.NoError(t, err)
		t.Cleanup(stop)
		all = append(all, subject{"seaweedfs", func(f *fixture) {
			f.options.PartBytes = 5 << 20 // Like S3, it refuses smaller parts.
			f.bareFolders = true
			f.useS3(testbed.Proxy(testbed.SeaweedAddress), testbed.AccessKey, testbed.SecretKey)
		}, asBucket})
	}
	if program := os.Getenv("SLUICE_TEST_AZURITE"); program != "" {
		stop, err := testbed.StartAzurite(program, t.TempDir())
		require.NoError(t, err)
		t.Cleanup(stop)
		createAzuriteContainer(t)
		all = append(all, subject{"azurite", func(f *fixture) {
			f.useAzure(testbed.Proxy(testbed.AzuriteAddress), testbed.AccessKey, testbed.SecretKey)
		}, asBucket})
	}
	return all
}

func createAzuriteContainer(t *testing.T) {
	path, date := "/"+testbed.AccessKey+"/"+testbed.Bucket, time.Now().UTC().Format(http.TimeFormat)
	key, err := base64.StdEncoding.DecodeString(testbed.SecretKey)
	require.NoError(t, err)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:" + date + "\nx-ms-version:2021-12-02\n/" + testbed.AccessKey + path + "\nrestype:container"))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+testbed.AzuriteAddress+path+"?restype=container", nil)
	require.NoError(t, err)
	request.Header = http.Header{
		"X-Ms-Date": {date}, "X-Ms-Version": {"2021-12-02"},
		"Authorization": {"SharedKey " + testbed.AccessKey + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusCreated, response.StatusCode)
}

// stepKey keeps the tests that share a real server apart.
func stepKey() string { return "workflow-" + rand.Text() + "/pod" }

func (f *fixture) useLocalStore() *localstore.Store {
	server := localstore.New(f.TempDir())
	f.useS3(server, server.Secret()["accessKey"], server.Secret()["secretKey"])
	return server
}

func (f *fixture) useS3(server http.Handler, accessKey, secretKey string) {
	f.secret = f.setSecret("secretKey", secretKey+"\r\n")
	bucket := artifact.S3Bucket{
		Endpoint: f.serve(server), Bucket: "artifacts", Insecure: new(true),
		AccessKeySecret: f.setSecret("accessKey", accessKey+"\n"), SecretKeySecret: f.secret,
	}
	f.archive = artifact.Location{S3: &artifact.S3{S3Bucket: bucket, Key: stepKey()}}
	bucket.Bucket = "other"
	f.otherBucket = artifact.Location{S3: &artifact.S3{S3Bucket: bucket, Key: stepKey()}}
}

func (f *fixture) useOSS() *localstore.Store {
	server := f.useLocalStore()
	s3 := f.archive.S3
	bucket := artifact.OSSBucket{Endpoint: "http://" + s3.Endpoint, Bucket: s3.Bucket, AccessKeySecret: s3.AccessKeySecret, SecretKeySecret: f.secret}
	f.archive = artifact.Location{OSS: &artifact.OSS{OSSBucket: bucket, Key: stepKey()}}
	bucket.Bucket = "other"
	f.otherBucket = artifact.Location{OSS: &artifact.OSS{OSSBucket: bucket, Key: stepKey()}}
	return server
}

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		panic(err)
	}
	return key
})

func rsaKeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey())}))
}

func (f *fixture) useGCS() {
	f.Setenv("STORAGE_EMULATOR_HOST", f.serve(mockGCS("gcs-token")))
	tokens := f.serve(mockTokens("gcs-token", func(r *http.Request) bool { return r.FormValue("assertion") != "" }))
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "step@example.com", "private_key": rsaKeyPEM(), "token_uri": "http://" + tokens,
	})
	require.NoError(f, err)
	f.secret = f.setSecret("account", string(account))
	f.archive = artifact.Location{GCS: &artifact.GCS{GCSBucket: artifact.GCSBucket{Bucket: "artifacts", ServiceAccountKeySecret: f.secret}, Key: stepKey()}}
	f.otherBucket = artifact.Location{GCS: &artifact.GCS{GCSBucket: artifact.GCSBucket{Bucket: "other", ServiceAccountKeySecret: f.secret}, Key: stepKey()}}
}

func (f *fixture) useAzure(server http.Handler, account, secret string) {
	f.secret = f.setSecret("account", secret)
	container := artifact.AzureContainer{Endpoint: "http://" + f.serve(server) + "/" + account, Container: "artifacts", AccountKeySecret: f.secret}
	f.archive = artifact.Location{Azure: &artifact.Azure{AzureContainer: container, Blob: stepKey()}}
	container.Container = "other"
	f.otherBucket = artifact.Location{Azure: &artifact.Azure{AzureContainer: container, Blob: stepKey()}}
}

func (f *fixture) web() (string, artifact.BasicAuth) {
	f.secret = f.setSecret("password", "web-password")
	return "http://" + f.serve(mockWeb("web-user", "web-password")) + "/" + stepKey(),
		artifact.BasicAuth{UsernameSecret: f.setSecret("user", "web-user"), PasswordSecret: f.secret}
}

func (f *fixture) useHTTP() {
	address, auth := f.web()
	f.archive = artifact.Location{HTTP: &artifact.HTTP{URL: address, Auth: &artifact.HTTPAuth{BasicAuth: auth}}}
}

func (f *fixture) useArtifactory() {
	address, auth := f.web()
	f.archive = artifact.Location{Artifactory: &artifact.Artifactory{URL: address, BasicAuth: auth}}
}
