package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/process"
	"sluice.dev/sluice/test/internal/testbed"
)

// fleet plays a Deployment of two replicas and their kubelet.
type fleet struct {
	bed *testbed.Bed
	// instance is the instance ID, and the name of the config. It is empty for the usual one.
	instance string
	patience time.Duration
	replicas []*replica
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type replica struct {
	*testbed.Replica
	name, log string
	// exits counts the times that it ended by itself, as it must when it loses the lease.
	exits atomic.Int64

	mu         sync.Mutex
	generation int
	err        error
}

func startFleet(bed *testbed.Bed, s settings, instance string) (*fleet, error) {
	ctx, stop := context.WithCancel(context.Background())
	f := &fleet{bed: bed, instance: instance, patience: s.patience, stop: stop}
	var env []string
	if s.lease > 0 {
		env = []string{
			fmt.Sprint("LEADER_ELECTION_LEASE_DURATION=", s.lease),
			fmt.Sprint("LEADER_ELECTION_RENEW_DEADLINE=", s.lease*2/3),
			fmt.Sprint("LEADER_ELECTION_RETRY_PERIOD=", s.lease/10),
		}
	}
	names, args := []string{"a", "b"}, []string{}
	if instance != "" {
		names, args = []string{instance + "1", instance + "2"}, []string{"--configmap=" + instance}
	}
	for _, name := range names {
		r := &replica{name: name, log: filepath.Join(s.out, "controller-"+name+".log")}
		if r.Replica, r.err = bed.NewReplica(name, process.Spec{Path: s.controller, Args: args, Env: env, Log: r.log}); r.err == nil {
			f.replicas = append(f.replicas, r)
			if s.sabotage {
				r.Proxy.Falsify("configmaps", `"`+fixed.Name+`":"`, `"`+fixed.Name+`":"9`)
			}
			r.start()
		}
		if r.err != nil {
			f.close()
			return nil, r.err
		}
		f.running.Go(func() { r.supervise(ctx) })
	}
	return f, nil
}

func (f *fleet) close() {
	f.stop()
	f.running.Wait()
	for _, r := range f.replicas {
		r.Close()
	}
}

// dumpGoroutines ends the replicas in the way that leaves their stacks in their logs.
func (f *fleet) dumpGoroutines() {
	f.stop()
	f.running.Wait()
	for _, r := range f.replicas {
		r.Signal(syscall.SIGQUIT)
		<-r.Done()
	}
}

func (r *replica) identity() string { return fmt.Sprintf("%s-%d", r.name, r.generation) }

func (r *replica) start() {
	if err := r.Start("LEADER_ELECTION_IDENTITY=" + r.identity()); err != nil {
		r.err = err
	}
}

func (r *replica) current() (running testbed.Replica, identity string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *r.Replica, r.identity()
}

// replace ends the process and starts another.
func (r *replica) replace(rename bool, end func(*testbed.Replica)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	end(r.Replica)
	if rename {
		r.generation++
	}
	r.start()
}

func (r *replica) supervise(ctx context.Context) {
	const restartDelay = 200 * time.Millisecond
	for {
		watched, _ := r.current()
		select {
		case <-ctx.Done():
			return
		case <-watched.Done():
		}
		if testbed.Sleep(ctx, restartDelay) != nil {
			return
		}
		r.mu.Lock()
		if r.Process == watched.Process {
			r.exits.Add(1)
			r.start()
		}
		r.mu.Unlock()
	}
}

// poll is for the lease and the probes, which must be followed while the API server's watches cannot be trusted.
func (f *fleet) poll(ctx context.Context, what string, reached func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, f.patience, true, func(ctx context.Context) (bool, error) { return reached(ctx), nil })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w for %s while waiting for %s", errStalled, f.patience, what)
	}
	return err
}

func (f *fleet) leads(ctx context.Context, r *replica) bool {
	name := strings.TrimSuffix("workflow-controller-"+f.instance, "-")
	lease, err := f.bed.Kube.CoordinationV1().Leases(testbed.ControllerNamespace).Get(ctx, name, metav1.GetOptions{})
	_, identity := r.current()
	return err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == identity
}

// roles waits until one of the replicas holds the lease.
func (f *fleet) roles(ctx context.Context) (leader, standby *replica, err error) {
	leader, standby = f.replicas[0], f.replicas[1]
	err = f.poll(ctx, "a leader", func(ctx context.Context) bool {
		leader, standby = standby, leader
		return f.leads(ctx, leader)
	})
	return leader, standby, err
}

func (f *fleet) awaitLead(ctx context.Context, r *replica) error {
	return f.poll(ctx, "the standby to take the lease", func(ctx context.Context) bool { return f.leads(ctx, r) })
}

func (f *fleet) awaitReady(ctx context.Context) error {
	return f.poll(ctx, "both replicas to be ready", func(ctx context.Context) bool { return f.replicas[0].ready(ctx) && f.replicas[1].ready(ctx) })
}

func (r *replica) ready(ctx context.Context) bool {
	running, _ := r.current()
	health, err := running.Health()
	if err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, health+"/readyz", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

var crashLine = regexp.MustCompile(`(?im)^.*(panic|fatal error:|DATA RACE).*$`)

// crashes reports the first panic in each log, even one that was recovered from.
func (f *fleet) crashes() (violations []observer.Violation, err error) {
	for _, r := range f.replicas {
		log, err := os.ReadFile(r.log)
		if err != nil {
			return nil, err
		}
		if line := crashLine.Find(log); line != nil {
			violations = append(violations, observer.Violation{Rule: ruleCrashed, Detail: fmt.Sprintf("%s: %.300s", r.log, line)})
		}
		r.mu.Lock()
		err = r.err
		r.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
	return violations, nil
}
