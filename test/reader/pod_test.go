package reader_test

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
)

func pods() []corev1.Pod {
	var list corev1.PodList
	Expect(env.Client.List(ctx, &list, client.InNamespace(task.Namespace))).To(Succeed())
	return list.Items
}

var _ = Describe("A reader pod", func() {
	const said = "User\n  Fix it\n"
	BeforeEach(func() { writeTranscript(`{"type":"user","message":{"content":"Fix it"}}`) })

	It("serves one command after another, and goes once none asks for it", func() {
		Expect(output("transcript", "a")).To(Equal(said))
		first, expiry := pods()[0].UID, status().Reader.ExpiresAt.Time
		clock.Step(v1alpha1.ReaderLifetime / 2)
		Expect(output("transcript", "a", "--image", "ignored")).To(HaveSuffix(said))
		Expect(pods()).To(ConsistOf(HaveField("UID", first)))
		Expect(status().Reader.ExpiresAt.Time).To(BeTemporally(">", expiry))

		clock.Step(v1alpha1.ReaderLifetime)
		Eventually(status).Should(HaveField("Reader", BeNil()))
		Eventually(pods).Should(BeEmpty())
	})

	It("moves to the node of a run that starts", func() {
		output("transcript", "a")
		setStatus(func(status *v1alpha1.TaskStatus) {
			status.Runs = []v1alpha1.Run{{Number: 1, Pod: "run", Device: "node2", GrantedAt: metav1.Now()}}
		})
		Eventually(pods).Should(ConsistOf(HaveField("Spec.Affinity", WithTransform((*corev1.Affinity).String, ContainSubstring("node2")))))
	})

	It("lets go of a volume that expires", func() {
		output("transcript", "a")
		Expect(env.Client.Delete(ctx, claim)).To(Succeed())
		Eventually(status).Should(HaveField("Reader.State", v1alpha1.ReaderFailed))
		Eventually(pods).Should(BeEmpty())
		Expect(trysail("diff", "a")).To(failWith("its volume has expired"))
	})

	It("says why it failed, and is tried again at the next request", func() {
		node.podStatus.Store(&corev1.PodStatus{Phase: corev1.PodFailed, Message: "The node was low on memory."})
		Expect(trysail("transcript", "a")).To(failWith("low on memory"))
		node.serve(volume.Handler())
		Expect(output("transcript", "a")).To(Equal(said))
	})

	It("says what it waits for", func() {
		node.podStatus.Store(&corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "reader", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: "Back-off pulling image"}}},
		}})
		Expect(trysail("transcript", "a", "--timeout=1ms")).To(failWith("no answer within 1ms"))
		Eventually(status).Should(HaveField("Reader", And(Not(BeNil()), HaveField("Message", "Back-off pulling image"))))
	})

	It("is not made for a user who could not reach it", func() {
		Expect(trysail("transcript", "a", "--as=viewer")).To(failWith("the right to create pods/portforward"))
		Expect(status().LastHandledRead).To(BeEmpty())
	})

	It("is asked again when a transfer breaks off", func() {
		var requests atomic.Int32
		node.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				_, _ = w.Write(make([]byte, 1<<20))
				panic(http.ErrAbortHandler)
			}
			volume.Handler().ServeHTTP(w, r)
		}))
		Expect(output("transcript", "a", "-o", "json")).To(Equal(`{"type":"user","message":{"content":"Fix it"}}` + "\n"))
	})
})
