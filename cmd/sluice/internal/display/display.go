// Package display shows running workflows. On a terminal the logs scroll above a live tree of the steps.
// Anywhere else each log line and each change of a step is a line of its own. Both end with the final trees.
package display

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
)

// Display is safe for concurrent use.
type Display struct {
	mu  sync.Mutex
	out io.Writer
	// terminal is nil if out is not one.
	terminal  *terminal
	workflows []*v1alpha1.Workflow
}

// New returns a display that must be closed.
func New(out io.Writer) *Display {
	d := &Display{out: out, terminal: asTerminal(out)}
	if d.terminal != nil {
		d.terminal.animate(func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.terminal.draw(d.rows())
		})
	}
	return d
}

// Add starts to show a workflow.
func (d *Display) Add(uid types.UID, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.workflows = append(d.workflows, &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{UID: uid, Name: name}})
}

// Update shows a new version of a workflow that was added. The display keeps it.
func (d *Display) Update(workflow *v1alpha1.Workflow) error {
	if packed := workflow.Status.CompressedNodes; packed != "" {
		var err error
		if workflow.Status.Nodes, err = compressednodes.Expand(packed); err != nil {
			return fmt.Errorf("reading the nodes of workflow %s: %w", workflow.Name, err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.workflows, func(w *v1alpha1.Workflow) bool { return w.UID == workflow.UID })
	if d.terminal == nil {
		d.printChanges(d.workflows[i], workflow)
	}
	d.workflows[i] = workflow
	return nil
}

func (d *Display) printChanges(before, after *v1alpha1.Workflow) {
	var lines bytes.Buffer
	say := func(name, phase, message string) { fmt.Fprintln(&lines, OneLine(detail(name+": "+phase, message))) }
	status := after.Status
	changed := status.Phase != before.Status.Phase || workflowMessage(after) != workflowMessage(before)
	if changed && !status.Phase.Completed() {
		say(after.Name, string(cmp.Or(status.Phase, v1alpha1.WorkflowPending)), workflowMessage(after))
	}
	for _, node := range inOrder(after) {
		old := before.Status.Nodes[node.ID]
		message := messageOf(node)
		news := old == nil || old.Phase != node.Phase || messageOf(old) != message
		routine := node.Phase == v1alpha1.NodePending && message == "" || node.Type == v1alpha1.NodeTypeStepGroup
		if news && !routine && (node.ID != after.Name || !node.Phase.Finished() && message != "") {
			say(node.Name, string(node.Phase), message)
		}
	}
	if changed && status.Phase.Completed() {
		say(after.Name, string(status.Phase), status.Message)
	}
	_, _ = lines.WriteTo(d.out)
}

// Log shows a line that a container printed.
func (d *Display) Log(pod *corev1.Pod, container, line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	step := pod.Annotations[v1alpha1.AnnotationNodeName]
	if step == "" {
		step = pod.Name
	}
	if container != v1alpha1.MainContainerName {
		step += " (" + container + ")"
	}
	if d.terminal == nil {
		fmt.Fprintf(d.out, "%s | %s\n", OneLine(step), line)
		return
	}
	if workflow := pod.Labels[v1alpha1.LabelWorkflow]; len(d.workflows) == 1 && step != workflow {
		step = strings.TrimPrefix(strings.TrimPrefix(step, workflow), ".")
	}
	d.terminal.log(step, line)
}

// Above returns a writer for messages that must not be drawn over.
func (d *Display) Above(w io.Writer) io.Writer { return above{d, w} }

type above struct {
	display *Display
	to      io.Writer
}

func (a above) Write(p []byte) (int, error) {
	a.display.mu.Lock()
	defer a.display.mu.Unlock()
	if a.display.terminal != nil {
		a.display.terminal.draw(nil)
	}
	return a.to.Write(p)
}

// Workflows returns the last version of each workflow. They must not be modified.
func (d *Display) Workflows() []*v1alpha1.Workflow {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.workflows)
}

// AllSucceeded reports whether every workflow's last version has succeeded.
func (d *Display) AllSucceeded() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.ContainsFunc(d.workflows, func(w *v1alpha1.Workflow) bool { return w.Status.Phase != v1alpha1.WorkflowSucceeded })
}

// Close prints the whole of each tree.
func (d *Display) Close() {
	if d.terminal != nil {
		d.terminal.stop()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.terminal != nil {
		d.terminal.draw(nil)
	}
	for i, row := range d.rows() {
		if i == 0 {
			fmt.Fprintln(d.out)
		}
		fmt.Fprintln(d.out, row.format(d.terminal != nil && d.terminal.colour))
	}
}

func (d *Display) rows() (all []row) {
	for _, workflow := range d.workflows {
		all = append(all, rows(workflow, time.Now())...)
	}
	return all
}
