package admission

import (
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/policy"
)

// horizon is how long an ended run is news. Every pass in that time sees it, and counts it once.
const horizon = 15 * time.Minute

// longestRetryGap is longer than Claude Code ever goes between two retry notices. A report that is older is from an agent that has died.
const longestRetryGap = 7 * time.Minute

// taskRun is a run with its Task.
type taskRun struct {
	task *v1alpha1.Task
	*v1alpha1.Run
}

// evidence is what the live and lately ended runs on a lane show.
type evidence struct {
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

// readRuns sorts the Tasks into live and idle, and files each run's evidence under its lanes.
func (p *pass) readRuns() {
	oldest := p.now.Add(-horizon)
	for _, task := range p.world.Tasks {
		switch run := task.Status.LiveRun(); {
		case run != nil:
			p.live = append(p.live, task)
			p.countLive(run)
		case !task.Status.Finished() && task.DeletionTimestamp == nil:
			p.idle = append(p.idle, task)
		}
		for i := len(task.Status.Runs) - 1; i >= 0; i-- {
			run := &task.Status.Runs[i]
			if run.Verdict != nil && run.Verdict.At.Time.Before(oldest) {
				break
			}
			if fleet := p.fleetOf(run); fleet != nil && run.Device != "" {
				p.observe(fleet, taskRun{task, run})
				if device := p.deviceOf(run); device != nil {
					p.observe(device, taskRun{task, run})
				}
			}
		}
	}
}

func laneSpec(run *v1alpha1.Run, device string) v1alpha1.RouteHealthSpec {
	return v1alpha1.RouteHealthSpec{Profile: run.Profile, Device: device, Route: run.Route, Provider: run.Provider}
}

func (p *pass) fleetOf(run *v1alpha1.Run) *lane { return p.lanes[laneSpec(run, v1alpha1.AllDevices)] }

func (p *pass) deviceOf(run *v1alpha1.Run) *lane { return p.lane(laneSpec(run, run.Device)) }

// countLive charges a live run to everything that limits it.
func (p *pass) countLive(run *v1alpha1.Run) {
	prof := p.profiles[run.Profile]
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
	if pr := p.providers[run.Provider]; pr != nil {
		pr.live++
	}
	fleet := p.fleetOf(run)
	if fleet == nil {
		return
	}
	fleet.live++
	fleet.inUse = true
	if run.Device == "" {
		fleet.addUnplaced(run)
	} else if device := p.deviceOf(run); device != nil {
		device.live++
	}
}

func (p *pass) observe(l *lane, run taskRun) {
	e, now := &l.evidence, p.now
	if run.ProviderError != nil && run.ProviderError.IsUsageLimit() {
		e.limited = append(e.limited, run.Run)
	}
	if verdict := run.Verdict; verdict != nil {
		e.lastAnswer = moment.Latest(e.lastAnswer, verdict.LastAnswerAt.Time)
		if verdict.Result == v1alpha1.RunProviderFailure {
			e.failures = append(e.failures, run)
			e.lastError = moment.Latest(e.lastError, verdict.At.Time)
		}
		if verdict.Allowance != nil && (e.allowance == nil || e.allowance.At.Before(&verdict.At)) {
			e.allowance = verdict
		}
		return
	}
	if report := run.task.Status.LiveReport(); report != nil {
		e.lastAnswer = moment.Latest(e.lastAnswer, moment.Earliest(report.LastAnswerAt.Time, now)) // a node's clock may be ahead
		e.lastError = moment.Latest(e.lastError, moment.Earliest(report.LastErrorAt.Time, now))
		if retrying := p.retryingOutage(run.task); retrying != nil {
			e.retrying = append(e.retrying, retrying)
		}
	}
}

// retryingOutage is set if the Task's live run is known to be retrying a provider failure. A subscription limit is no outage.
func (p *pass) retryingOutage(task *v1alpha1.Task) *v1alpha1.Retrying {
	report := task.Status.LiveReport()
	if report == nil || report.Retrying == nil || task.Status.Reason == v1alpha1.ReasonNodeUnreachable {
		return nil
	}
	f := policy.SanitizeFailure(task.Status.LiveRun(), report.Retrying.Failure)
	if f.IsUsageLimit() || !failure.Class(f.Class).IsProviderFailure() || p.reached(f.At.Add(longestRetryGap)) {
		return nil
	}
	return report.Retrying
}
