package simnode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Outcome says what becomes of a pod. The zero value succeeds at once.
type Outcome struct {
	// After is how long the pod runs.
	After time.Duration
	// Hold keeps the pod Running until End is called or it is stopped.
	Hold bool
	// Pending keeps the pod from starting, with this reason for its containers, such as ImagePullBackOff.
	Pending string
	// Unready fails the readiness probes of a running pod, until SetReady.
	Unready bool
	// Linger keeps the other containers running when main ends: ordinary ones until the pod is stopped, and native
	// sidecars for as long as StopAfter or HoldStop say. Without it they all end together.
	Linger bool

	// StopAfter is how long the pod takes to stop once it is deleted or past its deadline.
	StopAfter time.Duration
	// HoldStop keeps a pod that should stop running until End is called.
	HoldStop bool

	// ExitCode is the main container's.
	ExitCode int32
	// Reason and Message are the main container's, such as OOMKilled.
	Reason, Message string
	// OthersExitCode is that of the other ordinary containers. Native sidecars end with 143.
	OthersExitCode int32
	// Disruption is the reason of a DisruptionTarget condition, such as TerminationByKubelet.
	Disruption string
	// PodReason and PodMessage are the pod's, such as Evicted. A PodReason fails the pod.
	PodReason, PodMessage string

	// Result and Parameters are reported in a WorkflowTaskResult if the pod has an executor.
	Result     *string
	Parameters map[string]string
}

// AnnotationPrefix starts the pod annotations that Annotated reads.
const AnnotationPrefix = "sim.sluice.dev/"

// Annotated reads an outcome from a pod's annotations, which a template sets under its metadata.
// After AnnotationPrefix come: after, hold, pending, unready, linger, stop-after, hold-stop, exit-code, reason,
// message, disruption, pod-reason, pod-message, result and parameter.NAME. A bad annotation fails the pod and says why.
func Annotated(pod *corev1.Pod) Outcome {
	var outcome Outcome
	for key, value := range pod.Annotations {
		if field, ok := strings.CutPrefix(key, AnnotationPrefix); ok {
			if err := outcome.set(field, value); err != nil {
				return Outcome{ExitCode: 1, PodReason: "BadAnnotation", PodMessage: fmt.Sprintf("%s: %v", key, err)}
			}
		}
	}
	return outcome
}

func (o *Outcome) set(field, value string) (err error) {
	switch field {
	case "after":
		o.After, err = time.ParseDuration(value)
	case "hold":
		o.Hold, err = strconv.ParseBool(value)
	case "pending":
		o.Pending = value
	case "unready":
		o.Unready, err = strconv.ParseBool(value)
	case "linger":
		o.Linger, err = strconv.ParseBool(value)
	case "disruption":
		o.Disruption = value
	case "stop-after":
		o.StopAfter, err = time.ParseDuration(value)
	case "hold-stop":
		o.HoldStop, err = strconv.ParseBool(value)
	case "exit-code":
		var code uint64
		code, err = strconv.ParseUint(value, 10, 8)
		o.ExitCode = int32(code)
	case "reason":
		o.Reason = value
	case "message":
		o.Message = value
	case "pod-reason":
		o.PodReason = value
	case "pod-message":
		o.PodMessage = value
	case "result":
		o.Result = &value
	default:
		name, ok := strings.CutPrefix(field, "parameter.")
		if !ok {
			return errors.New("the simulated node has no such annotation")
		}
		if o.Parameters == nil {
			o.Parameters = map[string]string{}
		}
		o.Parameters[name] = value
	}
	return err
}
