//go:build e2e

package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

func defaultStorageClass() *storagev1.StorageClass {
	GinkgoHelper()
	classes, class := &storagev1.StorageClassList{}, &storagev1.StorageClass{}
	Expect(env.Client.List(ctx, classes)).To(Succeed())
	Expect(classes.Items).To(ContainElement(HaveField("Annotations", HaveKeyWithValue("storageclass.kubernetes.io/is-default-class", "true")), class))
	return class
}

var _ = Describe("A Task that cannot start says why, spends no attempt and starts once that is fixed", func() {
	var t *tenant
	var profile *v1alpha1.AgentProfile

	BeforeEach(func() {
		t = newTenant("start")
		profile = t.Profile()
	})

	expectHeldUntil := func(reason, mention string, fix func()) {
		GinkgoHelper()
		t.create(t.Task("work", fakeprovider.Script{}))
		Expect(t.await("work", v1alpha1.PhasePending, reason).Status.Message).To(ContainSubstring(mention))
		Expect(t.requests("work")).To(BeEmpty())

		fix()

		task := t.finish("work", 0)
		Expect(runs(task)).To(endIn(v1alpha1.RunSucceeded))
		Expect(task).To(haveSpentNoAttempt())
	}

	It("with no profile", func() {
		expectHeldUntil(v1alpha1.ReasonProfileNotFound, `"default"`, func() { t.createDirect(profile) })
	})

	It("with no Secret", func() {
		provider := t.Provider("anthropic", v1alpha1.RouteAnthropic)
		provider.Spec.Credential.APIKey.Name = "late-key"
		t.create(provider, t.Profile("anthropic"))
		expectHeldUntil(v1alpha1.ReasonSecretNotFound, "late-key", func() {
			t.create(&corev1.Secret{ObjectMeta: t.Meta("late-key"), StringData: map[string]string{stage.APIKey: "made-up"}})
		})
	})

	It("with no image", func() {
		profile.Spec.Image = "localhost/misspelt:dev"
		profile.Spec.PodTemplate = stage.PodTemplate(stage.PodSpec().WithContainers(
			corev1apply.Container().WithName(podspec.RunContainer).WithImagePullPolicy(corev1.PullNever)))
		t.createDirect(profile)
		expectHeldUntil(v1alpha1.ReasonImageUnavailable, "misspelt", func() {
			edit(profile, func() { profile.Spec.Image = cluster.ClaudeCodeImage })
		})
	})

	It("with no storage class", func() {
		profile.Spec.Storage.StorageClassName = &t.Namespace
		t.createDirect(profile)
		expectHeldUntil(v1alpha1.ReasonStorageClassNotFound, t.Namespace, func() {
			class := defaultStorageClass()
			class.ObjectMeta = metav1.ObjectMeta{Name: t.Namespace}
			Expect(env.Client.Create(ctx, class)).To(Succeed())
			DeferCleanup(func() error { return env.Client.Delete(ctx, class) })
		})
	})

	It("with no node that has room", func() {
		profile.Spec.Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1000")
		t.createDirect(profile)
		expectHeldUntil(v1alpha1.ReasonUnschedulable, "Insufficient cpu", func() {
			edit(profile, func() { profile.Spec.Resources = t.Profile().Spec.Resources })
		})
	})
})
