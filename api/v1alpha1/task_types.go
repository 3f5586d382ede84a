package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Task is one piece of unattended Claude Code work. It is run until it finishes,
// resuming the same session after each provider failure.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tsk,categories=trysail
// +kubebuilder:selectablefield:JSONPath=`.spec.profile`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Runs",type=integer,JSONPath=`.status.runCount`
// +kubebuilder:printcolumn:name="Cost",type=string,JSONPath=`.status.cost.usd`
// +kubebuilder:printcolumn:name="Next Attempt",type=string,JSONPath=`.status.nextAttemptAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.profile`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.startedAt) || (self.spec.prompt == oldSelf.spec.prompt && has(self.spec.git) == has(oldSelf.spec.git) && (!has(self.spec.git) || self.spec.git == oldSelf.spec.git))",message="prompt and git cannot change once the Task has run; to run different work, give it a new name, or delete the Task and apply it again"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.dependsOn) || !(self.metadata.name in self.spec.dependsOn)",message="a Task cannot depend on itself"
type Task struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec says what to do.
	Spec TaskSpec `json:"spec"`
	// Status says what has happened and what comes next.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TaskStatus `json:"status,omitzero"`
}

// TaskSpec is the work. It grants no access: credentials and pod settings are on the profile.
// +kubebuilder:validation:XValidation:rule="!has(self.git) || !has(self.git.fromTask) || (has(self.dependsOn) && self.git.fromTask in self.dependsOn)",message="git.fromTask must be listed in dependsOn"
type TaskSpec struct {
	// Profile names the AgentProfile to launch with.
	// +kubebuilder:default=default
	// +optional
	Profile ObjectName `json:"profile,omitempty"`
	// Prompt is what Claude Code is asked to do, at most 210 KiB. It cannot change once the Task has run.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=215040
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 215040",message="the prompt is larger than 210 KiB; put long material in the repository and refer to it"
	Prompt string `json:"prompt"`
	// Git is the repository to work on. Without it the run starts in an empty directory.
	// It cannot change once the Task has run.
	// +optional
	Git *Git `json:"git,omitempty"`
	// Setup is a bash script that runs once in the checkout, before Claude Code first starts.
	// +kubebuilder:validation:MaxLength=8192
	// +optional
	Setup string `json:"setup,omitempty"`
	// Model replaces the profile's model for this Task.
	// +optional
	Model ModelName `json:"model,omitempty"`
	// DependsOn names Tasks in this namespace that must succeed first.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	DependsOn []ObjectName `json:"dependsOn,omitempty"`
	// Priority orders Tasks that wait for a route: highest first, then oldest.
	// +kubebuilder:validation:Minimum=-1000000000
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Suspend stops the current run and starts no other. Clearing it resumes the session.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Deadline fails the Task this long after its first run started, waits included.
	// +optional
	Deadline Duration `json:"deadline,omitempty"`
	// MaxTurns fails the Task after this many answers from the model, over all its runs.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	MaxTurns int32 `json:"maxTurns,omitempty"`
	// Budget limits spending over all runs, in place of the profile's budget.perTask.
	// Reaching it stops the run and keeps the work; raising it resumes.
	// +optional
	Budget *TaskBudget `json:"budget,omitempty"`
}

// TaskBudget limits what one Task may spend.
type TaskBudget struct {
	// USD is the limit.
	USD USD `json:"usd"`
}

// GitRef is a branch, tag or commit.
// +kubebuilder:validation:Pattern=`^[^-/\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`
// +kubebuilder:validation:MaxLength=255
type GitRef = string

