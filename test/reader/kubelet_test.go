package reader_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	nodeName = "node1"
	tick     = 20 * time.Millisecond
)

// kubelet schedules, starts and removes pods, and forwards their ports to one handler.
type kubelet struct {
	handler atomic.Pointer[http.Handler]
	// podStatus is what becomes of a pod.
	podStatus atomic.Pointer[corev1.PodStatus]
	pod       *httptest.Server
}

func startKubelet(ctx context.Context) *kubelet {
	k := &kubelet{}
	k.pod = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*k.handler.Load()).ServeHTTP(w, r) }))
	server := httptest.NewTLSServer(http.HandlerFunc(k.forward))
	DeferCleanup(k.pod.Close)
	DeferCleanup(server.Close)
	create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)}},
	}})
	go func() {
		for ; ctx.Err() == nil; time.Sleep(tick) {
			clock.Step(tick)
			k.sync(ctx)
		}
	}()
	return k
}

func (k *kubelet) serve(handler http.Handler) {
	k.handler.Store(&handler)
	k.podStatus.Store(&corev1.PodStatus{Phase: corev1.PodRunning})
}

// sync ignores errors, since the next one tries again. Like a scheduler, it leaves a pod that needs another node.
func (k *kubelet) sync(ctx context.Context) {
	var pods corev1.PodList
	_ = env.Client.List(ctx, &pods)
	for _, pod := range pods.Items {
		switch {
		case pod.DeletionTimestamp != nil:
			_ = env.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		case pod.Spec.Affinity != nil:
		case pod.Spec.NodeName == "":
			_ = env.Client.SubResource("binding").Create(ctx, &pod, &corev1.Binding{Target: corev1.ObjectReference{Name: nodeName}})
		case pod.Status.Phase == corev1.PodPending && pod.Status.ContainerStatuses == nil:
			pod.Status = *k.podStatus.Load().DeepCopy()
			_ = env.Client.Status().Update(ctx, &pod)
			clock.Step(time.Second / 2) // to the controller's next look
		}
	}
}

func (k *kubelet) forward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replySent <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
			return nil
		}
		port, err := net.Dial("tcp", k.pod.Listener.Addr().String())
		if err != nil {
			return err
		}
		pipe := func(to io.WriteCloser, from io.Reader) {
			<-replySent
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}
		go pipe(port, stream)
		go pipe(stream, port)
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
	}
}
