package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// Workflows and steps take different locks, so that the load holds no deadlock of its own.
var (
	sharedPool  = testbed.Lock{Name: "pool", Database: testbed.DatabaseSemaphore}
	sharedDoor  = testbed.Lock{Name: "door", Database: testbed.DatabaseMutex}
	sharedSteps = testbed.Lock{ConfigMap: "shared", Name: "steps"}

	sharedLimits = map[testbed.Lock]int{sharedPool: 4, sharedDoor: 1, sharedSteps: 4}
)

// sharedBacklog is how many workflows may be open before the load and the faults wait.
const sharedBacklog = 40

// sharedTrial is a chaos run in which three controllers on two API servers share locks through a database.
type sharedTrial struct {
	settings
	progress io.Writer
	dice     *rand.Rand

	server    *dbtest.Server
	db        *dbtest.Database
	beds      []*testbed.Bed
	members   []member
	occupancy testbed.Occupancy

	jobs    map[string]testbed.Job
	summary summary
}

// member is one controller, with two replicas.
type member struct {
	*fleet
	link *dbtest.Link
}

func (s settings) runShared(ctx context.Context, progress io.Writer) (*summary, error) {
	began := time.Now()
	t := &sharedTrial{
		settings: s, progress: progress, dice: rand.New(rand.NewPCG(s.seed, 0)), jobs: map[string]testbed.Job{},
		summary: summary{Seed: s.seed, Faults: map[string]int{}, Outcomes: map[string]int{}},
	}
	defer t.close()
	if err := t.setUp(ctx); err != nil {
		return nil, err
	}
	// As in the other trial, each round ends with a calm, since the next kill would hide a leak.
	var err error
	rounds := max((s.faults+roundFaults-1)/roundFaults, 1)
	for round := 0; round < rounds && err == nil; round++ {
		if err = t.storm(ctx, share(s.faults, rounds, round), share(s.workflows, rounds, round)); err == nil {
			err = t.calm(ctx)
		}
	}
	if err == nil {
		err = t.probe(ctx)
	}
	if errors.Is(err, errStalled) {
		t.summary.add(observer.Violation{Rule: ruleStalled, Detail: err.Error()})
		err = nil
	}
	err = errors.Join(err, t.judge())
	t.summary.Passed, t.summary.Seconds = err == nil && len(t.summary.Violations) == 0, time.Since(began).Seconds()
	t.summary.print(progress, s.out)
	return &t.summary, errors.Join(err, s.save("summary.json", t.summary))
}

func (t *sharedTrial) setUp(ctx context.Context) (err error) {
	if t.server, err = dbtest.Start(ctx, dbtest.Kind(t.database)); err != nil {
		return err
	}
	if t.db, err = t.server.Create(ctx); err != nil {
		return err
	}
	for _, instances := range [][]string{{"a", "b"}, {"c"}} {
		bed, err := testbed.Start(ctx, testbed.Options{Grants: true, Script: t.occupancy.Script})
		if err != nil {
			return err
		}
		t.beds = append(t.beds, bed)
		limits := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: sharedSteps.ConfigMap, Annotations: map[string]string{"sluice.dev/shared": fmt.Sprint(!t.sabotage)}},
			Data:       map[string]string{sharedSteps.Name: fmt.Sprint(sharedLimits[sharedSteps])},
		}
		if _, err := bed.Kube.CoreV1().ConfigMaps(testbed.Namespace).Create(ctx, limits, metav1.CreateOptions{}); err != nil {
			return err
		}
		if _, err := bed.Kube.CoreV1().Secrets(testbed.ControllerNamespace).Create(ctx, dbtest.Secret(), metav1.CreateOptions{}); err != nil {
			return err
		}
		for _, instance := range instances {
			if err := t.addMember(ctx, bed, instance); err != nil {
				return err
			}
		}
	}
	// The controllers make the tables, all at once.
	return t.members[0].poll(ctx, "the table of limits", func(ctx context.Context) bool {
		_, err := t.db.ExecContext(ctx, fmt.Sprintf("insert into sync_limit values ('%s/%s', %d)", testbed.Namespace, sharedPool.Name, sharedLimits[sharedPool]))
		return err == nil
	})
}

func (t *sharedTrial) addMember(ctx context.Context, bed *testbed.Bed, instance string) error {
	link, err := t.db.NewLink()
	if err != nil {
		return err
	}
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: instance}, Data: map[string]string{
		"instanceID":      instance,
		"synchronization": fmt.Sprintf("{%s, controllerName: %s, heartbeatSeconds: 1, inactiveControllerSeconds: 3}", t.db.Connection(link, ""), instance),
	}}
	m := member{link: link}
	if _, err = bed.Kube.CoreV1().ConfigMaps(testbed.ControllerNamespace).Create(ctx, config, metav1.CreateOptions{}); err == nil {
		m.fleet, err = startFleet(bed, t.settings, instance)
	}
	if err != nil {
		link.Close()
		return err
	}
	t.members = append(t.members, m)
	return nil
}

func (t *sharedTrial) close() {
	for _, m := range t.members {
		m.close()
		m.link.Close()
	}
	for _, bed := range t.beds {
		bed.Stop()
	}
	if t.db != nil {
		_ = t.db.Close()
	}
	if t.server != nil {
		t.server.Stop()
	}
}

