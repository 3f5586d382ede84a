package admission_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/policy/admission"
	"trysail.dev/trysail/internal/policy/placement"
)

// night plays the scheduler, the kubelets, the agents and Claude Code around a world.
type night struct {
	*world
	seed    uint64
	rng     *rand.Rand
	outages []outage
	// tick is the grain of time. A large night takes coarse steps, to stay quick.
	tick      time.Duration
	localDisk bool
	jobs      map[string]*job
	seen      map[string]int
}

// job is what really happens to a Task, whatever its status says.
type job struct {
	arrives   time.Time
	stepsLeft int
	answered  bool
	// alive says that a pod exists, and due is when it next does something.
	alive bool
	due   time.Time
	// passes holds the time at which each pass through the providers failed, since the Task was last unblocked.
	passes []time.Time
}

const (
	retriesLast = 180 * time.Second
	longestWait = 12 * time.Hour
)

func newNight(t *testing.T, seed uint64, tasks, devices int) *night {
	rng := rand.New(rand.NewPCG(seed, uint64(tasks)))
	names := make([]string, devices)
	for i := range names {
		names[i] = fmt.Sprintf("node%03d", i)
	}
	providers := []string{"first", "second", "third"}[:1+seed%3]
	n := &night{
		world: newWorld(t, names, providers...), seed: seed, rng: rng, outages: randomOutages(rng, providers, names),
		tick: time.Second * time.Duration(1+tasks/100), localDisk: rng.IntN(3) == 0, jobs: map[string]*job{}, seen: map[string]int{},
	}
	n.profile().Spec.Policy.ResumeParked = rng.IntN(3) == 0
	if rng.IntN(3) == 0 {
		n.profile().Spec.MaxConcurrentRuns = int32(1 + tasks/3)
	}
	for i := range tasks {
		n.jobs[fmt.Sprintf("task%04d", i)] = &job{arrives: start.Add(between(rng, 0, 25*time.Minute)), stepsLeft: 1 + rng.IntN(4)}
	}
	return n
}

func (n *night) failf(format string, args ...any) {
	n.t.Helper()
	n.t.Fatalf("seed %d, %s into the night: %s", n.seed, n.now.Sub(start), fmt.Sprintf(format, args...))
}

func (n *night) run() {
	arrivals := make([]string, 0, len(n.jobs))
	for name := range n.jobs {
		arrivals = append(arrivals, name)
	}
	slices.SortFunc(arrivals, func(a, b string) int { return cmp.Or(n.jobs[a].arrives.Compare(n.jobs[b].arrives), cmp.Compare(a, b)) })

	for n.now.Before(start.Add(longestWait)) {
		n.alarm = policy.Alarm{}
		for len(arrivals) > 0 && n.alarm.Reached(n.jobs[arrivals[0]].arrives, n.now) {
			n.addTask(arrivals[0])
			arrivals = arrivals[1:]
		}
		for _, task := range n.Tasks {
			n.advance(task)
		}
		n.decideAndCheck()
		if n.alarm.At.IsZero() {
			break
		}
		n.now = n.now.Add(max(n.alarm.At.Sub(n.now), n.tick))
	}
	n.finish()
}

// decideAndCheck writes a plan as the manager does, and now and then loses a write as it might.
func (n *night) decideAndCheck() {
	for again := true; again; {
		plan := admission.Decide(n.World, n.now)
		n.writeRoutes(plan)
		again = plan.Partial
		for _, edited := range plan.Tasks {
			if n.rng.IntN(50) == 0 {
				n.seen["lost write"]++
				again = true
				continue
			}
			task := n.task(edited.Name)
			before := task.Status
			*task = *edited
			n.checkCounts(task, before.ProviderFailures)
			if task.Status.RunCount > before.RunCount {
				n.checkGrant(task)
			}
			n.alarm.Reached(n.now.Add(time.Second), n.now)
		}
		n.checkTests()
		n.alarm.Reached(plan.Alarm.At, n.now)
	}
}

