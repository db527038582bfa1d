package ui

import (
	"net"
	"net/http"
	"net/url"
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// guard keeps other sites in the user's browser away from the page, which acts with the user's credentials.
// All that they may do is link to it.
func guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		site := r.Header.Get("Sec-Fetch-Site")
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		// A site can make its own name resolve to this machine, and would then count as the page's origin.
		case host != "localhost" && !net.ParseIP(host).IsLoopback():
			http.Error(w, "This page answers only to 127.0.0.1 and localhost.", http.StatusMisdirectedRequest)
		case (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document":
			http.Error(w, "Other sites may not use this page.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
