package stage

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
)

// The keys of a tenant's CredentialsSecret. Each holds a made-up credential.
const (
	APIKey             = "api-key"
	OAuthToken         = "oauth-token"
	AWSAccessKeyID     = "aws-access-key-id"
	AWSSecretAccessKey = "aws-secret-access-key"
	GoogleKeyFile      = "google-key-file"
	FoundryKey         = "foundry-key"
	GatewayToken       = "gateway-token"
	GitToken           = "git-token"
)

// The objects that every tenant starts with.
const (
	CredentialsSecret = "credentials"
	// CAConfigMap holds the fake's certificate authority.
	CAConfigMap = "fake-ca"
)

// GoogleAccount owns the key in GoogleKeyFile.
const GoogleAccount = "runs@fake-project.iam.gserviceaccount.com"

var googleKeyFile = sync.OnceValues(func() ([]byte, error) {
	return fakeprovider.GoogleKeyFile(GoogleAccount, UpstreamURL(fakeprovider.GoogleUpstream)+"/token")
})

// Tenant is a namespace under Pod Security restricted. Its faults and requests at the fake are
// kept apart from other tenants' by the IDs of its scripts.
type Tenant struct {
	Namespace string
	// Client works in Namespace.
	Client client.Client

	stage *Stage
}

// NewTenant creates a namespace named prefix plus a random suffix. The fake must be installed.
func (s *Stage) NewTenant(ctx context.Context, prefix string) (*Tenant, error) {
	return s.NewTenantNamed(ctx, prefix+"-"+rand.String(5))
}

// NewTenantNamed is NewTenant with the namespace's whole name.
func (s *Stage) NewTenantNamed(ctx context.Context, name string) (*Tenant, error) {
	tls := &corev1.Secret{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: fakeprovider.Namespace, Name: fakeprovider.TLSSecret}, tls); err != nil {
		return nil, fmt.Errorf("the fake provider is not installed: %w", err)
	}
	keyFile, err := googleKeyFile()
	if err != nil {
		return nil, err
	}

	t := &Tenant{Namespace: name, Client: client.NewNamespacedClient(s.Client, name), stage: s}
	credentials := map[string]string{GoogleKeyFile: string(keyFile)}
	for _, key := range []string{APIKey, OAuthToken, AWSAccessKeyID, AWSSecretAccessKey, FoundryKey, GatewayToken, GitToken} {
		credentials[key] = t.Credential(key)
	}
	err = t.Create(ctx, namespace(name, "restricted"),
		&corev1.Secret{ObjectMeta: t.Meta(CredentialsSecret), StringData: credentials},
		&corev1.ConfigMap{ObjectMeta: t.Meta(CAConfigMap), Data: map[string]string{caKey: string(tls.Data[caKey])}})
	if err != nil {
		return nil, err
	}
	return t, await(ctx, "the default service account", func(ctx context.Context) error {
		return t.Client.Get(ctx, client.ObjectKey{Name: "default"}, &corev1.ServiceAccount{})
	})
}

// Meta names an object of the tenant.
func (t *Tenant) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.Namespace, Name: name}
}

// Credential is the value of a key in CredentialsSecret, other than GoogleKeyFile.
func (t *Tenant) Credential(key string) string { return "made-up-" + key + "-of-" + t.Namespace }

// Create creates objects in order.
func (t *Tenant) Create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := t.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return nil
}

// PrivateRepository creates a repository that needs a token over HTTPS, and gives the profile that token.
func (t *Tenant) PrivateRepository(ctx context.Context, profile *v1alpha1.AgentProfile) (name, url string, err error) {
	name, server := t.Namespace+"/app", "https://"+fakeprovider.ClusterIP
	profile.Spec.Git.Credentials = []v1alpha1.GitCredential{{
		URLPrefix: server + gitserver.PathPrefix + t.Namespace + "/", Username: "ci", Token: CredentialRef(GitToken),
	}}
	err = t.stage.Git.Create(ctx, gitserver.Repository{Name: name, Private: true, Username: "ci", Password: t.Credential(GitToken)})
	return name, gitserver.HTTPURL(server, name), err
}

// ScriptID is the ID of the script of the tenant's Task of this name.
func (t *Tenant) ScriptID(task string) string { return t.Namespace + "/" + task }

// Fail adds rules that apply only to the tenant's scripts, until Recover.
func (t *Tenant) Fail(ctx context.Context, rules ...fakeprovider.Rule) error {
	scoped := make([]fakeprovider.Rule, len(rules))
	for i, rule := range rules {
		rule.Name, rule.ScriptPrefix = t.Namespace, t.ScriptID("")
		scoped[i] = rule
	}
	return t.stage.Fake.AddFaults(ctx, scoped...)
}

// Recover removes the rules that Fail added.
func (t *Tenant) Recover(ctx context.Context) error {
	return t.stage.Fake.RemoveFaults(ctx, t.Namespace)
}

// Requests returns what the tenant's scripts have asked the fake.
func (t *Tenant) Requests(ctx context.Context) (fakeprovider.Log, error) {
	return t.stage.Fake.Requests(ctx, fakeprovider.Filter{ScriptPrefix: t.ScriptID("")})
}

// Delete starts deleting the namespace, and removes the tenant's rules.
func (t *Tenant) Delete(ctx context.Context) error {
	if err := t.stage.Client.Delete(ctx, namespace(t.Namespace, "")); err != nil {
		return err
	}
	return t.Recover(ctx)
}
