package modelgateway

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"trysail.dev/trysail/api/v1alpha1"
)

// The keys of a gateway's ConfigMap.
const (
	gatewayFile   = "gateway.yaml"
	providersFile = "providers.yaml"
	keysFile      = "keys.yaml"
	pricesFile    = "prices.yaml"
)

// config is the manifests that a gateway's replicas load.
type config struct {
	gateway   v1alpha1.ModelGateway
	providers map[string]v1alpha1.Provider
	keys      []v1alpha1.VirtualKey
}

// encode leaves out status and metadata, whose changes are no reason to reload.
func (c *config) encode() (map[string]string, error) {
	typeOf := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind}
	}
	gateway := v1alpha1.ModelGateway{
		TypeMeta: typeOf("ModelGateway"), ObjectMeta: metav1.ObjectMeta{Name: c.gateway.Name, UID: c.gateway.UID}, Spec: c.gateway.Spec,
	}
	providers := v1alpha1.ProviderList{TypeMeta: typeOf("ProviderList")}
	for _, name := range slices.Sorted(maps.Keys(c.providers)) {
		spec := c.providers[name].Spec
		spec.Env = nil // It is for runs, and may be private.
		providers.Items = append(providers.Items, v1alpha1.Provider{TypeMeta: typeOf("Provider"), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	keys := v1alpha1.VirtualKeyList{TypeMeta: typeOf("VirtualKeyList")}
	for _, key := range c.keys {
		keys.Items = append(keys.Items, v1alpha1.VirtualKey{TypeMeta: typeOf("VirtualKey"), ObjectMeta: metav1.ObjectMeta{Name: key.Name}, Spec: key.Spec})
	}
	data := map[string]string{}
	for file, object := range map[string]any{gatewayFile: gateway, providersFile: providers, keysFile: keys} {
		text, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		data[file] = string(text)
	}
	return data, nil
}

// decodeConfig returns nil for a ConfigMap that someone has damaged.
func decodeConfig(data map[string]string) *config {
	var (
		c         config
		providers v1alpha1.ProviderList
	)
	if yaml.Unmarshal([]byte(data[gatewayFile]), &c.gateway) != nil || yaml.Unmarshal([]byte(data[providersFile]), &providers) != nil ||
		c.gateway.Spec.Replicas == nil {
		return nil
	}
	c.providers = byName(providers.Items)
	return &c
}

// secrets lists the keys of each Secret that the config names, sorted.
func (c *config) secrets() map[string][]string {
	var refs []v1alpha1.SecretKeyRef
	for _, provider := range c.providers {
		refs = append(refs, provider.Spec.Secrets()...)
	}
	for _, key := range c.keys {
		refs = append(refs, key.Spec.Key)
	}
	if tls := c.gateway.Spec.TLS; tls != nil {
		refs = append(refs, v1alpha1.SecretKeyRef{Name: tls.SecretName, Key: corev1.TLSCertKey},
			v1alpha1.SecretKeyRef{Name: tls.SecretName, Key: corev1.TLSPrivateKeyKey})
	}
	secrets := map[string][]string{}
	for _, ref := range refs {
		if !slices.Contains(secrets[ref.Name], ref.Key) {
			secrets[ref.Name] = append(secrets[ref.Name], ref.Key)
			slices.Sort(secrets[ref.Name])
		}
	}
	return secrets
}
