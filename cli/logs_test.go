package cli_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/podspec"
)

var _ = Describe("task logs", func() {
	It("prints each run that left a log, and a checkout only if it failed", func() {
		node := startKubelet()
		newTask("a", v1alpha1.TaskStatus{Phase: "Running", Runs: []v1alpha1.Run{
			endedRun(1, "Interrupted"), endedRun(2, "NotStarted"), endedRun(3, "Failed"), liveRun(4),
		}})
		node.runPod("run-3", exited(1), notStarted)
		node.log("run-3", "checkout", "repository not found")
		node.runPod("run-4", exited(0), running)
		node.log("run-4", "checkout", "cloned")
		node.log("run-4", "run", "  step 1", "\x1b[2J")

		r := trysail("task", "logs", "a")
		Expect(r.out).To(Equal("repository not found\n  step 1\n\\x1b[2J\n"))
		Expect(r).To(And(exitWith(0, "The pod of run 1 is gone"), exitWith(0, "Run 3 ended: Failed")))
		Expect(r.errOut).NotTo(ContainSubstring("pod of run 2"))
		Expect(output("task", "logs", "a", "--run", "3", "--follow")).To(Equal("repository not found\n"))
		Expect(trysail("task", "logs", "a", "--run", "5")).To(exitWith(1, "lists runs 1 to 4"))
	})

	It("says why there is nothing yet", func() {
		newTask("a", inPhase("Pending", "ProfileNotFound"))
		Expect(trysail("task", "logs", "a")).To(exitWith(1, "a has not run yet: it is Pending (ProfileNotFound)"))
	})
})

var _ = Describe("run --follow", func() {
	var command *process
	var task *v1alpha1.Task
	advance := func(status v1alpha1.TaskStatus) {
		status.RunCount = int32(len(status.Runs))
		setStatus(task, func(task *v1alpha1.Task) { task.Status = status })
	}
	BeforeEach(func() {
		command, task = background("run", "Fix it", "--name", "a", "--follow"), &v1alpha1.Task{ObjectMeta: objectMeta("a")}
		command.awaitOutput(command.errOut, "task.trysail.dev/a created")
	})

	It("prints every line once, across broken streams, runs and waits", func() {
		node := startKubelet()
		node.runPod("run-1", exited(0), running)
		node.log("run-1", "run", "step 1")
		advance(v1alpha1.TaskStatus{Phase: "Running", Runs: []v1alpha1.Run{liveRun(1)}})
		command.awaitOutput(command.out, "step 1")

		node.log("run-1", "run", "step 2")
		advance(backingOff(0))
		command.awaitOutput(command.errOut, `Run 1 ended: ProviderFailure RateLimited \(429\), Recorded\nWaiting \(ProviderBackoff\)`)

		node.runPod("run-2", exited(0), exited(0))
		node.log("run-2", "run", "step 3")
		done := succeeded(costOf(sonnet, "0.42"))
		done.Runs, done.Result = []v1alpha1.Run{endedRun(1, "ProviderFailure"), endedRun(2, "Succeeded")}, &v1alpha1.Result{Branch: "fix"}
		advance(done)

		r := command.wait()
		Expect(r).To(exitWith(0, "$0.42 in 2 runs"))
		Expect(r.out).To(Equal("step 1\nstep 2\nstep 3\n"))
	})

	DescribeTable("exits by the Task's result", func(status v1alpha1.TaskStatus, code int, next string) {
		advance(status)
		Expect(command.wait()).To(exitWith(code, next))
	},
		Entry("Failed", inPhase("Failed", "Crashed"), 3, "trysail task retry a"),
		Entry("Blocked", parked("b"), 4, "trysail task unblock a"),
		Entry("Suspended", inPhase("Suspended", "Suspended"), 4, "trysail task resume a"),
	)

	It("leaves the Task running when it is interrupted", func() {
		command.interrupt()
		Expect(command.wait()).To(exitWith(130, "trysail task logs a --follow"))
		Expect(reload(task).Spec.Suspend).To(BeFalse())
	})

	It("ends when the Task is deleted", func(ctx SpecContext) {
		Expect(env.Client.Delete(ctx, task)).To(Succeed())
		Expect(command.wait()).To(exitWith(1, "a was deleted"))
	})
})

