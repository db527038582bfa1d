package localnode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// environment returns the variables that a container declares. Each value may refer to those before it.
func (r *podRun) environment(ctx context.Context, container corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	for _, from := range container.EnvFrom {
		var source source
		if from.ConfigMapRef != nil {
			source = configMapSource(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		} else {
			source = secretSource(from.SecretRef.Name, from.SecretRef.Optional)
		}
		data, err := r.read(ctx, source)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	for _, variable := range container.Env {
		value, found, err := r.valueOf(ctx, container, variable, env)
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
		}
		if found {
			env[variable.Name] = value
		}
	}
	return env, nil
}

func (r *podRun) valueOf(ctx context.Context, container corev1.Container, variable corev1.EnvVar, env map[string]string) (string, bool, error) {
	from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
	switch {
	case variable.ValueFrom == nil:
		return expand(variable.Value, env), true, nil
	case from.FieldRef != nil && strings.HasPrefix(from.FieldRef.FieldPath, "status.podIP"):
		return r.sandbox.IP, true, nil
	case from.FieldRef != nil:
		value, err := field(r.pod, from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		return r.resourceField(*from.ResourceFieldRef, container.Name), true, nil
	case from.ConfigMapKeyRef != nil:
		return r.readKey(ctx, configMapSource(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional), from.ConfigMapKeyRef.Key)
	case from.SecretKeyRef != nil:
		return r.readKey(ctx, secretSource(from.SecretKeyRef.Name, from.SecretKeyRef.Optional), from.SecretKeyRef.Key)
	}
	return "", false, errUnsupportedSource
}

// expand replaces each $(NAME) that env defines, and each $$ by one $. All else stays as it is.
func expand(text string, env map[string]string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		reference, rest, closed := "", "", false
		if strings.HasPrefix(after, "(") {
			reference, rest, closed = strings.Cut(after[1:], ")")
		}
		if value, defined := env[reference]; closed && defined {
			out.WriteString(value)
		} else if closed {
			out.WriteString("$(" + reference + ")")
		} else {
			out.WriteByte('$')
			rest = strings.TrimPrefix(after, "$")
		}
		text = rest
	}
}

// field returns a field of the downward API.
func field(pod *corev1.Pod, path string) (string, error) {
	for prefix, values := range map[string]map[string]string{"metadata.labels": pod.Labels, "metadata.annotations": pod.Annotations} {
		if key, ok := strings.CutPrefix(path, prefix+"['"); ok {
			return values[strings.TrimSuffix(key, "']")], nil
		}
		if path == prefix {
			var lines []string
			for _, key := range slices.Sorted(maps.Keys(values)) {
				lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
			}
			return strings.Join(lines, "\n"), nil
		}
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return loopback, nil
	}
	return "", fmt.Errorf("the local node does not know the field %s", path)
}

// capacity is what the node claims to have. It stands in for a limit that a container leaves unset.
func capacity() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("4Gi"),
		corev1.ResourcePods:   *resource.NewQuantity(maxPods, resource.DecimalSI),
	}
}

// resourceField returns a request or a limit, rounded up to a whole number of divisors.
func (r *podRun) resourceField(selector corev1.ResourceFieldSelector, own string) string {
	bound, name, _ := strings.Cut(selector.Resource, ".")
	amounts := corev1.ResourceList{}
	for _, container := range r.containers() {
		if container.Name != cmp.Or(selector.ContainerName, own) {
			continue
		}
		if amounts = container.Resources.Requests; bound == "limits" {
			amounts = capacity()
			maps.Copy(amounts, container.Resources.Limits)
		}
	}
	amount, divisor := amounts[corev1.ResourceName(name)], cmp.Or(selector.Divisor.MilliValue(), 1000)
	return strconv.FormatInt((amount.MilliValue()+divisor-1)/divisor, 10)
}
