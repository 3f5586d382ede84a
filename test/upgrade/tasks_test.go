//go:build e2e

package upgrade_test

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
	"trysail.dev/trysail/test/stage"
)

const (
	taskLabel = "trysail.dev/task"
	branch    = "work"
	// Each Task takes this many steps and then answers. One that is interrupted has taken the first.
	steps = 2
)

// policies has each profile's policy. No wait ends by itself, so the test never races a timer.
var policies = map[string]string{
	"waits":    `{backoff: [1h], retryDelay: 1h, breaker: {deviceFailures: 32, fleetFailures: 32}}`,
	"gives-up": `{parkAfter: 1, failAfter: 1, breaker: {deviceFailures: 32, fleetFailures: 32}}`,
	"trips":    `{backoff: [1s], breaker: {deviceFailures: 1, fleetFailures: 1, fleetDevices: 1, openFor: [1h]}}`,
	// Its runs end first, so that the release has summed them by the time of the upgrade.
	summedProfile: `{failAfter: 1}`,
}

const summedProfile = "summed"

// scenario is a Task that the release brings to a state, and that stays there until it is let go.
type scenario struct {
	name, profile, dependsOn string
	// fault meets the Task's second step.
	fault fakeprovider.Rule
	// gated makes the first step's command wait for openGate.
	gated bool
	// prepare runs before the Task is created, and interrupt after. Either may be nil.
	prepare, interrupt func(task)
	phase, reason      string
	// letGo lets the Task finish, once its fault is gone. It is nil for one that has finished.
	letGo func(task)
}

var (
	serverError    = fakeprovider.Rule{Fault: fakeprovider.InternalError}
	invalidRequest = fakeprovider.Rule{Fault: fakeprovider.Custom, Status: http.StatusBadRequest,
		Body: `{"type":"error","error":{"type":"invalid_request_error","message":"messages: roles must alternate"}}`}
)

var finished = []scenario{
	{name: "succeeded", profile: summedProfile, phase: "Succeeded", reason: "Succeeded"},
	{name: "failed", profile: summedProfile, fault: invalidRequest, phase: "Failed", reason: "InvalidRequest"},
}

// deleted is gone by the time of the upgrade, so that only its profile remembers what it spent.
var deleted = scenario{name: "deleted", profile: summedProfile, phase: "Succeeded", reason: "Succeeded"}

var unfinished = []scenario{
	{
		name: "running", profile: "waits", gated: true, phase: "Running", reason: "Running",
		interrupt: func(t task) {
			t.awaitGate()
			t.await("Task", t.name, "status.report.turns", "1")
		},
		letGo: task.openGate,
	},
	{name: "waiting", profile: "waits", fault: serverError, phase: "Waiting", reason: "ProviderBackoff", letGo: task.skipWait},
	{
		name: "behind-breaker", profile: "trips", fault: serverError, phase: "Waiting", reason: "AIProviderUnavailable",
		letGo: func(t task) { t.kubectl("annotate", "routehealths", "--all", "trysail.dev/test=now") },
	},
	{
		name: "parked", profile: "gives-up", fault: serverError, phase: "Blocked", reason: "Parked",
		letGo: func(t task) { t.kubectl("annotate", "task", t.name, "trysail.dev/unblock=now") },
	},
	{
		name: "suspended", profile: "waits", gated: true, phase: "Suspended", reason: "Suspended",
		interrupt: func(t task) {
			t.awaitGate()
			t.patch(`{"spec": {"suspend": true}}`)
		},
		letGo: func(t task) { t.patch(`{"spec": {"suspend": false}}`) },
	},
	{
		name: "pushing", profile: "waits", phase: "Running", reason: "Pushing",
		prepare:   func(t task) { Expect(env.Git.HoldPushes(ctx, t.repository(), true)).To(Succeed()) },
		interrupt: task.awaitPush,
		letGo:     func(t task) { Expect(env.Git.HoldPushes(ctx, t.repository(), false)).To(Succeed()) },
	},
	{
		name: "push-failed", profile: "waits", phase: "Waiting", reason: "PushFailed",
		prepare: func(t task) { Expect(env.Git.FailPushes(ctx, t.repository(), true)).To(Succeed()) },
		letGo: func(t task) {
			Expect(env.Git.FailPushes(ctx, t.repository(), false)).To(Succeed())
			t.skipWait()
		},
	},
	// Its run makes the new manager add to a total that the release wrote.
	{name: "not-started", profile: summedProfile, dependsOn: "pushing", phase: "Pending", reason: "DependencyPending", letGo: func(task) {}},
}

// task is a scenario in one tenant.
type task struct {
	*tenant
	scenario
}

