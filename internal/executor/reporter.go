package executor

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/internal/version"
)

const (
	labelCompleted = "workflows.argoproj.io/report-outputs-completed"
	requestTimeout = 15 * time.Second
	firstRetry     = 100 * time.Millisecond
	slowestRetry   = 5 * time.Second
	// reportTimeout is how long an outage of the API server may last before a step's outputs are given up.
	reportTimeout = 10 * time.Minute
)

// report is a WorkflowTaskResult. Its empty fields are sent too, so that as a patch it clears an earlier pod's.
type report struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Phase      string   `json:"phase"`
	Message    string   `json:"message"`
	Progress   string   `json:"progress"`
	Outputs    *outputs `json:"outputs"`
}

// reporter stores one WorkflowTaskResult, with the verbs create and patch alone.
type reporter struct {
	metadata   Metadata
	collection string
	tokenFile  string
	client     *http.Client
	exists     bool
}

func newReporter(metadata Metadata, credentials string) (*reporter, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("cannot report outputs: KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
	}
	authority, err := os.ReadFile(filepath.Join(credentials, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("cannot report outputs without a service account token; "+
			"set automountServiceAccountToken to true, or set executor.serviceAccountName: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("cannot report outputs: %s/ca.crt holds no certificate", credentials)
	}
	return &reporter{
		metadata: metadata,
		collection: "https://" + net.JoinHostPort(host, port) +
			"/apis/argoproj.io/v1alpha1/namespaces/" + metadata.Namespace + "/workflowtaskresults",
		tokenFile: filepath.Join(credentials, "token"),
		// The step's proxy settings are for the step, and are not used here.
		client: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
			TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			DisableKeepAlives: true,
		}},
	}, nil
}

// deliver stores a report. It tries once for progress, and for the final report as long as that can help.
func (r *reporter) deliver(content report) error {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	if content.Outputs == nil {
		return r.store(ctx, content)
	}
	for wait := firstRetry; ; wait = min(2*wait, slowestRetry) {
		err := r.store(ctx, content)
		if err == nil {
			return nil
		}
		if isFinal(err) {
			return fmt.Errorf("cannot report outputs: %w", err)
		}
		logf("report outputs, will try again: %v", err)
		if !sleep(ctx, wait/2+rand.N(wait)) {
			return fmt.Errorf("cannot report outputs, gave up: %w", err)
		}
	}
}

// store creates or replaces the report. One with outputs is marked as complete.
func (r *reporter) store(ctx context.Context, content report) error {
	content.APIVersion, content.Kind, content.Metadata = "argoproj.io/v1alpha1", "WorkflowTaskResult", r.metadata
	content.Metadata.Labels = map[string]string{labelCompleted: strconv.FormatBool(content.Outputs != nil)}
	maps.Copy(content.Metadata.Labels, r.metadata.Labels)
	var body bytes.Buffer
	if err := newEncoder(&body).Encode(content); err != nil {
		return err
	}
	if r.exists {
		if err := r.patch(ctx, body.Bytes()); !hasStatus(err, http.StatusNotFound) {
			return err
		}
	}
	err := r.send(ctx, http.MethodPost, r.collection, "application/json", body.Bytes())
	r.exists = err == nil || hasStatus(err, http.StatusConflict)
	if err != nil && r.exists {
		return r.patch(ctx, body.Bytes())
	}
	return err
}

func (r *reporter) patch(ctx context.Context, body []byte) error {
	return r.send(ctx, http.MethodPatch, r.collection+"/"+r.metadata.Name, "application/merge-patch+json", body)
}

func (r *reporter) send(ctx context.Context, method, url, contentType string, body []byte) error {
	// The kubelet renews the token while a long step runs.
	token, err := os.ReadFile(r.tokenFile)
	if err != nil {
		return &refusal{status: http.StatusBadRequest, Message: err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return &refusal{status: http.StatusBadRequest, Message: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", Name+"/"+version.String())
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	refused := &refusal{status: response.StatusCode, Message: response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refused) // A proxy's answer is not JSON.
	if refused.tooLarge() {
		refused.Message = fmt.Sprintf("the report of %d bytes is more than the cluster stores: %s", storedSize(body), refused.Message)
	} else if refused.status == http.StatusForbidden && strings.Contains(refused.Message, "cannot ") {
		refused.Message += fmt.Sprintf(" (the step's service account needs create and patch on "+
			"workflowtaskresults.argoproj.io in namespace %q, which the role sluice-executor grants)", r.metadata.Namespace)
	}
	return refused
}
