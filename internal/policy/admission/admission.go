// Package admission makes the decisions that span a namespace's Tasks. One call to Decide counts
// run results into the breakers, stops the runs that should not go on, and grants new ones.
// Doing these in one step is what keeps a run from starting on a route that has just failed.
package admission

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

// batchSize bounds the grants, and the other changes to Tasks, in one Plan,
// so that news of a failure never waits behind thousands of writes.
const batchSize = 128

// World is what a decision is made from. Decide changes none of it.
type World struct {
	Namespace string
	Tasks     []*v1alpha1.Task
	Profiles  []*v1alpha1.AgentProfile
	Providers []*v1alpha1.Provider
	Routes    []*v1alpha1.RouteHealth
	// Nodes and Devices are ordered by name.
	Nodes   []*corev1.Node
	Devices []*v1alpha1.Device
}

// Plan is what to write. Routes go first: a test is on record before its run is.
type Plan struct {
	// Routes have a new status. Those without a UID do not exist yet.
	Routes []*v1alpha1.RouteHealth
	// Stale routes are to be deleted.
	Stale []*v1alpha1.RouteHealth
	// Tasks have a new status.
	Tasks []*v1alpha1.Task
	// Alarm is when to decide again if nothing changes.
	Alarm policy.Alarm
	// Partial says that the batch is full, and there is more to decide.
	Partial bool
}

// pass is the working state of one call to Decide.
type pass struct {
	world World
	now   time.Time
	plan  Plan

	profiles  map[string]*profile
	providers map[string]*provider
	lanes     map[v1alpha1.RouteHealthSpec]*lane
	stored    map[v1alpha1.RouteHealthSpec]*v1alpha1.RouteHealth
	// usageLimits holds the spent allowances of all profiles, by subscription.
	usageLimits map[string][]v1alpha1.UsageLimit

	live, idle []*v1alpha1.Task
	byName     map[string]*v1alpha1.Task
	edited     map[*v1alpha1.Task]*v1alpha1.Task
	grants     int
}

// Decide gives the next step for one namespace.
func Decide(world World, now time.Time) Plan {
	p := &pass{world: world, now: now, edited: map[*v1alpha1.Task]*v1alpha1.Task{}}
	p.readProfiles()
	p.readRuns()
	p.updateBreakers()
	p.updateUsageLimits()
	p.stopRuns()
	p.admit()
	p.collectRoutes()
	return p.plan
}

func (p *pass) reached(t time.Time) bool { return p.plan.Alarm.Reached(t, p.now) }

func (p *pass) lookup(name string) *v1alpha1.Task {
	if p.byName == nil {
		p.byName = make(map[string]*v1alpha1.Task, len(p.world.Tasks))
		for _, task := range p.world.Tasks {
			p.byName[task.Name] = task
		}
	}
	return p.byName[name]
}

func (p *pass) inputs(of *profile) policy.Inputs {
	return policy.Inputs{Profile: of.AgentProfile, Lookup: p.lookup, Now: p.now, Alarm: &p.plan.Alarm}
}

// edit gives the copy of a Task that the plan will write.
func (p *pass) edit(task *v1alpha1.Task) *v1alpha1.Task {
	if p.edited[task] == nil {
		p.edited[task] = task.DeepCopy()
		p.plan.Tasks = append(p.plan.Tasks, p.edited[task])
	}
	return p.edited[task]
}

// roomToEdit reports whether the batch takes one more change that is not a grant.
func (p *pass) roomToEdit() bool {
	if len(p.plan.Tasks)-p.grants >= batchSize {
		p.plan.Partial = true
		return false
	}
	return true
}

func (p *pass) collectRoutes() {
	for lane := range p.allLanes() {
		if stored := p.stored[lane.Spec]; stored == nil || !equality.Semantic.DeepEqual(stored.Status, lane.Status) {
			p.plan.Routes = append(p.plan.Routes, lane.RouteHealth)
		}
	}
}
