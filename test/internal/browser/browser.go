// Package browser drives a headless Chromium through chromedriver, which speaks WebDriver: JSON over HTTP. The few
// commands that the tests need cost less than compiling a library for the DevTools protocol in every CI run.
package browser

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/localcluster/tether"
)

// Keys that have no character.
const (
	Tab   = "\ue004"
	Enter = "\ue007"
)

// elementKey is the name under which WebDriver gives an element's ID.
const elementKey = "element-6066-11e4-a52e-4f735466cecf"

// offline keeps Chromium from contacting anything but this machine.
var offline = []string{
	"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
	"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
}

type object = map[string]any

// Browser is one window. Its methods fail the test on an error.
type Browser struct {
	t       testing.TB
	session string
}

// Start skips the test if chromedriver is not installed. An element is waited for until the deadline.
func Start(t testing.TB, deadline time.Duration) *Browser {
	t.Helper()
	driver, err := exec.LookPath("chromedriver")
	if err != nil {
		t.Skip("chromedriver is not installed (on Debian: apt-get install chromium chromium-driver)")
	}
	b := &Browser{t: t, session: startDriver(t, driver) + "/session"}
	args := offline
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start as root otherwise.
	}
	var created struct{ SessionID string }
	b.call(http.MethodPost, "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": args}, "goog:loggingPrefs": object{"browser": "SEVERE"},
		"timeouts": object{"implicit": deadline.Milliseconds()},
	}}}, &created)
	b.session += "/" + created.SessionID
	t.Cleanup(func() { b.call(http.MethodDelete, "", nil, nil) })
	return b
}

func startDriver(t testing.TB, path string) (address string) {
	t.Helper()
	output, input, err := os.Pipe()
	require.NoError(t, err)
	cmd := exec.Command(path, "--port=0")
	cmd.Stdout = input
	process, err := tether.Start(cmd)
	require.NoError(t, err)
	require.NoError(t, input.Close())
	t.Cleanup(func() {
		process.Kill()
		require.NoError(t, output.Close())
	})
	started := regexp.MustCompile(`started successfully on port (\d+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := started.FindStringSubmatch(lines.Text()); match != nil {
			return "http://127.0.0.1:" + match[1]
		}
	}
	require.FailNow(t, "chromedriver ended before it listened")
	return ""
}

func (b *Browser) try(method, path string, body, result any) (failure string) {
	b.t.Helper()
	var content io.Reader
	if body != nil {
		text, err := json.Marshal(body)
		require.NoError(b.t, err)
		content = bytes.NewReader(text)
	}
	request, err := http.NewRequestWithContext(context.Background(), method, b.session+path, content)
	require.NoError(b.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(b.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var problem struct{ Value struct{ Message string } }
		require.NoError(b.t, json.NewDecoder(response.Body).Decode(&problem))
		return response.Status + ": " + problem.Value.Message
	}
	require.NoError(b.t, json.NewDecoder(response.Body).Decode(&struct{ Value any }{result}))
	return ""
}

func (b *Browser) call(method, path string, body, result any) {
	b.t.Helper()
	require.Empty(b.t, b.try(method, path, body, result), "%s %s", method, path)
}

// Open loads an address.
func (b *Browser) Open(url string) { b.call(http.MethodPost, "/url", object{"url": url}, nil) }

// URL returns the address that is shown.
func (b *Browser) URL() (url string) {
	b.call(http.MethodGet, "/url", nil, &url)
	return url
}

// Element is a part of the page.
type Element struct {
	browser *Browser
	path    string
}

// Await returns the first element that an XPath finds, once there is one.
func (b *Browser) Await(xpath string) Element {
	b.t.Helper()
	var found map[string]string
	if failure := b.try(http.MethodPost, "/element", object{"using": "xpath", "value": xpath}, &found); failure != "" {
		var source string
		b.call(http.MethodGet, "/source", nil, &source)
		require.FailNow(b.t, failure, source)
	}
	return Element{b, "/element/" + found[elementKey]}
}

// Focused returns the element that has the keyboard.
func (b *Browser) Focused() Element {
	var found map[string]string
	b.call(http.MethodGet, "/element/active", nil, &found)
	return Element{b, "/element/" + found[elementKey]}
}

// Press types keys wherever the focus is.
func (b *Browser) Press(keys string) {
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.call(http.MethodPost, "/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}}, nil)
}

// Emulate sets the window's width and the preferred colour scheme, "light" or "dark".
func (b *Browser) Emulate(width int, scheme string) {
	for command, parameters := range map[string]object{
		"Emulation.setDeviceMetricsOverride": {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false},
		"Emulation.setEmulatedMedia":         {"features": []object{{"name": "prefers-color-scheme", "value": scheme}}},
	} {
		b.call(http.MethodPost, "/goog/cdp/execute", object{"cmd": command, "params": parameters}, nil)
	}
}

// Errors returns what the console has logged as errors since the last call.
func (b *Browser) Errors() (messages []string) {
	var entries []struct{ Message string }
	b.call(http.MethodPost, "/se/log", object{"type": "browser"}, &entries)
	for _, entry := range entries {
		messages = append(messages, entry.Message)
	}
	return messages
}

// Click clicks the element, and waits for any page that this loads.
func (e Element) Click() { e.browser.call(http.MethodPost, e.path+"/click", object{}, nil) }

// Label returns the name that a screen reader gives the element.
func (e Element) Label() string { return e.get("/computedlabel") }

// Text returns what the element shows.
func (e Element) Text() string { return e.get("/text") }

// Value returns what has been typed into the element.
func (e Element) Value() string { return e.get("/property/value") }

// Style returns the computed value of a CSS property.
func (e Element) Style(property string) string { return e.get("/css/" + property) }

// Overflows reports whether the element's content is wider than it is.
func (e Element) Overflows() bool {
	var content, own int
	e.browser.call(http.MethodGet, e.path+"/property/scrollWidth", nil, &content)
	e.browser.call(http.MethodGet, e.path+"/property/clientWidth", nil, &own)
	return content > own
}

func (e Element) get(path string) (text string) {
	e.browser.call(http.MethodGet, e.path+path, nil, &text)
	return text
}