func (t task) repository() string { return t.Namespace + "/" + t.name }

// gate is a repository that does not exist until openGate.
func (t task) gate() string { return t.repository() + "-gate" }

func (t task) script() fakeprovider.Script {
	script := fakeprovider.Script{Steps: steps}
	if t.gated {
		url := gitserver.HTTPURL(fakeprovider.ClusterURL, t.gate()) + "/info/refs?service=git-upload-pack"
		script.Command = fmt.Sprintf(`echo "step $STEP" >> %s; until [ $STEP != 1 ] || curl -sfo /dev/null '%s'; do sleep 1; done`, fakeprovider.StepsFile, url)
	}
	return script
}

// setUp makes the Task's repository and fault, and returns its manifest.
func (t task) setUp() string {
	GinkgoHelper()
	Expect(env.Git.Create(ctx, gitserver.Repository{Name: t.repository(), Private: true, Username: "ci", Password: t.Credential(stage.GitToken)})).To(Succeed())
	if rule := t.fault; rule.Fault != fakeprovider.Healthy {
		rule.Script, rule.FromStep = t.ScriptID(t.name), 2
		Expect(t.Fail(ctx, rule)).To(Succeed())
	}
	if t.prepare != nil {
		t.prepare(t)
	}
	return render("task", map[string]any{
		"Name": t.name, "Profile": t.profile, "DependsOn": t.dependsOn, "Prompt": t.Prompt(t.name, t.script()),
		"URL": gitserver.HTTPURL("https://"+fakeprovider.ClusterIP, t.repository()), "Branch": branch,
	})
}

func (t task) status() gjson.Result {
	GinkgoHelper()
	return t.get("Task", t.name).Get("status")
}

// awaitState gives up at once if the Task finishes otherwise.
func (t task) awaitState(phase, reason string) {
	GinkgoHelper()
	Eventually(func() error {
		status := t.status()
		is := status.Get("phase").Str
		if is == phase && status.Get("reason").Str == reason {
			return nil
		}
		mismatch := fmt.Errorf("the Task %s is not %s (%s): %s", t.name, phase, reason, status.Get("[phase,reason,message]"))
		if is == "Succeeded" || is == "Failed" {
			return StopTrying("it has finished").Wrap(mismatch)
		}
		return mismatch
	}).Should(Succeed())
}

func (t task) requests() fakeprovider.Log {
	GinkgoHelper()
	return must(env.Fake.Requests(ctx, fakeprovider.Filter{Script: t.ScriptID(t.name)}))
}

func (t task) patch(patch string, flags ...string) {
	GinkgoHelper()
	t.kubectl(append([]string{"patch", "task", t.name, "--type", "merge", "--patch", patch}, flags...)...)
}

// skipWait stands in for the hour that would have to pass.
func (t task) skipWait() {
	GinkgoHelper()
	t.patch(fmt.Sprintf(`{"status": {"nextAttemptAt": %q}}`, time.Now().UTC().Format(time.RFC3339)), "--subresource", "status")
}

// awaitGate waits until the first step has done its work and stands at the gate.
func (t task) awaitGate() {
	GinkgoHelper()
	Eventually(env.Git.Accesses).WithArguments(ctx, t.gate()).ShouldNot(BeEmpty())
}

func (t task) openGate() {
	GinkgoHelper()
	Expect(env.Git.Create(ctx, gitserver.Repository{Name: t.gate()})).To(Succeed())
}

func (t task) awaitPush() {
	GinkgoHelper()
	Eventually(env.Git.Accesses).WithArguments(ctx, t.repository()).Should(ContainElement(And(HaveField("Push", true), HaveField("Status", http.StatusOK))))
}

// expectDoneOnce checks at the provider and the git server that each step was taken once, in one session, and pushed.
func (t task) expectDoneOnce() {
	GinkgoHelper()
	status, requests := t.status(), t.requests()
	Expect(requests.Steps()).To(HaveKeyWithValue(t.ScriptID(t.name), []int{1, 2, 3}))
	Expect(requests).To(HaveEach(HaveField("Session", status.Get("sessionID").Str)), t.name)
	Expect(env.Git.File(ctx, t.repository(), branch, fakeprovider.StepsFile)).To(Equal(t.script().StepsFileContent()), t.name)
	Expect(env.Git.Log(ctx, t.repository(), branch)).To(HaveExactElements(
		HaveField("Hash", status.Get("result.commit").Str), HaveField("Subject", "Add a README")), t.name)
	Expect(status.Get("result.answer").Str).To(Equal(fakeprovider.DefaultAnswer), t.name)
}
