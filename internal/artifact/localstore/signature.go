package localstore

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

const algorithm = "AWS4-HMAC-SHA256"

// authenticate checks the request's Signature Version 4, so that other users of the machine cannot read the store.
func (s *Store) authenticate(r *http.Request) error {
	fields := map[string]string{}
	for field := range strings.SplitSeq(strings.TrimPrefix(r.Header.Get("Authorization"), algorithm), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	accessKey, scope, _ := strings.Cut(fields["Credential"], "/")
	if accessKey != s.accessKey {
		return refuse(http.StatusForbidden, "InvalidAccessKeyId", "The access key is not this store's.")
	}

	canonical := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(fields["SignedHeaders"], ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+strings.Join(strings.Fields(value), " "))
	}
	canonical = append(canonical, "", fields["SignedHeaders"], r.Header.Get("X-Amz-Content-Sha256"))
	signed := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))

	signature := []byte("AWS4" + s.secretKey)
	for _, text := range append(strings.Split(scope, "/"), signed) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(text))
		signature = mac.Sum(nil)
	}
	if !hmac.Equal(fmt.Appendf(nil, "%x", signature), []byte(fields["Signature"])) {
		return refuse(http.StatusForbidden, "SignatureDoesNotMatch", "The request's signature is not that of this store's secret key.")
	}
	return nil
}