func (n *night) checkGrant(task *v1alpha1.Task) {
	job, run := n.jobs[task.Name], task.Status.LiveRun()
	if job.alive {
		n.failf("%s got run %d while its last pod is alive", task.Name, run.Number)
	}
	job.alive, job.due = true, n.now.Add(between(n.rng, time.Second, 6*time.Second))
	if n.rng.IntN(10) == 0 {
		job.due = n.now.Add(between(n.rng, time.Minute, 4*time.Minute)) // the cluster is full
	}

	fleet := n.route(v1alpha1.AllDevices, run.Provider)
	if fleet.Status.State != v1alpha1.Closed && (fleet.Status.State != v1alpha1.HalfOpen || run.Tests != fleet.Name) {
		n.failf("%s got a run on %s, which is %s", task.Name, fleet.Name, fleet.Status.State)
	}
	if len(fleet.Status.UsageLimits) > 0 {
		n.failf("%s got a run on %s, whose allowance is spent", task.Name, fleet.Name)
	}
	if run.Tests != "" {
		n.seen["test"]++
	}
	if k := len(job.passes); k > 0 && task.Status.ActiveBlocker() == nil {
		if waited, owed := n.now.Sub(job.passes[k-1]), defaultBackoff[k-1]; waited < owed {
			n.failf("%s waited %s after failure %d, not %s", task.Name, waited, k, owed)
		}
	}
}

// checkPlacement holds when a pod gets its node, however long ago its run was granted.
func (n *night) checkPlacement(task *v1alpha1.Task, run *v1alpha1.Run) {
	fleet := n.route(v1alpha1.AllDevices, run.Provider)
	for _, route := range []*v1alpha1.RouteHealth{fleet, n.route(run.Device, run.Provider)} {
		if route != nil && route.Status.State != v1alpha1.Closed && run.Tests == "" {
			n.failf("%s started on %s, which is %s", task.Name, route.Name, route.Status.State)
		}
	}
}

func (n *night) checkTests() {
	tests := map[string]string{}
	for _, task := range n.Tasks {
		if run := task.Status.LiveRun(); run != nil && run.Tests != "" && run.Stop == nil {
			// A test that has closed its route goes on as an ordinary run.
			if route := n.routeNamed(run.Tests); !run.GrantedAt.Before(&route.Status.OpenedAt) && route.Status.State != v1alpha1.Closed {
				if other := tests[run.Tests]; other != "" {
					n.failf("%s has two tests: %s and %s", run.Tests, other, task.Name)
				}
				tests[run.Tests] = task.Name
			}
		}
	}
}

func (n *night) checkCounts(task *v1alpha1.Task, before int32) {
	job := n.jobs[task.Name]
	switch failures := task.Status.ProviderFailures; {
	case failures == before+1:
		job.passes = append(job.passes, n.now)
		n.seen["backoff"]++
	case failures < before:
		job.passes = nil
		n.seen["unparked"]++
	case failures != before:
		n.failf("%s went from %d to %d failures in one step", task.Name, before, failures)
	}
	if task.Status.ActiveBlocker() != nil && task.Status.ProviderFailures != before {
		n.seen["parked"]++
		if len(job.passes) != 6 || n.now.Sub(job.passes[0]) < time.Hour {
			n.failf("%s was parked after %d failures in %s", task.Name, len(job.passes), n.now.Sub(job.passes[0]))
		}
	}
}

func (n *night) finish() {
	for _, task := range n.Tasks {
		if status := &task.Status; status.Phase != v1alpha1.PhaseSucceeded && (status.ActiveBlocker() == nil || n.profile().Spec.Policy.ResumeParked) {
			n.failf("%s is left %s: %s", task.Name, status.Phase, status.Message)
		}
		if done := n.jobs[task.Name].stepsLeft == 0; done != (task.Status.Phase == v1alpha1.PhaseSucceeded) {
			n.failf("%s is %s with %d steps left", task.Name, task.Status.Phase, n.jobs[task.Name].stepsLeft)
		}
	}
	if len(n.Tasks) != len(n.jobs) {
		n.failf("only %d Tasks arrived", len(n.Tasks))
	}
}

