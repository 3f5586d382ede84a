//go:build e2e

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
	"trysail.dev/trysail/test/stage"
)

// tenant is a spec's namespace. Its methods fail the spec where stage's return an error.
type tenant struct {
	*stage.Tenant
	// taskHistory gives every version of every Task so far, for states that pass too soon to poll for.
	taskHistory  func() []*v1alpha1.Task
	routeHistory func() []*v1alpha1.RouteHealth
}

func newTenant(prefix string) *tenant {
	GinkgoHelper()
	t := &tenant{Tenant: must(env.NewTenant(ctx, prefix))}
	t.taskHistory = record[*v1alpha1.Task](t.Namespace, &v1alpha1.TaskList{})
	t.routeHistory = record[*v1alpha1.RouteHealth](t.Namespace, &v1alpha1.RouteHealthList{})
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			t.dump()
		}
		Expect(t.Delete(ctx)).To(Succeed())
	})
	return t
}

// record watches a kind until the spec ends.
func record[T client.Object](namespace string, list client.ObjectList) func() []T {
	GinkgoHelper()
	watcher := must(env.Client.Watch(ctx, list, client.InNamespace(namespace)))
	DeferCleanup(watcher.Stop)
	var mu sync.Mutex
	var versions []T
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(T); ok {
				mu.Lock()
				versions = append(versions, object)
				mu.Unlock()
			}
		}
	}()
	return func() []T {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(versions)
	}
}

func (t *tenant) create(objects ...client.Object) {
	GinkgoHelper()
	Expect(t.Create(ctx, objects...)).To(Succeed())
}

// createDirect creates the profile with one Provider, on the direct route.
func (t *tenant) createDirect(profile *v1alpha1.AgentProfile) {
	GinkgoHelper()
	profile.Spec.Providers = []string{fakeprovider.DirectUpstream}
	t.create(t.Provider(fakeprovider.DirectUpstream, v1alpha1.RouteAnthropic), profile)
}

// edit patches an object with what change does to it.
func edit(object client.Object, change func()) {
	GinkgoHelper()
	before := object.DeepCopyObject().(client.Object)
	change()
	Expect(env.Client.Patch(ctx, object, client.MergeFrom(before))).To(Succeed())
}

func (t *tenant) fail(rules ...fakeprovider.Rule) {
	GinkgoHelper()
	Expect(t.Fail(ctx, rules...)).To(Succeed())
}

func (t *tenant) endOutage() {
	GinkgoHelper()
	Expect(t.Recover(ctx)).To(Succeed())
}

// gated is a script whose steps each wait for openGate, so that a spec need not race a run.
// The gate is a repository that does not exist yet.
func (t *tenant) gated(steps int) fakeprovider.Script {
	url := gitserver.HTTPURL(fakeprovider.ClusterURL, t.Namespace+"/gate") + "/info/refs?service=git-upload-pack"
	return fakeprovider.Script{Steps: steps, Command: fmt.Sprintf("until curl -sfo /dev/null '%s'; do sleep 1; done", url)}
}

func (t *tenant) openGate() {
	GinkgoHelper()
	Expect(env.Git.Create(ctx, gitserver.Repository{Name: t.Namespace + "/gate"})).To(Succeed())
}

func (t *tenant) task(name string) *v1alpha1.Task {
	GinkgoHelper()
	task := &v1alpha1.Task{}
	Expect(t.Client.Get(ctx, client.ObjectKey{Name: name}, task)).To(Succeed())
	return task
}

func (t *tenant) tasks() []v1alpha1.Task {
	GinkgoHelper()
	list := &v1alpha1.TaskList{}
	Expect(t.Client.List(ctx, list)).To(Succeed())
	return list.Items
}

// await waits for a Task to stand in a phase for a reason. It gives up at once if the Task finishes otherwise.
func (t *tenant) await(name string, phase v1alpha1.Phase, reason string) *v1alpha1.Task {
	GinkgoHelper()
	var task *v1alpha1.Task
	Eventually(func() error {
		task = t.task(name)
		status := &task.Status
		if status.ObservedGeneration != task.Generation {
			return fmt.Errorf("the manager has not seen generation %d of Task %s", task.Generation, name)
		}
		if status.Phase == phase && status.Reason == reason {
			return nil
		}
		mismatch := fmt.Sprintf("Task %s is %s (%s), not %s (%s): %s", name, status.Phase, status.Reason, phase, reason, status.Message)
		if status.Finished() {
			return StopTrying(mismatch)
		}
		return fmt.Errorf("%s", mismatch)
	}).Should(Succeed())
	return task
}

