package admission

import (
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/policy"
)

// RecentWindow is how long after their end runs feed the breakers. Each is counted once, however often it is seen.
const RecentWindow = 15 * time.Minute

// longestRetryGap is longer than Claude Code ever goes between two retry notices. A report that is older is from an agent that has died.
const longestRetryGap = 7 * time.Minute

// taskRun is a run with its Task.
type taskRun struct {
	task *v1alpha1.Task
	*v1alpha1.Run
}

// activity is what the live and recently ended runs on a route show.
type activity struct {
	live                  int32
	lastAnswer, lastError time.Time
	// failures holds the runs that ended in a provider failure.
	failures []taskRun
	// retrying has an entry for each live run that does nothing but retry.
	retrying []*v1alpha1.Retrying
	// limited holds the runs that met a subscription limit.
	limited []*v1alpha1.Run
	// allowance is the latest verdict that tells of the subscription's usage.
	allowance *v1alpha1.Verdict
}

// readRuns sorts the Tasks into live and idle, and files each run's activity under its routes.
func (c *cycle) readRuns() {
	oldest := c.now.Add(-RecentWindow)
	for _, task := range c.world.Tasks {
		switch run := task.Status.LiveRun(); {
		case run != nil:
			c.live = append(c.live, task)
			c.countLive(run)
		case !task.Status.Finished() && task.DeletionTimestamp == nil:
			c.idle = append(c.idle, task)
		}
		for i := len(task.Status.Runs) - 1; i >= 0; i-- {
			run := &task.Status.Runs[i]
			if run.Verdict != nil && run.Verdict.At.Time.Before(oldest) {
				break
			}
			if fleet := c.fleetOf(run); fleet != nil && run.Device != "" {
				c.observe(fleet, taskRun{task, run})
				if device := c.deviceOf(run); device != nil {
					c.observe(device, taskRun{task, run})
				}
			}
		}
	}
}

func routeSpec(run *v1alpha1.Run, device string) v1alpha1.RouteHealthSpec {
	return v1alpha1.RouteHealthSpec{Profile: run.Profile, Device: device, Route: run.Route, Provider: run.Provider}
}

func (c *cycle) fleetOf(run *v1alpha1.Run) *routeState {
	return c.routes[routeSpec(run, v1alpha1.AllDevices)]
}

func (c *cycle) deviceOf(run *v1alpha1.Run) *routeState {
	return c.deviceRoute(routeSpec(run, run.Device))
}

// countLive charges a live run to everything that limits it.
func (c *cycle) countLive(run *v1alpha1.Run) {
	prof := c.profiles[run.Profile]
	if prof == nil || !run.Step.CallsModel() {
		return
	}
	prof.live++
	if g := prof.groupOf(run); g != nil {
		g.live++
		if run.Device == "" {
			g.unplaced++
		}
	}
	if pr := c.providers[run.Provider]; pr != nil {
		pr.live++
	}
	fleet := c.fleetOf(run)
	if fleet == nil {
		return
	}
	fleet.live++
	fleet.inUse = true
	if run.Device == "" {
		fleet.addUnplaced(run)
	} else if device := c.deviceOf(run); device != nil {
		device.live++
	}
}

func (c *cycle) observe(r *routeState, run taskRun) {
	a, now := &r.activity, c.now
	if run.ProviderError != nil && run.ProviderError.IsUsageLimit() {
		a.limited = append(a.limited, run.Run)
	}
	if verdict := run.Verdict; verdict != nil {
		a.lastAnswer = moment.Latest(a.lastAnswer, verdict.LastAnswerAt.Time)
		if verdict.Result == v1alpha1.RunProviderFailure {
			a.failures = append(a.failures, run)
			a.lastError = moment.Latest(a.lastError, verdict.At.Time)
		}
		if verdict.Allowance != nil && (a.allowance == nil || a.allowance.At.Before(&verdict.At)) {
			a.allowance = verdict
		}
		return
	}
	if report := run.task.Status.LiveReport(); report != nil {
		a.lastAnswer = moment.Latest(a.lastAnswer, moment.Earliest(report.LastAnswerAt.Time, now)) // a node's clock may be ahead
		a.lastError = moment.Latest(a.lastError, moment.Earliest(report.LastErrorAt.Time, now))
		if retrying := c.retryingOutage(run.task); retrying != nil {
			a.retrying = append(a.retrying, retrying)
		}
	}
}

// retryingOutage is set if the Task's live run is known to be retrying a provider failure. A subscription limit is no outage.
func (c *cycle) retryingOutage(task *v1alpha1.Task) *v1alpha1.Retrying {
	report := task.Status.LiveReport()
	if report == nil || report.Retrying == nil || task.Status.Reason == v1alpha1.ReasonNodeUnreachable {
		return nil
	}
	f := policy.SanitizeFailure(task.Status.LiveRun(), report.Retrying.Failure)
	if f.IsUsageLimit() || !failure.Class(f.Class).IsProviderFailure() || c.reached(f.At.Add(longestRetryGap)) {
		return nil
	}
	return report.Retrying
}
