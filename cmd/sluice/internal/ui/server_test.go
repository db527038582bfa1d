package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/cmd/sluice/internal/observe"
	"sluice.dev/sluice/cmd/sluice/internal/steer"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// What involves a cluster or a browser is tested in test/e2e.

var db = lock.SemaphoreName("ci", "limits", "db")

// queueOf returns a closed lock with that many waiting workflows.
func queueOf(waiters int) *lockview.Snapshot {
	limits := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "limits"}, Data: map[string]string{"db": "0", "another": "1"}}
	o := lockview.Observation{Now: time.Now(), Limits: []*corev1.ConfigMap{limits}}
	for i := range waiters {
		name := fmt.Sprintf("job-%05d", i+1)
		wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: name, UID: types.UID(name), ResourceVersion: fmt.Sprint(i + 1), CreationTimestamp: metav1.NewTime(o.Now),
		}}
		wf.Status.Phase = v1alpha1.WorkflowPending
		wf, _ = lockstatus.Write(wf, nil, []lock.Request{{Claims: []lock.Claim{{Lock: db, Weight: 1}}}})
		o.Workflows = append(o.Workflows, lockview.Summarize(wf, nil))
	}
	return lockview.Build(o)
}

func serverWith(t testing.TB, update observe.Update, limits steer.Store) http.Handler {
	s := New(Options{Limits: limits})
	require.NoError(t, s.publish(update))
	return s.handler()
}

// request takes headers as pairs of a name and a value.
func request(handler http.Handler, method, target string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, nil)
	if strings.HasPrefix(target, "/") {
		r.Host = "127.0.0.1:2747"
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func TestThePageSaysPlainlyWhatStateItIsIn(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("workflows"), "", errors.New("no role"))
	for want, update := range map[string]observe.Update{
		"Reading the cluster":               {},
		"There are no locks":                {Snapshot: lockview.Build(lockview.Observation{})},
		"You lack a permission":             {Err: fmt.Errorf("reading workflows: %w", forbidden)},
		"does not accept your credentials":  {Err: apierrors.NewUnauthorized("expired")},
		"The request to the cluster failed": {Err: errors.New("connection refused")},
		"Disconnected from the cluster":     {Snapshot: queueOf(1), Err: errors.New("connection refused")},
		"may be longer than it looks":       {Snapshot: lockview.Build(lockview.Observation{OnlyIn: "ci"})},
	} {
		body := request(serverWith(t, update, nil), http.MethodGet, "/").Body.String()
		assert.Contains(t, body, want)
		assert.Contains(t, body, "live.js", "it must mend itself")
	}
}

func TestALongQueueIsShownAPageAtATime(t *testing.T) {
	handler := serverWith(t, observe.Update{Snapshot: queueOf(1020)}, nil)
	for page, want := range map[string][]string{
		"":    {"job-00001", "job-00050", "1–50 of 1,020"},
		"x":   {"job-00001"},
		"2":   {"job-00051", "job-00100", `page=1"`, `page=3"`},
		"999": {"job-01020", "1,001–1,020 of 1,020"},
	} {
		for _, path := range []string{lockURL(db) + "&", "/workflows?"} {
			body := request(handler, http.MethodGet, path+"page="+page).Body.String()
			assert.LessOrEqual(t, strings.Count(body, `href="/workflows/ci/`), pageSize)
			for _, text := range want {
				assert.Contains(t, body, text)
			}
		}
	}
}

func TestTheOverviewPutsTroubleFirstAndFilters(t *testing.T) {
	handler := serverWith(t, observe.Update{Snapshot: queueOf(1)}, nil)
	assert.Regexp(t, `(?s)limits/db</a>.*Closed.*limits/another</a>`, request(handler, http.MethodGet, "/").Body.String())
	assert.NotContains(t, request(handler, http.MethodGet, "/?name=+ANOT").Body.String(), "limits/db")
	assert.Contains(t, request(handler, http.MethodGet, "/?namespace=other").Body.String(), "No lock matches")
}

// untouchable fails the test if a request gets as far as the limits.
type untouchable struct {
	steer.Store

	t *testing.T
}

func (u untouchable) Get(context.Context, lock.Name) (steer.Limit, error) {
	u.t.Error("the request was let through")
	return steer.Limit{}, errors.New("untouchable")
}

func TestOtherSitesMayOnlyLinkToThePage(t *testing.T) {
	handler := serverWith(t, observe.Update{Snapshot: queueOf(1)}, untouchable{t: t})
	change := "/change?action=close&lock=" + string(db)
	for name, c := range map[string]struct {
		want           int
		method, target string
		headers        []string
	}{
		"a link":                      {http.StatusOK, http.MethodGet, "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		"localhost":                   {http.StatusOK, http.MethodGet, "http://localhost:8080/", nil},
		"another name":                {http.StatusMisdirectedRequest, http.MethodGet, "http://localhost.example:2747/", nil},
		"a read from another port":    {http.StatusForbidden, http.MethodGet, "/", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "empty"}},
		"a frame":                     {http.StatusForbidden, http.MethodGet, change, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}},
		"a form":                      {http.StatusForbidden, http.MethodPost, change, []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		"a form in an older browser":  {http.StatusForbidden, http.MethodPost, change, []string{"Origin", "http://127.0.0.1:8000"}},
		"the source of the templates": {http.StatusNotFound, http.MethodGet, "/templates/frame.html", nil},
	} {
		assert.Equal(t, c.want, request(handler, c.method, c.target, c.headers...).Code, name)
	}
}

func TestAReadOnlyPageNeitherOffersNorTakesActions(t *testing.T) {
	handler := serverWith(t, observe.Update{Snapshot: queueOf(1)}, nil)
	assert.NotContains(t, request(handler, http.MethodGet, lockURL(db)).Body.String(), "<form")
	refused := request(handler, http.MethodPost, "/change?action=open&lock="+string(db))
	assert.Equal(t, http.StatusBadRequest, refused.Code)
	assert.Contains(t, refused.Body.String(), "--read-only")
}

func BenchmarkLockPageWith30000Waiters(b *testing.B) {
	handler := serverWith(b, observe.Update{Snapshot: queueOf(30_000)}, nil)
	for b.Loop() {
		require.Equal(b, http.StatusOK, request(handler, http.MethodGet, lockURL(db)+"&page=600").Code)
	}
}