func (t *tenant) awaitSuccess(name string) *v1alpha1.Task {
	GinkgoHelper()
	return t.await(name, v1alpha1.PhaseSucceeded, v1alpha1.ReasonSucceeded)
}

// finish waits for a Task to succeed, and checks at the fake that each step and the final answer came once, in order.
func (t *tenant) finish(name string, steps int) *v1alpha1.Task {
	GinkgoHelper()
	task := t.awaitSuccess(name)
	Expect(t.steps(name)).To(Equal(upTo(steps+1)), "the steps that %s was given", name)
	return task
}

// statuses lists each status that a Task has had.
func (t *tenant) statuses(name string) []v1alpha1.TaskStatus {
	var statuses []v1alpha1.TaskStatus
	for _, task := range t.taskHistory() {
		if task.Name == name {
			statuses = append(statuses, task.Status)
		}
	}
	return statuses
}

func (t *tenant) requests(task string) fakeprovider.Log {
	GinkgoHelper()
	return must(env.Fake.Requests(ctx, fakeprovider.Filter{Script: t.ScriptID(task)}))
}

func (t *tenant) steps(task string) []int {
	GinkgoHelper()
	return t.requests(task).Steps()[t.ScriptID(task)]
}

func (t *tenant) awaitFirstStep(task string) {
	GinkgoHelper()
	Eventually(t.steps).WithArguments(task).ShouldNot(BeEmpty())
}

func (t *tenant) routes() []v1alpha1.RouteHealth {
	GinkgoHelper()
	list := &v1alpha1.RouteHealthList{}
	Expect(t.Client.List(ctx, list)).To(Succeed())
	return list.Items
}

// fleet is the fleet-wide RouteHealth of a tenant with one route. It is empty until that exists.
func (t *tenant) fleet() v1alpha1.RouteHealth {
	GinkgoHelper()
	for _, route := range t.routes() {
		if route.Spec.Device == v1alpha1.AllDevices {
			return route
		}
	}
	return v1alpha1.RouteHealth{}
}

// expectBreakersUntouched checks that no breaker has ever counted a failure.
func (t *tenant) expectBreakersUntouched() {
	GinkgoHelper()
	Expect(t.routeHistory()).To(HaveEach(HaveField("Status.Failures", BeZero())))
}

func (t *tenant) providerErrorEvents(task string) []eventsv1.Event {
	GinkgoHelper()
	list := &eventsv1.EventList{}
	Expect(t.Client.List(ctx, list)).To(Succeed())
	return slices.DeleteFunc(list.Items, func(event eventsv1.Event) bool {
		return event.Regarding.Name != task || event.Reason != v1alpha1.ReasonProviderError
	})
}

func (t *tenant) pod(run v1alpha1.Run) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{}
	Expect(t.Client.Get(ctx, client.ObjectKey{Name: run.Pod}, pod)).To(Succeed())
	return pod
}

func (t *tenant) log(run v1alpha1.Run) string {
	GinkgoHelper()
	return must(env.PodLogs(ctx, t.Namespace, run.Pod, podspec.RunContainer))
}

// dump prints what it takes to understand a failure.
func (t *tenant) dump() {
	show := func(args ...string) {
		output, err := env.Kubectl(args...)
		GinkgoWriter.Printf("\n$ kubectl %s\n%s", strings.Join(args, " "), output)
		if err != nil {
			GinkgoWriter.Println(err)
		}
	}
	show("get", "tasks,routehealths,pods", "-o", "wide", "-n", t.Namespace)
	show("get", "tasks,modelgateways", "-o", `jsonpath={range .items[*]}{.metadata.name}: {.status}{"\n"}{end}`, "-n", t.Namespace)
	show("events", "--types", "Warning", "-n", t.Namespace)
	show("logs", "-l", v1alpha1.TaskUIDLabel, "--all-containers", "--ignore-errors", "--prefix", "--tail", "20", "-n", t.Namespace)
	show("logs", "deployment/"+stage.Manager, "--tail", "10", "-n", stage.SystemNamespace)

	GinkgoWriter.Println("\nRequests at the fake provider:")
	requests, _ := t.Requests(ctx) // with the fake gone, the rest is still worth reading
	for _, r := range requests {
		GinkgoWriter.Printf("%s %s step %d at %s, %s: %d %s\n", r.Time.Format("15:04:05.000"), r.Script, r.Step, r.Upstream, r.Model, r.Status, r.Fault)
	}
}
