//go:build e2e

package upgrade_test

import (
	"embed"
	"strings"
	"sync"
	"text/template"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/test/stage"
)

//go:embed testdata
var testdata embed.FS

var templates = template.Must(template.New("").Option("missingkey=error").ParseFS(testdata, "testdata/*.tmpl"))

func render(name string, values map[string]any) string {
	GinkgoHelper()
	var text strings.Builder
	Expect(templates.ExecuteTemplate(&text, name+".yaml.tmpl", values)).To(Succeed())
	return text.String()
}

// tenant is the namespace that is taken through an upgrade.
type tenant struct {
	*stage.Tenant

	mu sync.Mutex
	// taskOfPod has every run pod that has existed.
	taskOfPod map[types.UID]string
}

func newTenant() *tenant {
	GinkgoHelper()
	t := &tenant{Tenant: must(env.NewTenant(ctx, "upgrade")), taskOfPod: map[types.UID]string{}}
	pods := must(env.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(t.Namespace), client.HasLabels{taskLabel}))
	DeferCleanup(pods.Stop)
	go func() {
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				t.mu.Lock()
				t.taskOfPod[pod.UID] = pod.Labels[taskLabel]
				t.mu.Unlock()
			}
		}
	}()
	return t
}

// podCounts says how many pods each Task has ever had.
func (t *tenant) podCounts() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := map[string]int{}
	for _, task := range t.taskOfPod {
		counts[task]++
	}
	return counts
}

func (t *tenant) kubectl(args ...string) string {
	GinkgoHelper()
	return must(env.Kubectl(append(args, "-n", t.Namespace)...))
}

func (t *tenant) apply(manifests ...string) {
	GinkgoHelper()
	must(env.KubectlWithInput(strings.Join(manifests, "\n---\n"), "apply", "-n", t.Namespace, "-f", "-"))
}

// get reads an object of one of Trysail's kinds.
func (t *tenant) get(kind, name string) gjson.Result {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "trysail.dev", Version: "v1alpha1", Kind: kind})
	Expect(t.Client.Get(ctx, client.ObjectKey{Name: name}, object)).To(Succeed())
	return gjson.ParseBytes(must(object.MarshalJSON()))
}

// await waits for a field, given as a gjson path, to have a value.
func (t *tenant) await(kind, name, path, value string) {
	GinkgoHelper()
	Eventually(func() string { return t.get(kind, name).Get(path).String() }).Should(Equal(value), "%s of %s %s", path, kind, name)
}

// dump prints what it takes to understand a failure.
func (t *tenant) dump() {
	for _, args := range [][]string{
		{"get", "tasks,routehealths,agentprofiles,virtualkeys,pods", "-o", "wide", "-n", t.Namespace},
		{"get", "tasks", "-o", `jsonpath={range .items[*]}{.metadata.name}: {.status}{"\n"}{end}`, "-n", t.Namespace},
		{"events", "--types", "Warning", "--all-namespaces"},
		{"logs", "-l", partOfTrysail, "--prefix", "--tail", "10", "-n", stage.SystemNamespace},
	} {
		output, err := env.Kubectl(args...)
		GinkgoWriter.Printf("\n$ kubectl %s\n%s", strings.Join(args, " "), output)
		if err != nil {
			GinkgoWriter.Println(err)
		}
	}
}
