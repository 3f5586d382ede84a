package agent_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/agent"
	"trysail.dev/trysail/test/agenttest"
)

var _ = Describe("Liveness", func() {
	var s *scene
	BeforeEach(func() { s = newScene() })
	lease := func() (*coordinationv1.Lease, error) {
		lease := &coordinationv1.Lease{}
		return lease, env.Client.Get(context.Background(), client.ObjectKey{Namespace: agenttest.Namespace, Name: s.Name}, lease)
	}

	It("keeps a Lease that its Node owns", func(ctx context.Context) {
		var node corev1.Node
		Expect(env.Client.Get(ctx, client.ObjectKey{Name: s.Name}, &node)).To(Succeed())
		s.startAgent()
		Eventually(lease).ShouldNot(BeNil())
		first, err := lease()
		Expect(err).NotTo(HaveOccurred())
		Expect(first.Labels).To(HaveKeyWithValue("app.kubernetes.io/name", "trysail-agent"))
		Expect(first.OwnerReferences).To(ConsistOf(And(HaveField("Kind", "Node"), HaveField("UID", node.UID))))
		Expect(first.Spec.LeaseDurationSeconds).To(HaveValue(BeEquivalentTo(40)))
		Expect(first.Spec.RenewTime.Time).To(BeTemporally("~", s.clock.Now(), time.Millisecond))
	})

	It("is healthy but not ready before it has seen its pods", func() {
		a, err := agent.New(s.config, s.options, prometheus.NewRegistry())
		Expect(err).NotTo(HaveOccurred())
		Expect(probe(a, "/healthz")).To(Equal(http.StatusOK))
		Expect(probe(a, "/readyz")).To(Equal(http.StatusServiceUnavailable))
	})
})

func probe(a *agent.Agent, path string) int {
	response := httptest.NewRecorder()
	a.Probes().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, http.NoBody))
	return response.Code
}
