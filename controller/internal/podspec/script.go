package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
)

// AnnotationScript holds a script's source, which the kubelet turns into a file. Caches of pods should drop it.
const AnnotationScript = "sluice.dev/script"

const (
	scriptVolume = "sluice-script"
	scriptDir    = "/argo/staging"
	scriptFile   = "script"
	scriptPath   = scriptDir + "/" + scriptFile
	// annotationHeadroom is left for the annotations that admission and the network plugin add.
	annotationHeadroom = 32 << 10
)

func (b *builder) script() string {
	if b.Template.Script == nil {
		return ""
	}
	return b.Template.Script.Source
}

// addScript delivers the source through the downward API, which takes no init container and expands nothing.
// A source that does not fit an annotation is left to the executor.
func (b *builder) addScript() error {
	delete(b.pod.Annotations, AnnotationScript)
	size := len(b.script()) + annotationHeadroom
	for key, value := range b.pod.Annotations {
		size += len(key) + len(value)
	}
	if b.script() == "" || size > validation.TotalAnnotationSizeLimitB {
		return nil
	}
	b.pod.Annotations[AnnotationScript] = b.script()
	b.mount(corev1.Volume{Name: scriptVolume, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		DefaultMode: new(int32(0o755)),
		Items: []corev1.DownwardAPIVolumeFile{{
			Path:     scriptFile,
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + AnnotationScript + "']"},
		}},
	}}}, scriptDir, b.main())
	return nil
}

// largeScript returns the source if addScript did not deliver it.
func (b *builder) largeScript() string {
	if _, delivered := b.pod.Annotations[AnnotationScript]; delivered {
		return ""
	}
	return b.script()
}
