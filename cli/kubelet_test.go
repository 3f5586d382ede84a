package cli_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/onsi/ginkgo/v2"
)

// kubelet serves container logs to the real API server, which envtest has no node for.
// It ends every stream after the lines it has, as a kubelet does when a connection breaks.
type kubelet struct {
	node string
	mu   sync.Mutex
	logs map[string][]string
}

func startKubelet() *kubelet {
	k := &kubelet{node: "node-of-" + namespace, logs: map[string][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	server := httptest.NewTLSServer(mux)
	DeferCleanup(server.Close)
	create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.node}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)}},
	}})
	return k
}

func (k *kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, line := range k.logs[r.PathValue("pod")+"/"+r.PathValue("container")] {
		if r.FormValue("timestamps") == "true" {
			line = time.Unix(1, int64(i)).UTC().Format(time.RFC3339Nano) + " " + line
		}
		_, _ = fmt.Fprintln(w, line)
	}
}

func (k *kubelet) log(pod, container string, lines ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logs[pod+"/"+container] = append(k.logs[pod+"/"+container], lines...)
}

// runPod makes a run's pod, with its checkout and its run in these states.
func (k *kubelet) runPod(name string, checkout, run corev1.ContainerState) {
	pod := create(&corev1.Pod{ObjectMeta: objectMeta(name), Spec: corev1.PodSpec{
		NodeName:       k.node,
		RestartPolicy:  corev1.RestartPolicyNever,
		InitContainers: []corev1.Container{{Name: "install", Image: "example.org/trysail:1"}, {Name: "checkout", Image: "example.org/claude-code"}},
		Containers:     []corev1.Container{{Name: "run", Image: "example.org/claude-code"}},
	}})
	setStatus(pod, func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "checkout", State: checkout}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "run", State: run}}
	})
}

var (
	running    = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	notStarted = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
)

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: fromNow(0)}}
}
