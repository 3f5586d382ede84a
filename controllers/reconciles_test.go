package controllers_test

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
)

// reconciles follows every manager's controllers by what controller-runtime logs of them.
var reconciles reconcileLog

type reconcileLog struct {
	mu      sync.Mutex
	entries []reconcileEntry
}

type reconcileEntry struct{ Controller, Namespace, Name, ReconcileID, Msg string }

func (l *reconcileLog) logger() logr.Logger {
	return funcr.NewJSON(func(line string) {
		var entry reconcileEntry
		if json.Unmarshal([]byte(line), &entry) != nil || !strings.HasPrefix(entry.Msg, "Reconcil") || entry.Msg == "Reconciler error" {
			GinkgoWriter.Println(line)
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entries = append(l.entries, entry)
	}, funcr.Options{Verbosity: 5})
}

func (l *reconcileLog) since(start int) []reconcileEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries[start:])
}

// hasWhole reports whether entries hold both the start and the successful end of one reconcile.
func hasWhole(entries []reconcileEntry, controller string, key client.ObjectKey) bool {
	started := map[string]bool{}
	for _, entry := range entries {
		if entry.Controller != controller || entry.Namespace != key.Namespace || entry.Name != key.Name {
			continue
		}
		if started[entry.ReconcileID] {
			return true
		}
		started[entry.ReconcileID] = entry.Msg == "Reconciling"
	}
	return false
}

// reconciled returns a Task or a claim as it is once its controllers have seen all that has happened, and have finished with it.
// What they have not done by then, they have decided against.
func reconciled[P client.Object](object P) P {
	GinkgoHelper()
	awaitCache(object.GetNamespace())
	start, key := len(reconciles.since(0)), client.ObjectKeyFromObject(object)
	annotate(object, "example.org/poke", string(uuid.NewUUID()))
	expected := map[string]client.ObjectKey{"volume": key}
	if _, isTask := client.Object(object).(*v1alpha1.Task); isTask {
		expected = map[string]client.ObjectKey{"task": key, "admission": {Namespace: key.Namespace}}
	}
	for controller, key := range expected {
		Eventually(func() bool { return hasWhole(reconciles.since(start), controller, key) }).Should(BeTrue(), "a reconcile by %s", controller)
	}
	Expect(k8s.Get(ctx, key, object)).To(Succeed())
	return object
}

// awaitCache waits until the manager's cache shows what the API server does.
func awaitCache(namespace string) {
	GinkgoHelper()
	versions := func(g Gomega, reader client.Reader, list client.ObjectList) map[string]string {
		byName := map[string]string{}
		g.Expect(reader.List(ctx, list, client.InNamespace(namespace))).To(Succeed())
		g.Expect(meta.EachListItem(list, func(item runtime.Object) error {
			byName[item.(client.Object).GetName()] = item.(client.Object).GetResourceVersion()
			return nil
		})).To(Succeed())
		return byName
	}
	Eventually(func(g Gomega) {
		for _, list := range []client.ObjectList{
			&v1alpha1.TaskList{}, &v1alpha1.AgentProfileList{}, &v1alpha1.RouteHealthList{}, &corev1.PodList{}, &corev1.PersistentVolumeClaimList{},
		} {
			g.Expect(versions(g, managerCache, list.DeepCopyObject().(client.ObjectList))).To(Equal(versions(g, k8s, list)))
		}
	}).Should(Succeed())
}
