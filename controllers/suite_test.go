package controllers_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	k8sclock "k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"trysail.dev/trysail/controllers"
	"trysail.dev/trysail/controllers/notify"
	"trysail.dev/trysail/test/testenv"
)

const systemNamespace = "default"

var (
	ctx = context.Background()
	env *testenv.Env
	k8s client.Client
	// clock is the manager's. It creeps on by itself, so that short requeues happen, and tests jump it over the long ones.
	clock = clocktesting.NewFakeClock(time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC))
	// asManager has exactly the rights of the shipped role.
	asManager *rest.Config
	// managerCache belongs to the manager that was started last.
	managerCache client.Reader
)

// realTickers keeps the work queues' tickers off the fake clock, which never drops one and walks each through every tick of a jump.
type realTickers struct{ *clocktesting.FakeClock }

func (realTickers) NewTicker(period time.Duration) k8sclock.Ticker {
	return k8sclock.RealClock{}.NewTicker(period)
}

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	var err error
	env, err = testenv.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	k8s = env.Client

	for _, args := range [][]string{
		{"apply", "-f", filepath.Join("..", "config", "rbac", "role.yaml")},
		{"create", "clusterrolebinding", "manager", "--clusterrole=trysail-manager", "--user=manager"},
		{"create", "role", "leases", "--verb=get,list,watch,create,update", "--resource=leases"},
		{"create", "rolebinding", "leases", "--role=leases", "--user=manager"},
	} {
		Expect(env.Kubectl(args...)).Error().NotTo(HaveOccurred())
	}
	asManager, err = env.ConfigFor("manager")
	Expect(err).NotTo(HaveOccurred())
	addNode("node1")

	creeping, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	go func() {
		for creeping.Err() == nil {
			time.Sleep(10 * time.Millisecond)
			clock.Step(10 * time.Millisecond)
		}
	}()
})

// startManager runs a manager for some namespaces, until the spec ends or stop is called.
func startManager(namespaces ...string) (stop func()) {
	return startManagerWith(notify.Webhook{}, namespaces...)
}

func startManagerWith(webhook notify.Webhook, namespaces ...string) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	options := ctrl.Options{Logger: reconciles.logger(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}}
	mgr, err := controllers.NewManager(asManager, options, controllers.Config{
		Image: "trysail", Namespaces: namespaces, SystemNamespace: systemNamespace, Webhook: webhook, Clock: realTickers{clock},
	})
	Expect(err).NotTo(HaveOccurred())

	managerCache = mgr.GetCache()
	stopped := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(stopped)
		Expect(mgr.Start(running)).To(Succeed())
	}()
	stop = func() { cancel(); <-stopped }
	DeferCleanup(stop)
	return stop
}

func addNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	Expect(k8s.Create(ctx, node)).To(Succeed())
	node.Spec.Taints = nil // the API server adds not-ready, and no controller is here to lift it
	Expect(k8s.Update(ctx, node)).To(Succeed())
	setNodeReady(node, corev1.ConditionTrue)
	return node
}

func setNodeReady(node *corev1.Node, status corev1.ConditionStatus) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	Expect(k8s.Status().Update(ctx, node)).To(Succeed())
}

// jumpTo moves the clock on once the manager is at rest: a requeue that is being worked out
// during the jump would be set from the new time, and come too late.
func jumpTo(t time.Time) {
	GinkgoHelper()
	quiet := 0
	Eventually(func() int {
		quiet++
		if managerIsBusy() {
			quiet = 0
		}
		return quiet
	}).Should(BeNumerically(">", 15))
	if wait := t.Sub(clock.Now()); wait > 0 {
		clock.Step(wait)
	}
}

func managerIsBusy() bool {
	families, err := ctrlmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "controller_runtime_active_workers" && metric.GetGauge().GetValue() > 0 {
				return true
			}
		}
	}
	return false
}
