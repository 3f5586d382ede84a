// Package testenv starts a real kube-apiserver and etcd with Trysail's CRDs installed.
package testenv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/testenv/tools"
)

// patience allows for a machine that is busy compiling other test packages.
const patience = 3 * time.Minute

// Env is a running control plane. It has no controllers, scheduler or kubelet.
type Env struct {
	// Config has administrator rights.
	Config *rest.Config
	// Scheme holds the built-in kinds and Trysail's.
	Scheme *runtime.Scheme
	// Client is uncached.
	Client client.WithWatch
	// Kubeconfig is the path of an administrator's kubeconfig file, which lasts until Stop.
	Kubeconfig string

	plane *envtest.Environment
	dir   string
}

// Start starts a control plane. The caller must Stop it.
func Start() (*Env, error) {
	root, err := tools.RepoRoot()
	if err != nil {
		return nil, err
	}
	return startWith(filepath.Join(root, "config", "crd", "bases"))
}

// StartEmpty starts one that has never heard of Trysail.
func StartEmpty() (*Env, error) { return startWith() }

func startWith(crdDirs ...string) (*Env, error) {
	plane, err := newControlPlane(crdDirs)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "trysail-testenv-")
	if err != nil {
		return nil, err
	}
	env := &Env{plane: plane, dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := env.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the test control plane: %w", err), env.Stop())
	}
	return env, nil
}

func newControlPlane(crdDirs []string) (*envtest.Environment, error) {
	apiserver, apiserverErr := tools.Path("kube-apiserver")
	etcd, etcdErr := tools.Path("etcd")
	kubectl, kubectlErr := tools.Path("kubectl")
	if err := cmp.Or(apiserverErr, etcdErr, kubectlErr); err != nil {
		return nil, err
	}
	plane := &envtest.Environment{
		CRDDirectoryPaths:     crdDirs,
		ErrorIfCRDPathMissing: true,
		// Never the user's own cluster, whatever USE_EXISTING_CLUSTER says.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		ControlPlane: envtest.ControlPlane{
			APIServer:   &envtest.APIServer{Path: apiserver},
			Etcd:        &envtest.Etcd{Path: etcd},
			KubectlPath: kubectl,
		},
	}
	// Without this the API server exits on a machine that has no default route.
	plane.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1")
	return plane, nil
}

func (e *Env) start() (err error) {
	if e.Scheme, err = NewScheme(); err != nil {
		return err
	}
	if e.Config, err = e.plane.Start(); err != nil {
		return err
	}
	if e.Client, err = client.NewWithWatch(e.Config, client.Options{Scheme: e.Scheme}); err != nil {
		return err
	}
	return e.WriteKubeconfig(e.Kubeconfig)
}

// NewScheme returns a scheme with the built-in kinds and Trysail's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}

// Stop ends the control plane and deletes its files.
func (e *Env) Stop() error {
	return errors.Join(e.plane.Stop(), os.RemoveAll(e.dir))
}

// WriteKubeconfig writes an administrator's kubeconfig to path.
func (e *Env) WriteKubeconfig(path string) error {
	return os.WriteFile(path, e.plane.KubeConfig, 0o600)
}

// WriteKubeconfigAs writes a kubeconfig that acts as another user.
func (e *Env) WriteKubeconfigAs(path string, as rest.ImpersonationConfig) error {
	config, err := clientcmd.Load(e.plane.KubeConfig)
	if err != nil {
		return err
	}
	for _, user := range config.AuthInfos {
		user.Impersonate, user.ImpersonateUserExtra = as.UserName, as.Extra
	}
	return clientcmd.WriteToFile(*config, path)
}

// ConfigFor returns a config for a user who has only the rights that RBAC grants it.
func (e *Env) ConfigFor(name string, groups ...string) (*rest.Config, error) {
	user, err := e.plane.AddUser(envtest.User{Name: name, Groups: groups}, e.Config)
	if err != nil {
		return nil, err
	}
	return user.Config(), nil
}

// Kubectl runs kubectl and returns its standard output. An error includes its standard error.
func (e *Env) Kubectl(args ...string) (string, error) {
	return e.KubectlWithInput("", args...)
}

// KubectlWithInput is Kubectl with the given standard input.
func (e *Env) KubectlWithInput(stdin string, args ...string) (string, error) {
	flags := []string{"--kubeconfig", e.Kubeconfig, "--cache-dir", filepath.Join(e.dir, "cache")}
	return tools.Run(stdin, e.plane.ControlPlane.KubectlPath, append(flags, args...)...)
}