func (t *sharedTrial) storm(ctx context.Context, faults, workflows int) error {
	batches := max(faults, 1)
	for i := range batches {
		if err := t.await(ctx, "the backlog to shrink", func() bool { return t.open() < sharedBacklog }); err != nil {
			return err
		}
		for range share(workflows, batches, i) {
			job := drawSharedJob(t.dice)
			job.Name = fmt.Sprintf("%s-%d", job.Name, len(t.jobs))
			t.jobs[job.Name] = job
			if err := oneOf(t.dice, t.members...).submit(ctx, job); err != nil {
				return err
			}
		}
		if faults == 0 {
			return nil
		}
		f, victim := sharedFaults[len(t.summary.Schedule)%len(sharedFaults)], oneOf(t.dice, t.members...)
		if err := testbed.Sleep(ctx, between(t.dice, 0, 600*time.Millisecond)); err != nil {
			return err
		}
		t.summary.Schedule = append(t.summary.Schedule, struck{f.name, time.Now()})
		t.summary.Faults[f.name]++
		fmt.Fprintf(t.progress, "%3d open  fault %d: %s, controller %s\n", t.open(), len(t.summary.Schedule), f.name, victim.instance)
		if err := f.inject(ctx, t, victim); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

func (m member) submit(ctx context.Context, job testbed.Job) error {
	job.InstanceID = m.instance
	return m.bed.Submit(ctx, job)
}

func drawSharedJob(dice *rand.Rand) testbed.Job {
	type locks = []testbed.Lock
	job := oneOf(dice,
		testbed.Job{Name: "semaphore", WorkflowLocks: locks{sharedPool}},
		testbed.Job{Name: "steps", WorkflowLocks: locks{sharedPool}, Waves: []int{1, 1}},
		testbed.Job{Name: "mutex", WorkflowLocks: locks{sharedDoor}},
		testbed.Job{Name: "several", WorkflowLocks: locks{sharedPool, oneOf(dice, sharedDoor, mutexes[0])}},
		testbed.Job{Name: "weighted", StepLocks: locks{sharedSteps}, Weight: 1 + dice.IntN(3), Waves: []int{1}},
		testbed.Job{Name: "fanout", StepLocks: locks{sharedSteps}, Waves: []int{3, 1}},
		testbed.Job{Name: "nested", WorkflowLocks: locks{sharedPool}, StepLocks: locks{sharedSteps}, Waves: []int{1}, Failures: 1},
	)
	job.Runtime, job.Priority = between(dice, 100*time.Millisecond, 500*time.Millisecond), oneOf[int32](dice, 0, 0, 0, 1)
	// Some pods outlast a fault, so that a slot which is freed too early shows.
	if dice.IntN(20) == 0 {
		job.Runtime = between(dice, 2*time.Second, 5*time.Second)
	}
	return job
}

// tally sums a figure over the clusters.
func (t *sharedTrial) tally(figure func(*observer.History) int) (sum int) {
	for _, bed := range t.beds {
		bed.Observer.Read(func(h *observer.History) { sum += figure(h) })
	}
	return sum
}

func (t *sharedTrial) open() int {
	return len(t.jobs) - t.tally(func(h *observer.History) int { return h.WorkflowsOver })
}

// await waits for as long as pods keep moving in either cluster.
func (t *sharedTrial) await(ctx context.Context, what string, reached func() bool) error {
	moves := func() int { return t.tally(func(h *observer.History) int { return len(h.Pods) + h.PodsStopped }) }
	for !reached() {
		before := moves()
		if err := t.members[0].poll(ctx, what, func(context.Context) bool { return reached() || moves() != before }); err != nil {
			return err
		}
	}
	return nil
}

func (t *sharedTrial) calm(ctx context.Context) error {
	if err := t.await(ctx, "all work to end", func() bool { return t.open() == 0 }); err != nil {
		return err
	}
	return t.await(ctx, "every row to go", func() bool {
		var rows int
		return t.db.QueryRowContext(ctx, "select count(*) from sync_state").Scan(&rows) == nil && rows == 0
	})
}

// probe fills each lock with endless workflows, to show that no slot is lost.
func (t *sharedTrial) probe(ctx context.Context) error {
	for lock, limit := range sharedLimits {
		for slot := range limit + len(t.members) {
			job := testbed.Job{Name: fmt.Sprintf("probe-%s-%d", lock.Name, slot), WorkflowLocks: []testbed.Lock{lock}, Endless: true}
			if err := t.members[slot%len(t.members)].submit(ctx, job); err != nil {
				return err
			}
		}
	}
	return t.await(ctx, "every slot to fill", func() bool {
		unanswered := t.tally(func(h *observer.History) (count int) {
			for name, w := range h.Workflows {
				if !w.Over() && w.Phase != "Pending" && !slices.ContainsFunc(h.Pods, func(pod *observer.Pod) bool { return pod.Workflow == name }) {
					count++
				}
			}
			return count
		})
		return unanswered == 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(sharedLimits)), func(lock testbed.Lock) bool {
			return t.occupancy.InUse(lock) < sharedLimits[lock]
		})
	})
}

func (t *sharedTrial) judge() (err error) {
	s := &t.summary
	s.Workflows = len(t.jobs)
	for lock, limit := range sharedLimits {
		s.add(t.occupancy.Check(lock, limit, &s.Coverage)...)
	}
	for _, bed := range t.beds {
		bed.Observer.Read(func(h *observer.History) {
			// One cluster's observer cannot judge a shared limit. Its other rules hold.
			violations, _ := h.CheckSafety(observer.Tolerance{})
			s.add(slices.DeleteFunc(violations, func(v observer.Violation) bool { return v.Rule == observer.OverLimit })...)
			s.add(checkOutcomes(h, t.jobs, nil)...)
			s.Pods += len(h.Pods)
			for name := range t.jobs {
				if h.Workflows[name] != nil {
					s.Outcomes[outcome(h.Workflows[name])]++
				}
			}
		})
	}
	for _, m := range t.members {
		crashes, failure := m.crashes()
		s.add(crashes...)
		err = errors.Join(err, failure)
	}
	return err
}
