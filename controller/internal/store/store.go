package store

import (
	"iter"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
)

const cronIndex = "cron"

// Options say which workflows a Store follows. Its callbacks must not block.
type Options struct {
	// Client is the REST client of the API group.
	Client     rest.Interface
	Namespaces []string
	// Selector picks the workflows of this controller instance.
	Selector string
	Monitor  *informers.Monitor
	// Offload may be nil for none.
	Offload Offload

	// OnUnfinished is called when an unfinished workflow appears, changes or goes, but not for our own writes.
	OnUnfinished func(informers.Change[*Record])
	// OnFinished is called when a finished workflow appears, changes or goes.
	OnFinished func(informers.Change[*Record])
	// OnCronChild is called whenever a workflow of a CronWorkflow appears, goes, finishes or is archived.
	OnCronChild func(cron cache.ObjectName)
	// OnSynced is called when a namespace's unfinished workflows have been listed.
	OnSynced func(namespace string)
}

// Store follows workflows with two watches. Work can begin once the unfinished ones are listed, however many
// finished ones there are.
type Store struct {
	Unfinished, Finished *informers.Informer[*Record]

	options Options

	mu sync.Mutex
	// ahead holds what our own requests told us, until the watch of unfinished workflows catches up.
	ahead map[cache.ObjectName]*Record
	// inFlight holds the workflows that we are writing or reading, with the events that came meanwhile.
	inFlight map[cache.ObjectName][]informers.Change[*Record]
	// beforeEdit holds the version before a client changed the spec, until a pass takes it.
	beforeEdit map[cache.ObjectName]*Record
}

// New returns a store whose two informers the caller runs.
func New(options Options) *Store {
	s := &Store{
		options:    options,
		beforeEdit: map[cache.ObjectName]*Record{},
		ahead:      map[cache.ObjectName]*Record{},
		inFlight:   map[cache.ObjectName][]informers.Change[*Record]{},
	}
	unfinished := s.informerOptions("workflows", "!=true", s.observeUnfinished)
	unfinished.OnSynced = options.OnSynced
	s.Unfinished = informers.New(unfinished)
	s.Finished = informers.New(s.informerOptions("finished-workflows", "=true", options.OnFinished))
	return s
}

func (s *Store) informerOptions(name, completed string, onChange func(informers.Change[*Record])) informers.Options[*Record] {
	return informers.Options[*Record]{
		Resource:      v1alpha1.ResourceWorkflows,
		Name:          name,
		API:           RecordAPI(s.options.Client, v1alpha1.ResourceWorkflows),
		Namespaces:    s.options.Namespaces,
		LabelSelector: v1alpha1.LabelCompleted + completed + "," + s.options.Selector,
		Indexes:       map[string]func(*Record) []string{cronIndex: cronKeys},
		Monitor:       s.options.Monitor,
		OnChange: func(change informers.Change[*Record]) {
			onChange(change)
			if child := change.Object; child.Cron != "" && (change.Old == nil || change.Deleted || change.Old.Archiving != child.Archiving) {
				s.options.OnCronChild(cache.NewObjectName(child.Namespace, child.Cron))
			}
		},
	}
}

func cronKeys(r *Record) []string {
	if r.Cron == "" {
		return nil
	}
	return []string{r.Namespace + "/" + r.Cron}
}

// Get returns the latest known version of a workflow, or nil. One that moves from one watch to the other may be
// missing for a moment.
func (s *Store) Get(key cache.ObjectName) *Record {
	// In this order: an entry leaves ahead only after the informer's cache has passed it.
	s.mu.Lock()
	ahead := s.ahead[key]
	s.mu.Unlock()
	unfinished, _ := s.Unfinished.Get(key.Namespace, key.Name)
	finished, _ := s.Finished.Get(key.Namespace, key.Name)
	if ahead != nil && !ahead.Completed && unfinished != nil && !Newer(ahead.ResourceVersion, unfinished.ResourceVersion) {
		ahead = nil
	}
	return newest(newest(ahead, unfinished), finished)
}

// All yields the latest version of every workflow, once.
func (s *Store) All() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for r := range s.Unfinished.All() {
			if latest := s.Get(r.Key()); latest != nil && !yield(latest) {
				return
			}
		}
		for r := range s.Finished.All() {
			if _, seen := s.Unfinished.Get(r.Namespace, r.Name); !seen && !yield(r) {
				return
			}
		}
	}
}

// Children returns the latest version of each workflow that a CronWorkflow made.
func (s *Store) Children(cron cache.ObjectName) []*Record {
	var children []*Record
	seen := map[string]bool{}
	for _, informer := range []*informers.Informer[*Record]{s.Unfinished, s.Finished} {
		for _, r := range informer.ByIndex(cronIndex, cron.String()) {
			if latest := s.Get(r.Key()); latest != nil && !seen[r.Name] {
				children, seen[r.Name] = append(children, latest), true
			}
		}
	}
	return children
}

func (s *Store) observeUnfinished(change informers.Change[*Record]) {
	key := change.Object.Key()
	s.mu.Lock()
	held, busy := s.inFlight[key]
	if busy {
		// The reply will tell whether this is the echo of our own write.
		s.inFlight[key] = append(held, change)
	}
	news := !busy && s.catchUp(change)
	if news || change.Deleted {
		s.noteEdit(change)
	}
	s.mu.Unlock()
	if news {
		s.options.OnUnfinished(change)
	}
}

// catchUp drops what an event has overtaken, and reports whether the event tells anything new.
func (s *Store) catchUp(change informers.Change[*Record]) bool {
	r := change.Object
	ahead := s.ahead[r.Key()]
	if ahead == nil {
		return true
	}
	news := Newer(r.ResourceVersion, ahead.ResourceVersion)
	if news || r.ResourceVersion == ahead.ResourceVersion || (change.Deleted && r.UID == ahead.UID) {
		delete(s.ahead, r.Key())
	}
	return news || (change.Deleted && !ahead.Completed)
}

// exchange makes a request whose reply gives a version of the workflow, and holds its events back meanwhile.
func (s *Store) exchange(key cache.ObjectName, request func() (*Record, error)) (reply *Record, err error) {
	s.mu.Lock()
	s.inFlight[key] = nil
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		if cached, _ := s.Unfinished.Get(key.Namespace, key.Name); reply != nil &&
			(len(s.inFlight[key]) > 0 || (cached != nil && !Newer(cached.ResourceVersion, reply.ResourceVersion))) {
			s.ahead[key] = reply
		}
		var news []informers.Change[*Record]
		for _, change := range s.inFlight[key] {
			if s.catchUp(change) {
				s.noteEdit(change)
				news = append(news, change)
			}
		}
		delete(s.inFlight, key)
		s.mu.Unlock()
		for _, change := range news {
			s.options.OnUnfinished(change)
		}
	}()
	return request()
}
