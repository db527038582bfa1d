package podspec

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// privateRegistry serves the image "tool" on loopback, to the password "right".
type privateRegistry struct {
	host      string
	manifests atomic.Int32
	digest    string
	// failure is the status with which every request is answered, if it is not zero.
	failure atomic.Int32
	failed  atomic.Int32
}

func startRegistry(t *testing.T) *privateRegistry {
	t.Helper()
	r, handler := &privateRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		switch {
		case r.failure.Load() != 0:
			r.failed.Add(1)
			w.WriteHeader(int(r.failure.Load()))
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/manifests/") {
				r.manifests.Add(1)
			}
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"/tool", "$(X)"}, Cmd: []string{"--help"}})
	require.NoError(t, err)
	tag, err := name.NewTag(r.host + "/tool")
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: "u", Password: "right"})))
	digest, err := image.Digest()
	require.NoError(t, err)
	r.digest = digest.String()
	r.manifests.Store(0)
	return r
}

type countingKeychain struct {
	asked int
	err   error
}

func (k *countingKeychain) Resolve(authn.Resource) (authn.Authenticator, error) {
	k.asked++
	return &authn.Basic{Username: "u", Password: "right"}, k.err
}

func TestResolver(t *testing.T) {
	cluster, namespace, images := clustertest.Shared(t), clustertest.Namespace(t), startRegistry(t)
	secret := func(name, password string) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
 stringData: {.dockerconfigjson: '{"auths": {"%s": {"username": "u", "password": "%s"}}}'}}
