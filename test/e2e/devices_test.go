//go:build e2e

package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

// setDeviceEnv gives a node env until the spec ends.
func setDeviceEnv(node string, vars ...corev1.EnvVar) {
	GinkgoHelper()
	device := &v1alpha1.Device{ObjectMeta: metav1.ObjectMeta{Name: node}}
	edit(device, func() { device.Spec.Env = vars })
	DeferCleanup(edit, device, func() { device.Spec.Env = nil })
	awaitDevice(device)
}

// awaitDevice waits until the manager has seen the Device's spec.
func awaitDevice(device *v1alpha1.Device) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(device), device)).To(Succeed())
		g.Expect(device.Status.ObservedGeneration).To(Equal(device.Generation))
	}).Should(Succeed())
}

// profileOn is a profile without Providers whose runs stay on one node.
func (t *tenant) profileOn(node string) *v1alpha1.AgentProfile {
	profile := t.Profile()
	profile.Spec.PodTemplate = stage.PodTemplate(stage.PodSpec().WithNodeSelector(map[string]string{corev1.LabelHostname: node}))
	return profile
}

var _ = Describe("A Device's env", Serial, func() {
	var node1, node2 string

	BeforeEach(func() {
		workers := must(env.Workers(ctx))
		if len(workers) < 2 && *kubeContext != "" {
			Skip("needs two workers")
		}
		node1, node2 = workers[0], workers[1]
	})

	It("chooses the route, unless the profile's env overrides it", func() {
		setDeviceEnv(node1, bedrockByEnv.env...)
		setDeviceEnv(node2, gatewayByEnv.env...)
		cases := []struct {
			node       string
			profileEnv []corev1.EnvVar
			on         envRoute
			outage     outage
			*tenant
		}{
			{node: node1, on: bedrockByEnv, outage: tokensSpent},
			{node: node2, on: gatewayByEnv, outage: rateLimited},
			{node: node2, on: directByEnv, outage: overloaded,
				profileEnv: []corev1.EnvVar{{Name: "ANTHROPIC_BASE_URL", Value: "https://" + fakeprovider.DirectHost}}},
		}
		for i := range cases {
			c := &cases[i]
			c.tenant = newTenant("device-env")
			profile := c.profileOn(c.node)
			profile.Spec.Env = c.profileEnv
			c.fail(failOnce(c.outage.fault))
			c.create(profile, c.Task("work", twoStepsScript))
		}

		for _, c := range cases {
			task := c.expectResumeAfter("work", c.on, c.outage)
			Expect(runs(task)).To(HaveEach(HaveField("Device", c.node)))
		}
	})

	DescribeTable("with a bad credential opens only that device's breaker, and the work finishes on the other", testClusterOnly,
		func(storageClass string) {
			const revoked, tasks = "made-up-revoked-key", 4
			setDeviceEnv(node1, corev1.EnvVar{Name: "ANTHROPIC_API_KEY", Value: revoked})
			setDeviceEnv(node2, directByEnv.env...)
			t := newTenant("bad-device")
			profile := t.Profile()
			profile.Spec.Storage.StorageClassName = &storageClass
			profile.Spec.Policy.Breaker.OpenFor = []v1alpha1.Duration{never}
			t.fail(fakeprovider.Rule{Credential: revoked, Fault: fakeprovider.Unauthorized})
			t.create(profile)
			for _, i := range upTo(tasks) {
				t.create(t.Task(fmt.Sprint("work-", i), fakeprovider.Script{}))
			}

			for _, i := range upTo(tasks) {
				task := t.finish(fmt.Sprint("work-", i), 0)
				Expect(task.Status.LastRun().Device).To(Equal(node2))
			}
			Expect(t.routes()).To(ContainElement(And(
				HaveField("Spec.Device", node1),
				HaveField("Status.State", v1alpha1.Open),
				HaveField("Status.LastError.Class", "AuthenticationFailed"))))
			Expect(t.routeHistory()).NotTo(ContainElement(And(
				HaveField("Spec.Device", Not(Equal(node1))), HaveField("Status.State", v1alpha1.Open))))
		},
		Entry("on shared storage", cluster.SharedStorage),
		Entry("on node-local storage", cluster.LocalStorage),
	)

	It("reaches a whole pool by label, and no other node", func() {
		pool := &v1alpha1.Pool{Label: "example.org/pool", Value: "gateway"}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node2}}
		edit(node, func() { metav1.SetMetaDataLabel(&node.ObjectMeta, pool.Label, pool.Value) })
		DeferCleanup(edit, node, func() { delete(node.Labels, pool.Label) })
		device := &v1alpha1.Device{ObjectMeta: metav1.ObjectMeta{Name: "gateway-pool"}, Spec: v1alpha1.DeviceSpec{Pool: pool, Env: gatewayByEnv.env}}
		Expect(env.Client.Create(ctx, device)).To(Succeed())
		DeferCleanup(func() error { return env.Client.Delete(ctx, device) })
		awaitDevice(device)

		inside, outside := newTenant("in-pool"), newTenant("no-pool")
		inside.create(inside.profileOn(node2), inside.Task("work", fakeprovider.Script{}))
		profile := outside.profileOn(node1)
		profile.Spec.Env = directByEnv.env
		outside.create(profile, outside.Task("work", fakeprovider.Script{}))

		Expect(inside.finish("work", 0).Status.LastRun().Route).To(Equal(v1alpha1.RouteGateway))
		Expect(inside.requests("work")).To(HaveEach(HaveField("Upstream", gatewayByEnv.upstream)))
		Expect(outside.finish("work", 0).Status.LastRun().Route).To(Equal(v1alpha1.RouteAnthropic))
		Expect(outside.requests("work")).To(HaveEach(HaveField("Upstream", directByEnv.upstream)))
	})
})
