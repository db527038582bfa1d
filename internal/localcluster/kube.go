package localcluster

import (
	"errors"
	"net/http"

	"k8s.io/client-go/discovery"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
)

// Kube is the part of client-go's clientset that is in wide use here. The whole one is slow to compile,
// so a client for any other group is made where it is needed, from Client.Config.
type Kube struct {
	core         *corev1client.CoreV1Client
	coordination *coordinationclient.CoordinationV1Client
	policy       *policyv1client.PolicyV1Client
	rbac         *rbacv1client.RbacV1Client
	discovery    *discovery.DiscoveryClient
}

func newKube(config *rest.Config, client *http.Client) (*Kube, error) {
	k := &Kube{}
	var errs [5]error
	k.core, errs[0] = corev1client.NewForConfigAndClient(config, client)
	k.coordination, errs[1] = coordinationclient.NewForConfigAndClient(config, client)
	k.policy, errs[2] = policyv1client.NewForConfigAndClient(config, client)
	k.rbac, errs[3] = rbacv1client.NewForConfigAndClient(config, client)
	k.discovery, errs[4] = discovery.NewDiscoveryClientForConfigAndClient(config, client)
	return k, errors.Join(errs[:]...)
}

// CoreV1 reaches pods, ConfigMaps and the rest of the core group.
func (k *Kube) CoreV1() corev1client.CoreV1Interface { return k.core }

// CoordinationV1 reaches leases.
func (k *Kube) CoordinationV1() coordinationclient.CoordinationV1Interface { return k.coordination }

// PolicyV1 reaches disruption budgets.
func (k *Kube) PolicyV1() policyv1client.PolicyV1Interface { return k.policy }

// RbacV1 reaches roles and their bindings.
func (k *Kube) RbacV1() rbacv1client.RbacV1Interface { return k.rbac }

// Discovery tells what the API server serves.
func (k *Kube) Discovery() discovery.DiscoveryInterface { return k.discovery }
