package podspec

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/executor"
)

// argumentBytes is the longest argument, or NAME=value, that Linux passes to a program.
const argumentBytes = 128<<10 - 1

// moveLargeArguments replaces each of args that Linux cannot pass with "@" and the name of a file that holds it.
// The name is the one that Argo gives: it counts the words that follow the program.
func (b *builder) moveLargeArguments() error {
	for i := range b.pod.Spec.Containers {
		container := &b.pod.Spec.Containers[i]
		for j, word := range container.Args {
			if len(word) > argumentBytes {
				file := fmt.Sprintf("/tmp/argo_arg_%d.txt", max(0, len(container.Command)-1)+j)
				if b.largeArguments == nil {
					b.largeArguments = map[string]string{}
				}
				b.largeArguments[container.Name+file], container.Args[j] = word, "@"+file
			}
		}
	}
	return nil
}

// mountLargeArguments mounts each file by itself, which works under a read-only root and leaves /tmp as it is.
func (b *builder) mountLargeArguments() {
	for _, key := range slices.Sorted(maps.Keys(b.largeArguments)) {
		name, file, _ := strings.Cut(key, "/")
		container := &b.pod.Spec.Containers[containerIndex(b.pod.Spec.Containers, name)]
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
			Name: executorVolume, SubPath: path.Join(executor.ArgumentsDir, key), MountPath: "/" + file, ReadOnly: true,
		})
	}
}

// checkArguments refuses what the kernel would. On a node, the error would name neither the field nor the cause.
func (b *builder) checkArguments() error {
	for container := range allContainers(b.pod) {
		for i, word := range container.Command {
			if err := checkArgument(word, 0); err != nil {
				return fmt.Errorf("container %q: command[%d] %w", container.Name, i, err)
			}
		}
		for i, word := range container.Args {
			if err := checkArgument(word, 0); err != nil {
				return fmt.Errorf("container %q: args[%d] %w", container.Name, i, err)
			}
		}
		for _, variable := range container.Env {
			if err := checkArgument(variable.Value, len(variable.Name)+len("=")); err != nil {
				return fmt.Errorf("container %q: env %s %w", container.Name, variable.Name, err)
			}
		}
	}
	return nil
}

func checkArgument(text string, overhead int) error {
	const advice = "put the value in a script's source, in a file or in the step's args"
	if room := argumentBytes - overhead; len(text) > room {
		return fmt.Errorf("has %d bytes, and Linux passes at most %d; %s", len(text), room, advice)
	}
	if strings.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("holds a NUL byte, which Linux cannot pass; %s", advice)
	}
	return nil
}
