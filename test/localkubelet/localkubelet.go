// Package localkubelet runs the pods of Trysail's runs as local processes, for a control plane that has no nodes.
// It stands in for the scheduler, the volume binder and the kubelet, as far as those pods need them.
//
// There are no images and no isolation. A container's mounts are links in a folder that TRYSAIL_ROOT names, and its
// environment is the pod's and nothing of the caller's. A pod that needs more, such as a sidecar, is refused.
package localkubelet

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// resync is how soon a pod is looked at again: for a node that fits, or for its deadline.
const resync = time.Second

// Options describe the nodes.
type Options struct {
	Nodes []string
	// Dir holds the volumes, which every node can reach, and the pods' folders.
	Dir string
	// LogDir gets the output of each pod, as NAMESPACE_NAME.log.
	LogDir string
	// Programs maps a command in an image to the local program that stands for it.
	Programs map[string]string
	// Env stands for the images' environment.
	Env []string
}

// NewPodIP returns a random loopback address, so that every pod can use the same port, even across processes.
// Linux answers on all of them. On macOS such a pod cannot be reached.
func NewPodIP() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// Kubelet serves all the nodes.
type Kubelet struct {
	Options
	api   kubernetes.Interface
	nodes []*corev1.Node

	// placed and workers belong to the informer's handler.
	placed  map[types.UID]string
	workers map[types.UID]*worker
	running sync.WaitGroup
}

// New registers the nodes as Ready.
func New(ctx context.Context, api kubernetes.Interface, options Options) (*Kubelet, error) {
	k := &Kubelet{Options: options, api: api, placed: map[types.UID]string{}, workers: map[types.UID]*worker{}}
	for _, name := range options.Nodes {
		if err := k.register(ctx, name); err != nil {
			return nil, fmt.Errorf("registering node %s: %w", name, err)
		}
	}
	return k, nil
}

func (k *Kubelet) register(ctx context.Context, name string) error {
	node, err := k.api.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: string(corev1.Linux)}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// The API server taints a new node as not ready, and no controller is there to lift that.
	node.Spec.Taints = nil
	if node, err = k.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
		return err
	}
	k.nodes = append(k.nodes, node)
	return nil
}

// Run places and runs pods until ctx ends, and then waits for their processes to stop.
func (k *Kubelet) Run(ctx context.Context) error {
	source := cache.NewListWatchFromClient(k.api.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything())
	informer := cache.NewSharedInformer(source, &corev1.Pod{}, resync)
	seen := func(object any) {
		pod := object.(*corev1.Pod)
		if err := k.sync(ctx, pod); err != nil && ctx.Err() == nil {
			slog.Error("Will try again", "pod", pod.Name, "error", err)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, object any) { seen(object) },
		DeleteFunc: k.forget,
	})
	if err != nil {
		return err
	}
	informer.RunWithContext(ctx)
	k.running.Wait()
	return nil
}

func (k *Kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	w := k.workers[pod.UID]
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		delete(k.placed, pod.UID)
		if pod.DeletionTimestamp != nil {
			return k.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		}
	case pod.Spec.NodeName == "":
		return k.schedule(ctx, pod)
	case w == nil:
		k.workers[pod.UID] = k.start(ctx, pod)
	case pod.DeletionTimestamp != nil:
		w.stop(errDeleted)
	case w.isOverdue(pod.Spec.ActiveDeadlineSeconds):
		w.stop(errDeadline)
	}
	return nil
}

func (k *Kubelet) forget(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	uid := object.(*corev1.Pod).UID
	if w := k.workers[uid]; w != nil {
		w.stop(errDeleted)
	}
	delete(k.workers, uid)
	delete(k.placed, uid)
}
