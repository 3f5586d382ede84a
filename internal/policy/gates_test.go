package policy_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

func TestGates(t *testing.T) {
	task := func(name string, phase v1alpha1.Phase, dependsOn ...string) *v1alpha1.Task {
		return &v1alpha1.Task{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TaskSpec{DependsOn: dependsOn}, Status: v1alpha1.TaskStatus{Phase: phase}}
	}
	others := []*v1alpha1.Task{
		task("done", v1alpha1.PhaseSucceeded), task("failed", v1alpha1.PhaseFailed), task("busy", v1alpha1.PhaseRunning),
		task("b", v1alpha1.PhasePending, "c"), task("c", v1alpha1.PhasePending, "a", "b"),
	}
	type spec = v1alpha1.TaskSpec
	type status = v1alpha1.TaskStatus
	began := metav1.NewTime(now.Add(-time.Hour))
	cases := map[string]struct {
		spec            spec
		status          status
		reason, message string
	}{
		"nothing":            {spec: spec{DependsOn: []string{"done"}, Deadline: "1s"}},
		"suspended":          {spec: spec{Suspend: true}, reason: "Suspended"},
		"dependency pending": {spec: spec{DependsOn: []string{"done", "busy"}}, reason: "DependencyPending", message: "Waiting for busy "},
		"dependency failed":  {spec: spec{DependsOn: []string{"busy", "failed"}}, reason: "DependencyFailed", message: "task retry failed"},
		"dependency missing": {spec: spec{DependsOn: []string{"gone"}}, reason: "DependencyNotFound", message: `"gone"`},
		"dependency pruned":  {spec: spec{DependsOn: []string{"gone"}}, status: status{StartedAt: began}},
		"cycle":              {spec: spec{DependsOn: []string{"b"}}, reason: "DependencyCycle", message: "a -> b -> c -> a."},
		"deadline":           {spec: spec{Deadline: "1h"}, status: status{StartedAt: began}, reason: "DeadlineExceeded"},
		"turns":              {spec: spec{MaxTurns: 3}, status: status{Turns: 3}, reason: "MaxTurnsReached"},
		"budget":             {spec: spec{Budget: &v1alpha1.TaskBudget{USD: "2"}}, status: status{Cost: v1alpha1.Cost{USD: "2"}}, reason: "BudgetReached"},
		"no limit gates a push": {
			spec:   spec{Git: &v1alpha1.Git{Branch: "work"}, Deadline: "1h", MaxTurns: 3, Budget: &v1alpha1.TaskBudget{USD: "2"}},
			status: status{StartedAt: began, Turns: 3, Cost: v1alpha1.Cost{USD: "2"}, Result: &v1alpha1.Result{CheckedCommit: "abc"}},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			subject := &v1alpha1.Task{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: c.spec, Status: c.status}
			gate := policy.FirstGate(subject, at(now, others...))
			if c.reason == "" {
				g.Expect(gate).To(BeNil())
			} else {
				g.Expect(gate.Describe(subject, at(now, others...))).To(And(HaveField("Reason", c.reason), HaveField("Message", ContainSubstring(c.message))))
			}
		})
	}
}