// advance does for one Task what its pod and the Task controller would.
func (n *night) advance(task *v1alpha1.Task) {
	job, run := n.jobs[task.Name], task.Status.LiveRun()
	if run == nil {
		return
	}
	policy.StopIfDue(task, n.inputs())
	switch {
	case run.Stop != nil:
		n.seen[run.Stop.Reason]++
		n.endRun(task, &handoff.Outcome{End: handoff.Terminated, Killed: true, Blank: !job.answered})
	case !n.alarm.Reached(job.due, n.now):
	case run.StartedAt.IsZero():
		n.schedule(task, run)
	case n.rng.IntN(60) == 0:
		n.seen["Evicted"]++
		n.endRun(task, nil)
	default:
		n.request(task, run)
	}
	if job.alive {
		n.alarm.Reached(job.due, n.now)
	}
}

func (n *night) schedule(task *v1alpha1.Task, run *v1alpha1.Run) {
	volume := task.Status.Volume
	nodes := slices.DeleteFunc(slices.Clone(n.Nodes), func(node *corev1.Node) bool {
		return !placement.Allows(run.Placement, node.Name) || !placement.Allows(volume.Reach, node.Name)
	})
	if len(nodes) == 0 {
		n.failf("%s got a pod that no node can take", task.Name)
	}
	n.startRun(task, pick(n.rng, nodes).Name)
	n.checkPlacement(task, run)
	if n.localDisk {
		volume.Reach = placement.Only(run.Device)
	}
	n.jobs[task.Name].due = n.now.Add(time.Second)
}

// request is Claude Code asking the model once.
func (n *night) request(task *v1alpha1.Task, run *v1alpha1.Run) {
	job, report, now := n.jobs[task.Name], task.Status.Report, metav1.NewTime(n.now)
	i := slices.IndexFunc(n.outages, func(o outage) bool {
		return o.provider == run.Provider && (o.device == v1alpha1.AllDevices || o.device == run.Device) && !n.now.Before(o.from) && n.now.Before(o.to)
	})
	if i < 0 {
		report.Turns++
		report.FirstAnswerAt, report.LastAnswerAt, report.Retrying = cmp.Or(report.FirstAnswerAt, now), now, nil
		job.answered, job.due = true, n.now.Add(between(n.rng, 5*time.Second, time.Minute))
		if job.stepsLeft--; job.stepsLeft == 0 {
			n.endRun(task, n.outcome(task, handoff.Succeeded, nil))
		}
		return
	}

	f := map[fault]failure.Failure{
		overloaded:  {Class: failure.Overloaded},
		rateLimited: {Class: failure.RateLimited},
		refused:     {Class: failure.AuthenticationFailed},
		planSpent:   {Class: failure.QuotaExhausted, Window: failure.FiveHour, ResetAt: n.outages[i].to},
	}[n.outages[i].kind]
	retried := f.Class == failure.Overloaded || f.Class == failure.RateLimited
	if !retried || (report.Retrying != nil && n.now.Sub(report.Retrying.Since.Time) >= retriesLast) {
		n.endRun(task, n.outcome(task, handoff.ProviderError, &f))
		return
	}
	job.due = n.now.Add(45 * time.Second)
	report.Retrying = cmp.Or(report.Retrying, &v1alpha1.Retrying{Since: now, Failure: ledger.Failure(f, n.now)})
	report.Retrying.NextAt, report.Retrying.Failure.At, report.LastErrorAt = metav1.NewTime(job.due), now, now
}

func (n *night) outcome(task *v1alpha1.Task, end handoff.End, f *failure.Failure) *handoff.Outcome {
	report := task.Status.Report
	return &handoff.Outcome{
		End: end, Failure: f, Blank: !n.jobs[task.Name].answered, Turns: report.Turns, LastAnswerAt: report.LastAnswerAt.Time,
	}
}

func (n *night) endRun(task *v1alpha1.Task, outcome *handoff.Outcome) {
	before := task.Status.ProviderFailures
	n.end(task, outcome)
	n.jobs[task.Name].alive = false
	n.checkCounts(task, before)
}
