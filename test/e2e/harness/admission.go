package harness

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// WebhookName is the name of the webhook that Webhook and Inject register.
const WebhookName = "mesh.example.com"

// sharedLoopbackVariable says that an existing cluster's API server reaches this process on 127.0.0.1.
const sharedLoopbackVariable = "SLUICE_E2E_SHARED_LOOPBACK"

// AwaitAdmission repeats a request until done says so. Admission reads its rules from caches, which cannot be watched.
func (e *Env) AwaitAdmission(what string, done func() bool) {
	e.t.Helper()
	err := wait.PollUntilContextTimeout(e.Context(), 20*time.Millisecond, clustertest.Deadline, true,
		func(context.Context) (bool, error) { return done(), nil })
	require.NoError(e.t, err, "waiting for %s", what)
}

// TryPod returns what the API server would make of a new pod.
func (e *Env) TryPod() (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "tool"}}}}
	return e.Pods().Create(e.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (e *Env) ownNamespace() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}}
}

func onPods(operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: operations, Rule: registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}
}

// Webhook has the API server call handler for each new pod of the namespace, from a moment later on.
// It skips the test on a cluster that cannot reach this machine.
func (e *Env) Webhook(handler http.HandlerFunc) {
	e.t.Helper()
	if e.suite.local == nil && os.Getenv(sharedLoopbackVariable) == "" {
		e.t.Skip("this test serves a webhook, so the API server must run on this machine")
	}
	server := httptest.NewTLSServer(handler)
	e.t.Cleanup(server.Close)
	webhooks := admissionclient.NewForConfigOrDie(e.Config()).MutatingWebhookConfigurations()
	_, err := webhooks.Create(e.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: e.Namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: WebhookName, NamespaceSelector: e.ownNamespace(), Rules: []registrationv1.RuleWithOperations{onPods(registrationv1.Create)},
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
		}},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	e.t.Cleanup(func() {
		assert.NoError(e.t, webhooks.Delete(context.Background(), e.Namespace, metav1.DeleteOptions{}))
	})
}

// Admit answers a webhook's request with a JSON patch, which may be nil.
func Admit(w http.ResponseWriter, r *http.Request, patch []byte) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if patch != nil {
		review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that does not arrive.
}

// Inject puts a container, given as YAML, first in every new pod of the namespace, as a service mesh does.
func (e *Env) Inject(container string) {
	e.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(`[{op: add, path: /spec/containers/0, value: ` + container + `}]`))
	require.NoError(e.t, err)
	e.Webhook(func(w http.ResponseWriter, r *http.Request) { Admit(w, r, patch) })
	e.AwaitAdmission("the injection", func() bool {
		pod, err := e.TryPod()
		return err == nil && len(pod.Spec.Containers) == 2
	})
}

// Forbid has a ValidatingAdmissionPolicy refuse the requests about the namespace's pods for which a CEL condition
// holds. It returns once try, a dry run of such a request, is refused with the message. The result lifts the policy.
func (e *Env) Forbid(condition, message string, try func() error) (lift func()) {
	e.t.Helper()
	return e.ForbidOn(onPods(registrationv1.OperationAll), condition, message, try)
}

// ForbidOn is [Env.Forbid] for any resource.
func (e *Env) ForbidOn(rule registrationv1.RuleWithOperations, condition, message string, try func() error) (lift func()) {
	e.t.Helper()
	name, api := clustertest.Name(e.t), admissionclient.NewForConfigOrDie(e.Config())
	_, err := api.ValidatingAdmissionPolicies().Create(e.Context(), &registrationv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: registrationv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &registrationv1.MatchResources{
				NamespaceSelector: e.ownNamespace(),
				ResourceRules:     []registrationv1.NamedRuleWithOperations{{RuleWithOperations: rule}},
			},
			Validations: []registrationv1.Validation{{Expression: "!(" + condition + ")", Message: message}},
		},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	lift = func() {
		for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
			api.ValidatingAdmissionPolicyBindings().Delete, api.ValidatingAdmissionPolicies().Delete,
		} {
			if err := remove(context.Background(), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				assert.NoError(e.t, err)
			}
		}
	}
	e.t.Cleanup(lift)
	_, err = api.ValidatingAdmissionPolicyBindings().Create(e.Context(), &registrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       registrationv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny}},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	e.AwaitAdmission("the policy", func() bool {
		err := try()
		return err != nil && strings.Contains(err.Error(), message)
	})
	return lift
}

// FillQuota leaves the namespace no room for a pod. The result removes the quota.
func (e *Env) FillQuota() (lift func()) {
	e.t.Helper()
	quotas, none := e.Kube.CoreV1().ResourceQuotas(e.Namespace), corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota, err := quotas.Create(e.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "closed"}, Spec: corev1.ResourceQuotaSpec{Hard: none},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	// The local cluster has no quota controller. Where there is one, it may have written this already.
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	if _, err := quotas.UpdateStatus(e.Context(), quota, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		require.NoError(e.t, err)
	}
	e.AwaitAdmission("the quota", func() bool {
		_, err := e.TryPod()
		return err != nil && strings.Contains(err.Error(), "exceeded quota")
	})
	return func() { require.NoError(e.t, quotas.Delete(e.Context(), quota.Name, metav1.DeleteOptions{})) }
}