`, name, images.host, password)
	}
	_, err := cluster.Apply(t.Context(), namespace, []byte(secret("good", "right")+secret("stale", "wrong")+`---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: good}], secrets: [{name: its-token}]}`))
	require.NoError(t, err)

	pod := func(spec, image string) *corev1.Pod {
		r := request(t, spec, "container: {image: '"+images.host+"/"+image+"'}")
		r.Workflow.Namespace, r.CaptureResult = namespace, true
		return build(t, r, Settings{})
	}
	resolver := NewResolver(cluster.Kube.CoreV1())

	t.Run("a fan-out asks the registry once", func(t *testing.T) {
		var group sync.WaitGroup
		for range 20 {
			p := pod("imagePullSecrets: [{name: stale}, {name: absent}, {name: good}]", "tool")
			group.Go(func() {
				assert.NoError(t, resolver.Resolve(t.Context(), p))
				main := p.Spec.Containers[0]
				assert.Equal(t, []string{"--", "/tool", "$$(X)", "--help"}, append(main.Command[slices.Index(main.Command, "--"):], main.Args...))
			})
		}
		group.Wait()
		assert.EqualValues(t, 1, images.manifests.Load())
	})
	t.Run("the account's pull secret", func(t *testing.T) {
		assert.NoError(t, resolver.Resolve(t.Context(), pod("serviceAccountName: puller", "tool")))
	})
	t.Run("refusals are final, and no answer is shared", func(t *testing.T) {
		assert.ErrorIs(t, resolver.Resolve(t.Context(), pod("", "tool")), ErrUnresolvable)
		assert.ErrorIs(t, resolver.Resolve(t.Context(), pod("serviceAccountName: puller", "missing")), ErrUnresolvable)
		assert.ErrorIs(t, resolver.Resolve(t.Context(), pod("", "Not A Name")), ErrUnresolvable)
	})
	t.Run("a missing permission is named", func(t *testing.T) {
		config, err := cluster.ServiceAccountConfig(t.Context(), namespace, "default")
		require.NoError(t, err)
		err = NewResolver(corev1client.NewForConfigOrDie(config)).Resolve(t.Context(), pod("imagePullSecrets: [{name: good}]", "tool"))
		assert.ErrorContains(t, err, `cannot get resource "secrets"`)
		assert.NotErrorIs(t, err, ErrUnresolvable)
	})
	t.Run("the executor's token", func(t *testing.T) {
		p := pod("serviceAccountName: puller\nexecutor: {serviceAccountName: puller}", "tool")
		require.NoError(t, resolver.Resolve(t.Context(), p))
		assert.Equal(t, "its-token", findVolume(p.Spec.Volumes, executorTokenVolume).Secret.SecretName)
		assert.ErrorIs(t, resolver.Resolve(t.Context(), pod("serviceAccountName: puller\nexecutor: {serviceAccountName: nobody}", "tool")), ErrUnresolvable)
	})
	t.Run("the controller's own login comes last", func(t *testing.T) {
		keychain, resolver := &countingKeychain{}, NewResolver(cluster.Kube.CoreV1())
		resolver.Keychain = keychain
		require.NoError(t, resolver.Resolve(t.Context(), pod("serviceAccountName: puller", "tool")))
		assert.Zero(t, keychain.asked)
		require.NoError(t, resolver.Resolve(t.Context(), pod("", "tool")))
		assert.ErrorIs(t, resolver.Resolve(t.Context(), pod("", "missing")), ErrUnresolvable)
		keychain.err = errors.New("no identity")
		err := resolver.Resolve(t.Context(), pod("", "other"))
		assert.ErrorContains(t, err, "no identity")
		assert.NotErrorIs(t, err, ErrUnresolvable)
	})
	t.Run("a rate limit", func(t *testing.T) {
		now, resolver := clocktesting.NewFakeClock(time.Now()), NewResolver(cluster.Kube.CoreV1())
		resolver.images.clock = now
		resolve := func(image string) error {
			return resolver.Resolve(t.Context(), pod("serviceAccountName: puller", image))
		}
		require.NoError(t, errors.Join(resolve("tool"), resolve("tool@"+images.digest)))
		images.failure.Store(http.StatusTooManyRequests)
		now.Step(24 * time.Hour)

		require.NoError(t, resolve("tool@"+images.digest))
		assert.Zero(t, images.failed.Load(), "a digest was asked for again")
		require.NoError(t, resolve("tool"), "the earlier entrypoint stands")
		assert.NotZero(t, images.failed.Load(), "a tag was not asked for again")

		err := resolve("tool:new")
		assert.ErrorContains(t, err, "429")
		assert.NotErrorIs(t, err, ErrUnresolvable)
		images.failed.Store(0)
		now.Step(rateLimitLifetime / 2)
		assert.Equal(t, err, resolve("tool:new"))
		assert.Zero(t, images.failed.Load(), "a retry did not back off")

		images.failure.Store(http.StatusForbidden)
		now.Step(answerLifetime)
		assert.ErrorIs(t, resolve("tool"), ErrUnresolvable, "a refusal ends the earlier entrypoint")
	})
	t.Run("an outage is not final", func(t *testing.T) {
		images.failure.Store(http.StatusServiceUnavailable)
		err := resolver.Resolve(t.Context(), pod("imagePullSecrets: [{name: good}]", "tool"))
		assert.ErrorContains(t, err, "503")
		assert.NotErrorIs(t, err, ErrUnresolvable)
	})
}

func TestMostPodsNeedNoLookUp(t *testing.T) {
	for _, template := range []string{withOutput, "container: {image: x}", "script: {image: x, source: y}"} {
		pod := build(t, request(t, "", template), Settings{})
		built := pod.DeepCopy()
		require.NoError(t, NewResolver(nil).Resolve(t.Context(), pod))
		assert.Equal(t, built, pod)
	}
}

func TestWhatAPullSecretCovers(t *testing.T) {
	for _, c := range []struct {
		scope, image string
		want         bool
	}{
		{"registry.example", "registry.example/a", true},
		{"https://registry.example/v1/", "registry.example/a", true},
		{"registry.example/team", "registry.example/team/a", true},
		{"registry.example/team", "registry.example/teams/a", false},
		{"registry.example", "registry.example:5000/a", false},
		{"*.example", "registry.example/a", true},
		{"*.example", "eu.registry.example/a", false},
		{"https://" + name.DefaultRegistry + "/v1/", "busybox", true},
		{"registry.example", "busybox", false},
	} {
		repository, err := name.NewRepository(c.image)
		require.NoError(t, err)
		assert.Equal(t, c.want, covers(c.scope, repository), c)
	}
}

func TestPodsPassTheRestrictedProfile(t *testing.T) {
	cluster, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	_, err := cluster.Apply(t.Context(), "", []byte(`{apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+
		`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`))
	require.NoError(t, err)
	create := func(spec string, sourceBytes int) error {
		r := request(t, spec, "script: {image: x, command: [sh], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}")
		r.Workflow.Namespace, r.CaptureResult, r.Template.Script.Source = namespace, true, noise(sourceBytes)
		r.Workflow.Name = fmt.Sprint("size-", sourceBytes)
		_, err := cluster.Kube.CoreV1().Pods(namespace).Create(t.Context(), build(t, r, Settings{}), metav1.CreateOptions{})
		return err
	}
	const restricted = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}\n"
	for _, size := range []int{10, 220 << 10, 256 << 10, limits.ParameterBytes} {
		assert.NoError(t, create(restricted, size), "a script of %d bytes", size)
	}
	assert.NoError(t, create(restricted+"executor: {serviceAccountName: reporter}", 11))
	assert.ErrorContains(t, create("", 12), "violates PodSecurity")
}
