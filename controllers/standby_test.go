package controllers_test

import (
	"context"
	"net/http"
	"path"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"trysail.dev/trysail/controllers"
)

// readLog notes the last segment of each path that a client reads.
type readLog struct {
	mu    sync.Mutex
	names []string
}

func (l *readLog) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.names)
}

type loggedTransport struct {
	http.RoundTripper
	log *readLog
}

func (t loggedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	t.log.mu.Lock()
	t.log.names = append(t.log.names, path.Base(r.URL.Path))
	t.log.mu.Unlock()
	return t.RoundTripper.RoundTrip(r)
}

var _ = Describe("A standby manager", func() {
	It("reads Tasks, pods and claims only once it leads, so that it never decides on what it saw before", func() {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "election"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
		}
		Expect(k8s.Create(ctx, lease)).To(Succeed())

		reads, config := &readLog{}, rest.CopyConfig(env.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return loggedTransport{next, reads} })
		options := ctrl.Options{LeaderElection: true, LeaderElectionNamespace: lease.Namespace, LeaderElectionID: lease.Name}
		options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
		mgr, err := controllers.NewManager(config, options, controllers.Config{
			Image: "trysail", Namespaces: []string{"standby"}, SystemNamespace: systemNamespace, Clock: realTickers{clock},
		})
		Expect(err).NotTo(HaveOccurred())
		running, stop := context.WithCancel(ctx)
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(running) }()
		DeferCleanup(func() error { stop(); return <-stopped })

		cached := []string{"tasks", "pods", "persistentvolumeclaims"}
		Eventually(reads.all).Should(ContainElement(lease.Name))
		Expect(reads.all()).NotTo(ContainElement(BeElementOf(cached)))

		Expect(k8s.Delete(ctx, lease)).To(Succeed())
		Eventually(reads.all).Should(ContainElements(cached))
	})
})