// Git says where the work starts and where it goes.
// +kubebuilder:validation:XValidation:rule="!(has(self.ref) && has(self.fromTask))",message="set ref or fromTask, not both"
type Git struct {
	// URL of the repository: https://, http://, ssh:// or user@host:path.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule=`self.matches('^((https?|ssh)://[^-\\s]|[A-Za-z0-9_][-A-Za-z0-9_.]*@[A-Za-z0-9][-A-Za-z0-9.]*:[^-\\s])\\S*$')`,message="must be an https://, http://, ssh:// or user@host:path URL"
	// +kubebuilder:validation:XValidation:rule=`!self.matches('^(https?://[^/]*|ssh://[^/:]*:[^/]*)@')`,message="must not hold a credential; put it in the profile's git.credentials"
	URL string `json:"url"`
	// Ref is the branch, tag or commit to start from. The default is the repository's default branch.
	// +optional
	Ref GitRef `json:"ref,omitempty"`
	// FromTask starts from the commit that this dependency pushed.
	// +optional
	FromTask ObjectName `json:"fromTask,omitempty"`
	// Branch receives the work when the Task succeeds. It is never force-pushed.
	// Without it nothing is pushed, and the work stays on the Task's volume.
	// +optional
	Branch GitRef `json:"branch,omitempty"`
	// Depth makes a shallow clone of this many commits.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Depth int32 `json:"depth,omitempty"`
	// Submodules also checks out submodules, recursively.
	// +optional
	Submodules bool `json:"submodules,omitempty"`
}

// Phase is where a Task stands.
// +kubebuilder:validation:Enum=Pending;Running;Waiting;Blocked;Suspended;Succeeded;Failed
type Phase string

// The phases of a Task.
const (
	// PhasePending means that a run is about to start, or that something it needs is missing.
	PhasePending Phase = "Pending"
	// PhaseRunning means that a run is live.
	PhaseRunning Phase = "Running"
	// PhaseWaiting means that the Task holds no pod and will go on by itself.
	PhaseWaiting Phase = "Waiting"
	// PhaseBlocked means that the Task needs a person.
	PhaseBlocked Phase = "Blocked"
	// PhaseSuspended means that spec.suspend is set.
	PhaseSuspended Phase = "Suspended"
	// PhaseSucceeded means that the work is done and, if asked for, pushed.
	PhaseSucceeded Phase = "Succeeded"
	// PhaseFailed means that the Task gave up. It can be retried.
	PhaseFailed Phase = "Failed"
)

// TaskStatus is all that the controllers know about a Task.
type TaskStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is where the Task stands.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Reason is why it stands there, in one word.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says in one line what happened and what comes next.
	// +optional
	Message string `json:"message,omitempty"`
	// StartRefusal names the provider failure that keeps the Task from running.
	// +optional
	StartRefusal string `json:"startRefusal,omitempty"`
	// Conditions: Ready, Reconciling and Stalled from the manager; Active, Retrying and ProviderError from the agent.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// SessionID is the Claude Code session that each run resumes.
	// +optional
	SessionID string `json:"sessionID,omitempty"`
	// Volume holds the checkout and the transcript.
	// +optional
	Volume *Volume `json:"volume,omitempty"`
	// StartedAt is when the first run started. The deadline counts from here, and a retry moves it.
	// +optional
	StartedAt metav1.Time `json:"startedAt,omitzero"`
	// FinishedAt is when the Task succeeded or failed.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`

	// ProviderFailures counts passes through the profile's providers that ended in a provider failure.
	// +optional
	ProviderFailures int32 `json:"providerFailures,omitempty"`
	// OtherFailures counts runs that failed for any other cause: an invalid request, a crash, a stall.
	// +optional
	OtherFailures int32 `json:"otherFailures,omitempty"`
	// PushFailures counts failed attempts to push finished work.
	// +optional
	PushFailures int32 `json:"pushFailures,omitempty"`
	// FalseStarts counts the latest runs in a row that could not start or were interrupted before any answer.
	// It only spaces out new attempts.
	// +optional
	FalseStarts int32 `json:"falseStarts,omitempty"`
	// FailoverFrom is the provider that has just failed, until a run on a later one has ended.
	// +optional
	FailoverFrom string `json:"failoverFrom,omitempty"`
	// NextAttemptAt is the earliest time for the next run.
	// +optional
	NextAttemptAt metav1.Time `json:"nextAttemptAt,omitzero"`
	// UsageResetAt is when the subscription allowance that the Task waits for returns.
	// +optional
	UsageResetAt metav1.Time `json:"usageResetAt,omitzero"`
	// Blockers lists the last 8 times that the Task was parked. At most the last is unresolved.
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Blockers []Blocker `json:"blockers,omitempty"`
	// LastHandledUnblock echoes the trysail.dev/unblock annotation once it is handled.
	// +optional
	LastHandledUnblock string `json:"lastHandledUnblock,omitempty"`
	// LastHandledRetry echoes the trysail.dev/retry annotation once it is handled.
	// +optional
	LastHandledRetry string `json:"lastHandledRetry,omitempty"`

	// RunCount is the number of the latest run.
	// +optional
	RunCount int32 `json:"runCount,omitempty"`
	// Runs lists the last 20 runs, oldest first.
	// +listType=map
	// +listMapKey=number
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Runs []Run `json:"runs,omitempty"`
	// Turns counts the model's answers in ended runs, since the last retry.
	// +optional
	Turns int32 `json:"turns,omitempty"`
	// Cost is the total of all ended runs.
	// +structType=atomic
	// +optional
	Cost Cost `json:"cost,omitzero"`
	// Report is the agent's view of the latest run.
	// +optional
	Report *Report `json:"report,omitempty"`
	// Result is set once Claude Code has finished the work.
	// +optional
	Result *Result `json:"result,omitempty"`
}

