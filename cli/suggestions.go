package cli

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/pricing"
)

// taskResource is spelled out for kubectl, because other projects have Tasks too.
const taskResource = "tasks.trysail.dev"

// remedies are the commands that get a Task going again, or that show why it does not.
// For a verb that takes many Tasks, which selects them: names or flags.
func (c *cluster) remedies(task *v1alpha1.Task, which ...string) []string {
	namespace, profile := task.Namespace, task.Spec.Profile
	onTasks := func(verb string) string { return c.trysail(namespace, append([]string{"task", verb}, which...)...) }
	switch {
	case task.Status.Phase == v1alpha1.PhaseFailed && task.Status.RunCount > 0:
		return []string{c.trysail(namespace, "task", "logs", task.Name), onTasks("retry")}
	case task.Status.Phase == v1alpha1.PhaseFailed:
		return []string{onTasks("retry")}
	case task.Status.Phase == v1alpha1.PhaseSuspended:
		return []string{onTasks("resume")}
	case task.Status.Phase == v1alpha1.PhaseBlocked && task.Status.ActiveBlocker() != nil:
		return []string{onTasks("unblock")}
	}
	run := task.Status.LiveRun()
	switch task.Status.Reason {
	case v1alpha1.ReasonBudgetReached:
		return []string{c.raiseBudget(task)}
	case v1alpha1.ReasonDailyBudgetReached, v1alpha1.ReasonImageUnavailable, v1alpha1.ReasonPodRejected:
		return []string{c.kubectl(namespace, "edit", "agentprofile", profile)}
	case v1alpha1.ReasonProfileNotFound:
		return []string{c.kubectl(namespace, "get", "agentprofiles")}
	case "", v1alpha1.ReasonProviderNotFound, v1alpha1.ReasonSecretNotFound, v1alpha1.ReasonStorageClassNotFound:
		return []string{c.trysail(namespace, "doctor")}
	case v1alpha1.ReasonDependencyNotFound, v1alpha1.ReasonDependencyCycle:
		return []string{c.kubectl(namespace, "edit", taskResource, task.Name)}
	case v1alpha1.ReasonDependencyFailed:
		return []string{c.kubectl(namespace, "get", taskResource, "--field-selector", "status.phase=Failed")}
	case v1alpha1.ReasonAIProviderUnavailable:
		return []string{c.trysail(namespace, "route", "test", "--profile", profile)}
	case v1alpha1.ReasonUnschedulable:
		if run != nil {
			return []string{c.kubectl(namespace, "describe", "pod", run.Pod)}
		}
		return []string{c.kubectl("", "get", "devices")}
	case v1alpha1.ReasonNodeUnreachable:
		if run != nil {
			return []string{c.kubectl("", "describe", "node", run.Device)}
		}
	}
	return nil
}

// briefMessage is a Task's message without the command that it may end in, which its remedies give.
func briefMessage(task *v1alpha1.Task) string {
	message := strings.TrimSuffix(task.Status.Message, " "+task.RetryHint())
	return strings.TrimSuffix(message, " "+task.UnblockHint())
}

// raiseBudget proposes twice what the Task has spent, rounded up to whole dollars.
func (c *cluster) raiseBudget(task *v1alpha1.Task) string {
	budget := ledger.Charged(ledger.TaskCost(task))/(pricing.Dollar/2) + 1
	patch := fmt.Sprintf(`{"spec":{"budget":{"usd":"%d"}}}`, int64(budget))
	return c.kubectl(task.Namespace, "patch", taskResource, task.Name, "--type", "merge", "-p", patch)
}

// needsPerson reports whether a Task will not go on by itself.
func needsPerson(task *v1alpha1.Task) bool {
	switch task.Status.Phase {
	case v1alpha1.PhaseFailed, v1alpha1.PhaseBlocked, v1alpha1.PhaseSuspended:
		return true
	default:
		return meta.IsStatusConditionTrue(task.Status.Conditions, v1alpha1.ConditionStalled)
	}
}

func (c *cluster) trysail(namespace string, args ...string) string {
	return c.commandLine(c.name, namespace, args)
}

func (c *cluster) kubectl(namespace string, args ...string) string {
	return c.commandLine("kubectl", namespace, args)
}

// commandLine is a command to paste. It reaches the cluster and namespace that this one did.
func (c *cluster) commandLine(program, namespace string, args []string) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, shellWord(arg))
	}
	if namespace == c.namespace && *c.configFlags.Namespace == "" {
		namespace = ""
	}
	for _, flag := range [][2]string{{"-n", namespace}, {"--context", *c.configFlags.Context}, {"--kubeconfig", *c.configFlags.KubeConfig}} {
		if flag[1] != "" {
			words = append(words, flag[0], shellWord(flag[1]))
		}
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
