package body

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/step"
)

// containerSet keeps the nodes of one pod's containers. A plain pod has none. They only show what happens: the flow
// goes by the pod's node.
type containerSet struct {
	*pass.State

	pod        *v1alpha1.NodeStatus
	containers []*v1alpha1.NodeStatus
}

func setOf(s *pass.State, pod *v1alpha1.NodeStatus) containerSet {
	return containerSet{s, pod, s.Nodes.Containers(pod)}
}

func (s containerSet) nameOf(container *v1alpha1.NodeStatus) string {
	return strings.TrimRight(strings.TrimPrefix(container.Name, s.pod.Name+"."), "~")
}

// describe tells a pod which of its containers are the set's. One that Argo made does not say.
func (s containerSet) describe(pod podstate.Pod) podstate.Pod {
	for _, container := range s.containers {
		pod.Set = append(pod.Set, s.nameOf(container))
	}
	return pod
}

// open gives each container of a resolved template a Pending node, for the pod that is about to be created.
func (s containerSet) open(tmpl *v1alpha1.Template) {
	set, _ := step.ContainerSetOf(tmpl) // The pod's build reports one that is not valid.
	if set == nil || !s.Nodes.Reserve(s.pod.Name, len(set.Containers), len(set.Containers)*len(s.pod.Name)) {
		return
	}
	ids := make(map[string]string, len(set.Containers))
	for _, container := range set.InOrder() {
		address := s.Nodes.AddressOf(s.pod.Name + "." + container.Name)
		earlier := s.Nodes.At(&address)
		if ids[container.Name] = address.ID; earlier != nil {
			continue
		}
		var parents []string
		for _, dependency := range container.Dependencies {
			parents = append(parents, ids[dependency])
		}
		if slices.Sort(parents); len(parents) == 0 {
			parents = []string{s.pod.ID}
		}
		s.Work.Spend(pass.NodeWork + pass.VisitWork*len(parents))
		s.Nodes.Create(&v1alpha1.NodeStatus{
			ID: address.ID, Name: address.Name, Type: v1alpha1.NodeTypeContainer, Phase: v1alpha1.NodePending, BoundaryID: s.pod.ID,
			TemplateName: s.pod.TemplateName, TemplateRef: s.pod.TemplateRef, TemplateScope: s.pod.TemplateScope, NodeFlag: s.pod.NodeFlag,
		}, slices.Compact(parents))
	}
}

// observe gives each node the state of its container.
func (s containerSet) observe(pod podstate.Pod) {
	for _, container := range s.containers {
		switch phase, message := pod.ContainerPhase(s.nameOf(container)); {
		case phase == "" || container.Phase.Finished():
		case phase.Finished():
			s.Nodes.Finish(container.ID, phase, nodes.Saying(message))
		default:
			s.Nodes.Update(container.ID, func(n *v1alpha1.NodeStatus) { n.Phase = phase })
		}
	}
}

// stopOnFailure has the pod stopped as soon as one of its containers has failed. The node keeps that failure, which
// the pod's last status would not show.
func (s containerSet) stopOnFailure(pod podstate.Pod) {
	if len(s.containers) == 0 || nodes.IsStopping(s.pod) {
		return
	}
	switch phase, message := pod.SetFailure(); phase {
	case v1alpha1.NodeFailed:
		s.Nodes.Update(s.pod.ID, stopping(nodes.Cause{Reason: v1alpha1.NodeReasonContainerFailed, Message: message}))
	case v1alpha1.NodeError:
		s.Nodes.Update(s.pod.ID, stopping(nodes.Cause{Reason: v1alpha1.NodeReasonContainerError, Message: message}))
	}
}

// close ends the nodes of the containers that the pod's node, which has finished, leaves without an outcome.
func (s containerSet) close(message string) {
	for _, container := range s.containers {
		if !s.Nodes.Get(container.ID).Phase.Finished() {
			s.Nodes.Finish(container.ID, s.Nodes.Get(s.pod.ID).Phase, nodes.Saying(message))
		}
	}
}
