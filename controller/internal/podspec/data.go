package podspec

import (
	"fmt"

	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/step"
)

const (
	listerName = step.HelperPrefix + "list"
	keysVolume = "sluice-keys"
	keysDir    = "/argo/keys"
	keysFile   = keysDir + "/keys.json"
)

// runData has main transform the keys. What it prints is the result, whether or not a step reads it.
func (b transfers) runData() error {
	main, own := b.Template.Container, &task.Data{}
	main.Command, b.CaptureResult = []string{task.Binary, "data", "--keys", keysFile}, true
	for _, transformation := range b.data.Transformation {
		own.Expressions = append(own.Expressions, transformation.Expression)
	}
	return giveTask(main, task.Task{Workflow: workflowOf(b.Workflow), Data: own})
}

// addLister adds the init container that lists a data step's keys. It alone has the store's credentials.
func (b transfers) addLister() error {
	if b.data == nil {
		return nil
	}
	folder, err := b.data.Folder(b.files.archive)
	if err != nil {
		return fmt.Errorf("data.source.artifactPaths: %w", err)
	}
	lister, err := b.newTransfer(listerName, "list", artifact.Task{Artifacts: []artifact.Artifact{folder}}, b.initPatch)
	if err != nil {
		return err
	}
	lister.Command = append(lister.Command, "--result", keysFile)
	b.mount(emptyDir(keysVolume), keysDir, lister.Container, b.main())
	return b.addTransfer(lister, &b.pod.Spec.InitContainers)
}
