package request

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/step"
)

func serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	number, _ := strconv.Atoi(r.URL.RawQuery)
	switch w.Header().Set("Server", "test"); r.URL.Path {
	case "/status":
		w.WriteHeader(number)
		fmt.Fprint(w, `{"state": "odd"}`)
	case "/size":
		fmt.Fprint(w, strings.Repeat("x", number))
	case "/stall":
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	case "/redirect":
		http.Redirect(w, r, r.URL.RawQuery, http.StatusTemporaryRedirect)
	case "/host":
		fmt.Fprint(w, r.Host)
	default:
		fmt.Fprintf(w, "%s %q %q", r.Method, r.Header.Values("X-Key"), body)
	}
}

func secrets(_ context.Context, name string) (*corev1.Secret, error) {
	if name != "login" {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return &corev1.Secret{Data: map[string][]byte{"key": []byte("s3cret\n"), "lines": []byte("s3cret\nmore")}}, nil
}

func TestSend(t *testing.T) {
	t.Parallel()
	plain, other, secure := httptest.NewServer(http.HandlerFunc(serve)), httptest.NewServer(http.HandlerFunc(serve)), httptest.NewUnstartedServer(http.HandlerFunc(serve))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	sender, trusting := NewSender(secrets, x509.NewCertPool()), NewSender(secrets, roots)
	for _, end := range []func(){plain.Close, other.Close, secure.Close, sender.Close, trusting.Close} {
		t.Cleanup(end)
	}
	send := func(sender *Sender, text string) v1alpha1.NodeResult {
		var h step.HTTP
		text = strings.NewReplacer("PLAIN", plain.URL, "OTHER", other.URL, "SECURE", secure.URL).Replace(text)
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &h))
		return sender.Send(t.Context(), &h)
	}
	from := func(ref string) string { return "\nheaders: [{name: X-Key, valueFrom: {secretKeyRef: {" + ref + "}}}]" }

	for text, want := range map[string]string{
		"url: PLAIN": `GET [] ""`,
		"url: PLAIN\nmethod: POST\nbody: é\nheaders: [{name: x-key, value: a}, {name: X-Key, value: b}]": `POST ["a" "b"] "é"`,
		"url: PLAIN\nmethod: PUT\nbody: unsent\nbodyFrom: {bytes: AP8=}":                                 `PUT [] "\x00\xff"`,
		"url: PLAIN\nbodyFrom: {}":                                           `GET [] ""`,
		"url: PLAIN/host\nheaders: [{name: host, value: virtual}]":           "virtual",
		"url: PLAIN" + from("name: login, key: key"):                         `GET ["s3cret"] ""`,
		"url: PLAIN" + from("name: none, key: key, optional: true"):          `GET [] ""`,
		"url: PLAIN" + from("name: login, key: none, optional: true"):        `GET [] ""`,
		"url: PLAIN/redirect?PLAIN\nbody: b" + from("name: login, key: key"): `GET ["s3cret"] "b"`,
		"url: PLAIN/redirect?OTHER" + from("name: login, key: key"):          `GET [] ""`,
		"url: SECURE\ninsecureSkipVerify: true":                              `GET [] ""`,
		fmt.Sprint("url: PLAIN/size?", limits.ReplyBytes):                    strings.Repeat("x", limits.ReplyBytes),
		"url: PLAIN/status?404\nheaders: [{name: a, value: b}]\nsuccessCondition: response.statusCode == 404 && response.headers['Server'][0] == 'test' && " +
			"fromJSON(response.body).state == 'odd' && request.method == 'GET' && request.headers.a[0] == 'b' && len(response.headers['None']) == 0": `{"state": "odd"}`,
	} {
		assert.Equal(t, v1alpha1.NodeResult{Phase: v1alpha1.NodeSucceeded, Outputs: &v1alpha1.Outputs{Result: &want}}, send(sender, text), text)
	}
	assert.Equal(t, v1alpha1.NodeSucceeded, send(trusting, "url: SECURE").Phase)
	assert.Equal(t, `{"state": "odd"}`, *send(sender, "url: PLAIN/status?500").Outputs.Result)

	for text, want := range map[string]string{
		"url: PLAIN/status?500": "received non-2xx response code: 500",
		"url: PLAIN\nsuccessCondition: response.body contains 'x'": "successCondition 'response.body contains 'x'' evaluated false",
		"url: PLAIN\nsuccessCondition: response.statusCode":        "gives a int, not true or false",
		"url: PLAIN/stall\ntimeoutSeconds: 1":                      "context deadline exceeded",
		"url: SECURE":                                              "certificate signed by unknown authority",
		"url: PLAIN" + from("name: none, key: key"):                `header "X-Key": secrets "none" not found`,
		"url: PLAIN" + from("name: login, key: none"):              `secret "login" has no key "none"`,
		"url: PLAIN" + from("name: login, key: lines"):             `invalid header field value for "X-Key"`,
		fmt.Sprint("url: PLAIN/size?", limits.ReplyBytes+1):        "the reply, with status 200, is over the limit of 512 KiB",
	} {
		result := send(sender, text)
		assert.Equal(t, v1alpha1.NodeFailed, result.Phase, text)
		assert.Contains(t, result.Message, want, text)
		assert.NotContains(t, result.Message, "s3cret")
	}
}