// Limits on the history that a Task's status keeps.
const (
	MaxRuns     = 20
	MaxBlockers = 8
)

// Volume is a Task's PersistentVolumeClaim.
// +structType=atomic
type Volume struct {
	// ClaimName names the claim.
	ClaimName string `json:"claimName"`
	// HoldsWork is true once the volume may hold an answer from the model.
	// Until then it is discarded if that lets the Task move to a working device.
	// +optional
	HoldsWork bool `json:"holdsWork,omitempty"`
	// Reach selects the nodes that can mount the volume. It is absent when all can.
	// +optional
	Reach *corev1.NodeSelector `json:"reach,omitempty"`
}

// Blocker records that a Task was parked.
type Blocker struct {
	// ID identifies the blocker to `trysail task unblock`.
	ID string `json:"id"`
	// Note names the error that parked the Task.
	Note string `json:"note"`
	// CreatedAt is when the Task was parked.
	CreatedAt metav1.Time `json:"createdAt"`
	// ResolvedAt is when it was unblocked.
	// +optional
	ResolvedAt metav1.Time `json:"resolvedAt,omitzero"`
	// Resolution says what unblocked it.
	// +optional
	Resolution string `json:"resolution,omitempty"`
}

// Result is what a Task produced.
// +structType=atomic
type Result struct {
	// Answer is the start of Claude Code's final answer, at most 1 KiB.
	// +optional
	Answer string `json:"answer,omitempty"`
	// Branch is where the work was pushed.
	// +optional
	Branch string `json:"branch,omitempty"`
	// Commit is the head that was pushed.
	// +optional
	Commit string `json:"commit,omitempty"`
	// PullRequestURL is the pull request that the run opened, if any.
	// +optional
	PullRequestURL string `json:"pullRequestURL,omitempty"`
}

// Finished reports whether the Task has succeeded or failed.
func (s *TaskStatus) Finished() bool { return s.Phase == PhaseSucceeded || s.Phase == PhaseFailed }

// LastRun is the latest run, or nil.
func (s *TaskStatus) LastRun() *Run {
	if len(s.Runs) == 0 {
		return nil
	}
	return &s.Runs[len(s.Runs)-1]
}

// LiveRun is the run that has no verdict yet, or nil.
func (s *TaskStatus) LiveRun() *Run {
	if run := s.LastRun(); run != nil && run.Verdict == nil {
		return run
	}
	return nil
}

// LiveReport is the agent's report if it is about the live run's pod, or nil.
func (s *TaskStatus) LiveReport() *Report {
	if run := s.LiveRun(); run != nil && s.Report != nil && s.Report.PodUID == run.PodUID {
		return s.Report
	}
	return nil
}

// LiveProgress is what the agent has reported of the live run, if anything.
func (s *TaskStatus) LiveProgress() Progress {
	if report := s.LiveReport(); report != nil {
		return report.Progress
	}
	return Progress{}
}

// ActiveBlocker is the unresolved blocker, or nil.
func (s *TaskStatus) ActiveBlocker() *Blocker {
	if n := len(s.Blockers); n > 0 && s.Blockers[n-1].ResolvedAt.IsZero() {
		return &s.Blockers[n-1]
	}
	return nil
}

// TaskList is a list of Tasks.
// +kubebuilder:object:root=true
type TaskList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Task `json:"items"`
}

func init() { register(&Task{}, &TaskList{}) }
