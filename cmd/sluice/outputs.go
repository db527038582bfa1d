package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/artifact/store"
	"sluice.dev/sluice/internal/artifact/transfer"
)

// outputFolder copies artifacts from the embedded store to DIR/WORKFLOW/STEP/ARTIFACT, unpacked.
type outputFolder struct {
	dir    string
	store  *localstore.Server
	report io.Writer
}

func (o outputFolder) saveAll(ctx context.Context, workflows []*v1alpha1.Workflow) (err error) {
	for _, wf := range workflows {
		if failure := o.save(ctx, wf); failure != nil {
			err = errors.Join(err, fmt.Errorf("copying the outputs of workflow %s: %w", wf.Name, failure))
		}
	}
	return err
}

func (o outputFolder) save(ctx context.Context, wf *v1alpha1.Workflow) error {
	embedded := o.store.Repository().Location()
	task, places, err := o.outputsOf(wf, embedded)
	if err != nil || len(places) == 0 {
		return err
	}
	credentials, err := o.store.Credentials()
	if err != nil {
		return err
	}
	// An earlier run's files are neither replaced nor mixed with these.
	dir := filepath.Join(o.dir, wf.Name)
	for run := 2; ; run++ {
		if err = os.Mkdir(dir, 0o755); !errors.Is(err, os.ErrExist) {
			break
		}
		dir = filepath.Join(o.dir, wf.Name+"."+strconv.Itoa(run))
	}
	if err != nil {
		return err
	}
	for i := range places {
		places[i] = filepath.Join(dir, places[i])
	}
	job := transfer.NewJob(task, store.Options{Credentials: credentials}, log.New(io.Discard, "", 0))
	defer job.Close()
	if err := job.Load(ctx, places); err != nil {
		return err
	}
	fmt.Fprintf(o.report, "The outputs of %s are in %s\n", wf.Name, dir)
	return nil
}

// outputsOf lists what a workflow's pods saved to the embedded store, and where each goes in the workflow's folder.
func (o outputFolder) outputsOf(wf *v1alpha1.Workflow, embedded artifact.Location) (task artifact.Task, places []string, err error) {
	task.Archive = &embedded
	var own artifact.Location
	if status, _ := artifact.Decode[artifact.RepositoryStatus](wf.Status.ArtifactRepositoryRef); status != nil {
		own = status.ArtifactRepository.Location()
	}
	gc, _ := artifact.Decode[artifact.WorkflowGC](wf.ExecSpec().ArtifactGC) // Validation has read it.
	var producers []*v1alpha1.NodeStatus
	for _, node := range wf.Status.Nodes {
		if node.Type == v1alpha1.NodeTypePod && node.Outputs != nil && len(node.Outputs.Artifacts) > 0 {
			producers = append(producers, node)
		}
	}
	slices.SortFunc(producers, func(a, b *v1alpha1.NodeStatus) int { return strings.Compare(a.Name, b.Name) })
	taken := map[string]int{}
	for _, node := range producers {
		outputs, err := artifact.DecodeList(node.Outputs.Artifacts)
		if err != nil {
			return task, nil, fmt.Errorf("step %s: outputs.artifacts%w", node.DisplayName, err)
		}
		folder := folderName(node.DisplayName)
		if taken[folder]++; taken[folder] > 1 {
			folder += "." + strconv.Itoa(taken[folder])
		}
		for _, output := range outputs {
			switch location, _ := output.Relocated(&own); {
			case !output.IsSupplied():
			case location.S3 == nil || location.S3.Endpoint != embedded.S3.Endpoint:
				fmt.Fprintf(o.report, "Not copied: %s of %s is at %s\n", output.Name, node.DisplayName, location.Describe())
			case output.GCStrategy(gc) == artifact.GCOnWorkflowCompletion:
				fmt.Fprintf(o.report, "Not copied: artifactGC deletes %s of %s\n", output.Name, node.DisplayName)
			default:
				task.Artifacts = append(task.Artifacts, artifact.Artifact{Name: output.Name, Location: location, Archive: output.Archive})
				places = append(places, filepath.Join(folder, folderName(output.Name)))
			}
		}
	}
	return task, places, nil
}

// folderName makes one element of a path of a step's name, which may hold a loop's item.
func folderName(name string) string {
	const longest = 100
	safe := strings.Map(func(r rune) rune {
		if r < 0x80 && (r == '-' || r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z') {
			return r
		}
		return ' '
	}, name)
	if safe = strings.Join(strings.Fields(safe), "-"); safe == "" {
		return "unnamed"
	}
	return fmt.Sprintf("%.*s", longest, safe)
}
