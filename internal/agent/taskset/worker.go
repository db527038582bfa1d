package taskset

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/request"
	"sluice.dev/sluice/internal/step"
)

// maxInterimMessage keeps the states of many unfinished tasks from filling the set.
const maxInterimMessage = 256

var running = v1alpha1.NodeResult{Phase: v1alpha1.NodeRunning}

// worker runs each task on a goroutine of its own.
type worker struct {
	Options

	// stop ends when the agent is to end.
	stop  context.Context
	start func(func())
	// slots has room for each request that may be under way.
	slots   chan struct{}
	reports chan report
	ended   chan string
}

// job is one task.
type job struct {
	// ctx ends when the task is withdrawn.
	ctx      context.Context
	id       string
	template v1alpha1.Opaque
	// begun means that an earlier agent took it up.
	begun bool
}

func (w *worker) begin(agent context.Context, j job) {
	w.start(func() {
		w.run(j)
		select {
		case w.ended <- j.id:
		case <-agent.Done():
		}
	})
}

func (w *worker) run(j job) {
	var template v1alpha1.Template
	var h *step.HTTP
	err := json.Unmarshal(j.template, &template)
	if err == nil {
		h, err = step.HTTPOf(&template)
	}
	switch {
	case err != nil:
		w.store(j, v1alpha1.NodeResult{Phase: v1alpha1.NodeError, Message: err.Error()})
	case h == nil:
		w.runPlugin(j)
	case j.begun && !request.Repeatable(h):
		w.store(j, v1alpha1.NodeResult{
			Phase: v1alpha1.NodeError, Message: "the agent ended during this " + h.Method + " request, which may have arrived and is not sent again",
		})
	case w.takeSlot(j.ctx):
		// The slot is kept until the reply is stored, which bounds the memory that replies take.
		defer w.freeSlot()
		if w.store(j, running) {
			w.store(j, w.Requests.Send(j.ctx, h))
		}
	}
}

// runPlugin asks for as long as the plugin tells it to. A later agent simply asks again.
func (w *worker) runPlugin(j job) {
	asking, cancel := context.WithCancel(j.ctx)
	defer cancel()
	defer context.AfterFunc(w.stop, cancel)()
	if !j.begun && !w.store(j, running) {
		return
	}
	for last := running; w.takeSlot(asking); {
		result, requeue := w.askPlugins(asking, j.template)
		if result.Phase != "" && result != last {
			w.store(j, result)
			last = result
		}
		if w.freeSlot(); result.Phase.Finished() || requeue <= 0 {
			return
		}
		select {
		case <-time.After(requeue):
		case <-asking.Done():
		}
	}
}

func (w *worker) askPlugins(ctx context.Context, template v1alpha1.Opaque) (v1alpha1.NodeResult, time.Duration) {
	reply, err := w.Plugins.Execute(ctx, template)
	if err != nil && w.stop.Err() != nil {
		return v1alpha1.NodeResult{}, 0 // The plugin is ending too.
	} else if err != nil {
		return v1alpha1.NodeResult{Phase: v1alpha1.NodeFailed, Message: err.Error()}, 0
	}
	result := *reply.Node
	switch phase := result.Phase; {
	case phase.Finished():
	case phase == v1alpha1.NodeRunning || phase == v1alpha1.NodePending || phase == "" && reply.Requeue.Duration > 0:
		result.Outputs = nil
		result.Message = strings.ToValidUTF8(result.Message[:min(len(result.Message), maxInterimMessage)], "")
	default:
		result = v1alpha1.NodeResult{Phase: v1alpha1.NodeError, Message: fmt.Sprintf("the plugin gave the phase %.64q, and not Succeeded, Failed, Error, Running or Pending", phase)}
	}
	return result, reply.Requeue.Duration
}

// takeSlot reports false if the task is withdrawn or the agent is ending.
func (w *worker) takeSlot(ctx context.Context) bool {
	if ctx.Err() != nil || w.stop.Err() != nil {
		return false
	}
	select {
	case w.slots <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-w.stop.Done():
	}
	return false
}

func (w *worker) freeSlot() { <-w.slots }

// store waits until a result is in the set's status. It reports false if the task is withdrawn first.
func (w *worker) store(j job, result v1alpha1.NodeResult) bool {
	r := newReport(j, result)
	select {
	case w.reports <- r:
	case <-j.ctx.Done():
		return false
	}
	select {
	case <-r.stored:
		if result.Phase.Finished() {
			w.Log.Printf("%s: %s", j.id, result.Phase)
		}
		return j.ctx.Err() == nil
	case <-j.ctx.Done():
		return false
	}
}
