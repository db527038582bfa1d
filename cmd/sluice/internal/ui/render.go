package ui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

// tick is how often a live page is rendered without a change, since waits grow.
const tick = time.Second

var templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))

// view is one rendering of a page.
type view struct {
	template string
	// status is 0 for OK.
	status int
	// section is the entry of the navigation that it belongs to.
	section, title string
	data           any
	// stale says why it may be out of date, and notes what else it may lack.
	stale string
	notes []string
	live  bool
}

// page renders one address, again and again. It may keep state in between.
type page func(snapshot *lockview.Snapshot, now time.Time) view

// noticeData is a page that only has something to say.
type noticeData struct {
	Title, Text string
	// Back, if set, is where to go on from here.
	Back string
}

func notice(status int, title, text string) view {
	return view{template: "notice", status: status, title: title, data: noticeData{Title: title, Text: text}}
}

// failure words an error of the cluster.
func failure(err error) view {
	switch {
	case apierrors.IsForbidden(err):
		return notice(http.StatusForbidden, "You lack a permission", fmt.Sprintf("The page uses your own access to the cluster: %v.", err))
	case apierrors.IsUnauthorized(err):
		return notice(http.StatusForbidden, "The cluster does not accept your credentials", "Log in again, and restart the command.")
	default:
		return notice(http.StatusBadGateway, "The request to the cluster failed", fmt.Sprintf("%v.", err))
	}
}

func (v *version) render(p page) (result view) {
	switch {
	case v.Snapshot != nil:
		if result = p(v.Snapshot, time.Now()); v.Err != nil {
			result.stale = v.Err.Error()
		}
		result.notes = v.Snapshot.Notes("", nil)
	case v.Err != nil:
		result = failure(v.Err)
	default:
		result = notice(http.StatusServiceUnavailable, "Reading the cluster…", "The page appears as soon as all unfinished workflows have been listed.")
	}
	result.live = true
	return result
}

// live serves a page, or the stream of its versions.
func (s *Server) live(open func(*http.Request) page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept")
		if r.Header.Get("Accept") == "text/event-stream" {
			s.stream(w, r, open(r))
		} else {
			s.write(w, s.latest.Load().render(open(r)))
		}
	})
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, p page) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "retry: %d\n\n", tick.Milliseconds())
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	var sent []byte
	for {
		current := s.latest.Load()
		document, err := s.document(current.render(p))
		if err == nil && !bytes.Equal(document, sent) {
			sent, err = document, writeEvent(w, document)
		}
		if err != nil {
			return // The browser says that it is disconnected, and tries again.
		}
		select {
		case <-r.Context().Done():
			return
		case <-current.superseded:
		case <-ticks.C:
		}
	}
}

// writeEvent sends the document as a JSON string, which has no line ends.
func writeEvent(w http.ResponseWriter, document []byte) error {
	event := bytes.NewBufferString("data: ")
	encoder := json.NewEncoder(event)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(string(document)); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(w, event); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

func (s *Server) write(w http.ResponseWriter, v view) {
	document, err := s.document(v)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(v.status, http.StatusOK))
	_, _ = w.Write(document) // The client has gone.
}

// frame is what surrounds the content of every page.
type frame struct {
	Title, Section, Cluster, Stale string
	Notes                          []string
	ReadOnly, Live                 bool
}

func (s *Server) document(v view) ([]byte, error) {
	around := frame{
		Title: v.title, Section: v.section, Cluster: s.options.ClusterName, Stale: v.stale, Notes: v.notes,
		ReadOnly: s.options.Limits == nil, Live: v.live,
	}
	var out bytes.Buffer
	err := cmp.Or(
		templates.ExecuteTemplate(&out, "header", around),
		templates.ExecuteTemplate(&out, v.template, v.data),
		templates.ExecuteTemplate(&out, "footer", around),
	)
	return out.Bytes(), err
}
