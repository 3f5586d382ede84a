package controllers

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func TestAManagerStopsWhileItsControllersAreBeingAdded(t *testing.T) {
	g := NewWithT(t)
	idle := manager.RunnableFunc(func(context.Context) error { return nil })
	for range 300 { // The deadlock needs the stop to fall inside an Add.
		options := manager.Options{GracefulShutdownTimeout: new(5 * time.Second)}
		options.Metrics.BindAddress = "0"
		mgr, err := manager.New(&rest.Config{}, options) // It watches nothing, so it needs no API server.
		g.Expect(err).NotTo(HaveOccurred())

		ctx, stop := context.WithCancel(t.Context())
		g.Expect(mgr.Add(onceElected(mgr, func(_ context.Context, mgr manager.Manager) (err error) {
			stop()
			for added := 0; added < 1000 && err == nil; added++ {
				err = mgr.Add(idle)
			}
			return err
		}))).To(Succeed())
		g.Expect(mgr.Start(ctx)).To(Succeed())
	}
}
