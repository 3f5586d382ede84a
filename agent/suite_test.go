package agent_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/agent"
	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/agenttest"
	"trysail.dev/trysail/test/testenv"
)

var env *testenv.Env

func TestAgent(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	RunSpecs(t, "Agent")
}

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	env, err = testenv.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	Expect(agenttest.Install(ctx, env)).To(Succeed())
})

// scene is a node and a namespace that one spec has to itself.
type scene struct {
	agenttest.Node
	namespace string
	config    *rest.Config
	options   agent.Options
	clock     *clocktesting.FakeClock
	metrics   *prometheus.Registry
}

// newScene gives an agent that has only its shipped rights. Its clock stands still, so whatever a spec sees was sent at once.
// The clock is ahead, so that no line seems to come from the future.
func newScene() *scene {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}
	Expect(env.Client.Create(context.Background(), namespace)).To(Succeed())
	Expect(env.Client.Create(context.Background(), node)).To(Succeed())
	clock := clocktesting.NewFakeClock(time.Now().Add(time.Hour))
	return &scene{
		Node:      agenttest.Node{Client: env.Client, Name: node.Name, Dir: GinkgoT().TempDir()},
		namespace: namespace.Name,
		config:    agenttest.As(env, node.Name),
		options:   agent.Options{NodeName: node.Name, Namespace: agenttest.Namespace, Clock: clock},
		clock:     clock,
	}
}

// asTimePasses is Eventually with a second on the agent's clock for each try.
func asTimePasses[T any](s *scene, poll func() T) AsyncAssertion {
	return Eventually(func() T {
		s.clock.Step(time.Second)
		return poll()
	}).WithOffset(1)
}

func (s *scene) startAgent() (stop func()) {
	s.metrics = prometheus.NewRegistry()
	a, err := agent.New(s.config, s.options, s.metrics)
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), GinkgoLogr))
	done := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(done)
		Expect(a.Run(ctx)).To(Succeed())
	}()
	stop = func() {
		cancel()
		Eventually(done).Should(BeClosed())
	}
	DeferCleanup(stop)
	Eventually(func() int { return probe(a, "/readyz") }).Should(Equal(200))
	return stop
}

// metric sums the series of a name whose only label, if any, has this value.
func (s *scene) metric(name, label string) func() float64 {
	return func() (sum float64) {
		families, err := s.metrics.Gather()
		Expect(err).NotTo(HaveOccurred())
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if family.GetName() == name && (label == "" || m.GetLabel()[0].GetValue() == label) {
					sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
				}
			}
		}
		return sum
	}
}

func (s *scene) followed() func() float64 { return s.metric("trysail_agent_runs", "") }

func (s *scene) written() func() float64 { return s.metric("trysail_agent_reports_total", "written") }

type run struct{ *agenttest.Run }

func (s *scene) startTask(name string) run {
	GinkgoHelper()
	r, err := s.StartTask(context.Background(), client.ObjectKey{Namespace: s.namespace, Name: name}, "Do the work.")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(r.StopFeed)
	return run{r}
}

// startSecondRun starts a run that the manager has not recorded yet.
func (s *scene) startSecondRun(task *v1alpha1.Task) run {
	GinkgoHelper()
	r, err := s.Start(context.Background(), task, 2)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(r.StopFeed)
	return run{r}
}

func (r run) write(text string) {
	GinkgoHelper()
	Expect(agenttest.Append(r.Transcript, text)).To(Succeed())
}

func (r run) status() v1alpha1.TaskStatus {
	var task v1alpha1.Task
	Expect(env.Client.Get(context.Background(), client.ObjectKeyFromObject(r.Task), &task)).To(Succeed())
	return task.Status
}

func (r run) report() v1alpha1.Report {
	if report := r.status().Report; report != nil {
		return *report
	}
	return v1alpha1.Report{}
}

// condition gives a condition as "STATUS REASON".
func (r run) condition(name string) func() string {
	return func() string {
		if condition := meta.FindStatusCondition(r.status().Conditions, name); condition != nil {
			return string(condition.Status) + " " + condition.Reason
		}
		return ""
	}
}

func (r run) awaitFollowed() {
	GinkgoHelper()
	Eventually(r.report).Should(HaveField("PodUID", r.Pod.UID))
}

func (r run) awaitOverloaded() {
	GinkgoHelper()
	Eventually(r.condition("ProviderError")).Should(Equal("True Overloaded"))
}

func overloaded() string { return agenttest.Error(529, "API Error: 529 Overloaded") }

func haveSpent(turns int32, usd v1alpha1.USD) OmegaMatcher {
	return And(HaveField("Turns", turns), HaveField("Cost.USD", usd))
}
