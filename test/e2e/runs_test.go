//go:build e2e

package e2e_test

import (
	"slices"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

// What one of the fake's answers costs at list price.
const (
	sonnetAnswer = pricing.Dollar * 3 / 100
	opusAnswer   = pricing.Dollar * 5 / 100
	haikuAnswer  = pricing.Dollar / 100
)

// never is a wait that no spec outlasts.
const never v1alpha1.Duration = "1h"

// runs lists a Task's runs, without the grants that were given back.
func runs(task *v1alpha1.Task) []v1alpha1.Run {
	return slices.DeleteFunc(slices.Clone(task.Status.Runs), func(run v1alpha1.Run) bool {
		return run.Verdict != nil && run.Verdict.Result == v1alpha1.RunNotStarted
	})
}

// endIn matches runs with exactly these results, in order.
func endIn(results ...v1alpha1.RunResult) types.GomegaMatcher {
	return WithTransform(func(runs []v1alpha1.Run) []v1alpha1.RunResult {
		var got []v1alpha1.RunResult
		for _, run := range runs {
			if run.Verdict == nil {
				got = append(got, "live")
			} else {
				got = append(got, run.Verdict.Result)
			}
		}
		return got
	}, Equal(results))
}

// takeSteps matches runs of exactly these steps, in order.
func takeSteps(steps ...v1alpha1.Step) types.GomegaMatcher {
	return WithTransform(func(runs []v1alpha1.Run) (got []v1alpha1.Step) {
		for _, run := range runs {
			got = append(got, run.Step)
		}
		return got
	}, Equal(steps))
}

// haveSpentNoAttempt matches a Task whose failure counts are both zero.
func haveSpentNoAttempt() types.GomegaMatcher {
	return And(HaveField("Status.ProviderFailures", BeZero()), HaveField("Status.OtherFailures", BeZero()))
}

// cost matches the price of so many answers.
func cost(answers int, each pricing.USD) types.GomegaMatcher {
	return WithTransform(ledger.Amount, Equal(pricing.USD(answers)*each))
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// failOnce fails the first request for a script's second step.
func failOnce(fault fakeprovider.Fault) fakeprovider.Rule {
	return fakeprovider.Rule{FromStep: 2, Count: 1, Fault: fault}
}

func secretEnv(name, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: stage.CredentialsSecret}, Key: key,
	}}}
}
