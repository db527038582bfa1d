package nodes

import (
	"cmp"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// These messages are stored formats: they are all that Argo, and Sluice before nodes had a reason, left to go by.
var (
	reasonOfMessage = map[string]v1alpha1.NodeReason{
		"Step exceeded its deadline":                                    v1alpha1.NodeReasonDeadlineExceeded,
		"Pod was active on the node longer than the specified deadline": v1alpha1.NodeReasonDeadlineExceeded,
		"timeout":               v1alpha1.NodeReasonTimeout,
		"Skipped, empty params": v1alpha1.NodeReasonEmptyLoop,
	}
	limitPrefixes = []string{
		"Maximum recursion depth exceeded: ", "the workflow needs more than the limit of ", "the names and inputs of the workflow's nodes are over",
	}
)

// Upgrade fills in what nodes were stored without, their reasons above all. It modifies the nodes, so it is for
// those that have just been decoded.
func Upgrade(stored v1alpha1.Nodes) {
	for id, node := range stored {
		node.ID, node.Phase = id, cmp.Or(node.Phase, v1alpha1.NodePending)
		if node.Reason != "" || node.Message == "" {
			continue
		}
		node.Reason = reasonOfMessage[node.Message]
		if strings.HasPrefix(node.Message, "workflow shutdown with strategy:  ") {
			node.Reason = v1alpha1.NodeReasonShutdown
		}
		cause, aborted := strings.CutPrefix(node.Message, "stopped with the workflow: ")
		if aborted {
			node.Reason = v1alpha1.NodeReasonAborted
		}
		for _, prefix := range limitPrefixes {
			if strings.HasPrefix(cause, prefix) {
				node.Reason, node.Note = v1alpha1.NodeReasonLimitExceeded, cause
			}
		}
	}
}