var _ = Describe("task transcript", func() {
	var node *kubelet
	var claim *corev1.PersistentVolumeClaim
	readers := func() []corev1.Pod {
		var pods corev1.PodList
		Expect(env.Client.List(context.Background(), &pods, client.InNamespace(namespace), client.HasLabels{podspec.ReaderLabel})).To(Succeed())
		return pods.Items
	}
	awaitReader := func(command *process) *corev1.Pod {
		GinkgoHelper()
		command.await(func() any { return readers() }, HaveLen(1))
		return &readers()[0]
	}
	pack := func(lines ...string) string {
		var log strings.Builder
		Expect(handoff.PackTranscript(&log, strings.NewReader(strings.Join(lines, "\n")))).To(Succeed())
		return log.String()
	}
	readLog := func(log string, flags ...string) result {
		command := background(append([]string{"task", "transcript", "a"}, flags...)...)
		pod := awaitReader(command)
		Expect(pod.Spec.Containers[0].Image).To(Equal("example.org/trysail:1"))
		Expect(node.bind(pod)).To(Succeed())
		node.log(pod.Name, podspec.ReaderContainer, log)
		setStatus(pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		return command.wait()
	}
	read := func(lines []string, flags ...string) string {
		r := readLog(pack(lines...), flags...)
		Expect(r.code).To(BeZero(), r.errOut)
		return r.out
	}
	BeforeEach(func() {
		node = startKubelet()
		node.runPod("run-1", exited(0), exited(0))
		claim = create(&corev1.PersistentVolumeClaim{ObjectMeta: objectMeta("work"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}})
		newTask("a", v1alpha1.TaskStatus{SessionID: "session", Volume: &v1alpha1.Volume{ClaimName: "work"}, Runs: []v1alpha1.Run{endedRun(1, "Succeeded")}})
	})
	AfterEach(func() { Expect(readers()).To(BeEmpty()) })

	It("shows the conversation without the bookkeeping", func() {
		Expect(read([]string{
			`{"type":"queue-operation","content":"Fix it"}`,
			`{"type":"user","message":{"content":"Fix it"}}`,
			`{"type":"assistant","message":{"content":[{"type":"text","text":"Looking.\nNow."},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}`,
			`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"go.mod"}]}]}}`,
			`not JSON`,
			`{"type":"assistant","isApiErrorMessage":true,"message":{"content":[{"type":"text","text":"API Error: 529"}]}}`,
		})).To(Equal("User\n  Fix it\nClaude\n  Looking.\n  Now.\nBash {\"command\":\"ls\"}\n  go.mod\nError\n  API Error: 529\n"))
	})

	It("is safe on a terminal, and as JSON loses nothing", func() {
		text, err := json.Marshal(hostile)
		Expect(err).NotTo(HaveOccurred())
		lines := []string{`{"type":"user","message":{"content":` + string(text) + `}}`, hostile}
		Expect(read(lines)).To(beSafeOnATerminal())
		Expect(read(lines, "-o", "json")).To(And(beSafeOnATerminal(),
			WithTransform(func(out string) string { return gjson.Get(out, "message.content").Str }, Equal(hostile))))
	})

	It("brings a transcript that is longer than a kubelet's log through one", func() {
		const kubeletLogBytes = 10 << 20
		line := `{"type":"user","message":{"content":"` + strings.Repeat("all work and no play ", 60_000) + `"}}`
		lines := slices.Repeat([]string{line}, kubeletLogBytes/len(line)+1)
		Expect(len(pack(lines...))).To(BeNumerically("<", kubeletLogBytes))
		Expect(read(lines, "-o", "json")).To(Equal(strings.Join(lines, "\n") + "\n"))
	})

	It("prints nothing of a log that has lost a part", func() {
		log := pack(`{"type":"user","message":{"content":"Fix it"}}`, `{"type":"user","message":{"content":"Go on"}}`)
		for _, part := range []string{log[16:], log[:len(log)-9], ""} {
			r := readLog(part)
			Expect(r).To(exitWith(1, "containerLogMaxSize"))
			Expect(r.out).To(BeEmpty())
		}
	})

	It("reports the reader's error", func() {
		command := background("task", "transcript", "a")
		setStatus(awaitReader(command), func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.Message = corev1.PodFailed, "no transcript yet" })
		Expect(command.wait()).To(exitWith(1, "no transcript yet"))
	})

	It("removes the reader when it is interrupted, or runs out of time", func() {
		command := background("task", "transcript", "a")
		awaitReader(command)
		command.interrupt()
		Expect(command.wait().code).To(Equal(130))
		Expect(trysail("task", "transcript", "a", "--timeout=1ms")).To(exitWith(1, "did not finish within 1ms"))
	})

	It("says when the volume has expired", func(ctx SpecContext) {
		claim.Finalizers = nil
		Expect(env.Client.Update(ctx, claim)).To(Succeed())
		Expect(env.Client.Delete(ctx, claim)).To(Succeed())
		Expect(trysail("task", "transcript", "a")).To(exitWith(1, "its volume has expired"))
	})
})
