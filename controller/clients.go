package controller

import (
	"errors"
	"net/http"

	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/throttle"
	"sluice.dev/sluice/internal/version"
)

// errLeaseStale means that another controller may have taken over.
var errLeaseStale = errors.New("the lease was not renewed in time, so nothing is written")

// sharedConfig returns the config of all clients, which share one rate limit or have none.
func sharedConfig(options Options, measure *metrics.Metrics) *rest.Config {
	config := rest.CopyConfig(options.REST)
	config.QPS, config.Burst, config.RateLimiter = -1, 0, nil
	if options.QPS > 0 {
		burst := options.Burst
		if burst <= 0 {
			burst = int(options.QPS)
		}
		config.RateLimiter = throttle.New(options.QPS, burst, measure.RequestThrottled)
	}
	config.UserAgent = "workflow-controller/" + version.String() + " sluice"
	// Compressing replies costs the API server more than it saves inside a cluster.
	config.DisableCompression = true
	config.Wrap(measure.WrapTransport)
	return config
}

// fencedClients returns clients that refuse to write once the lease is stale. client-go's election does not
// fence, and the check is in the transport so that it comes after every wait for a token or a retry.
func fencedClients(shared *rest.Config, lease Lease) (*kubeClient, *v1alpha1.Client, dynamic.Interface, error) {
	config := rest.CopyConfig(shared)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{next, lease} })
	kube, err := newKubeClient(config)
	if err != nil {
		return nil, nil, nil, err
	}
	argo, err := v1alpha1.NewClient(config)
	if err != nil {
		return nil, nil, nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	return kube, argo, untyped, err
}

// kubeClient has the two API groups in use. The whole clientset would add megabytes of code to the resident set.
type kubeClient struct {
	core   *corev1client.CoreV1Client
	policy *policyv1client.PolicyV1Client
}

func newKubeClient(config *rest.Config) (*kubeClient, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	policy, err := policyv1client.NewForConfig(config)
	return &kubeClient{core: core, policy: policy}, err
}

func (k *kubeClient) CoreV1() corev1client.CoreV1Interface       { return k.core }
func (k *kubeClient) PolicyV1() policyv1client.PolicyV1Interface { return k.policy }

type fence struct {
	next  http.RoundTripper
	lease Lease
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !f.lease.Valid() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errLeaseStale
	}
	return f.next.RoundTrip(request)
}
