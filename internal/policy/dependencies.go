package policy

import (
	"fmt"
	"slices"
	"strings"

	"trysail.dev/trysail/api/v1alpha1"
)

// maxCycleSearch bounds the Tasks visited for one Task, so that a very long chain stays cheap.
const maxCycleSearch = 1000

// unmetDependencies no longer applies once the Task has run, so that its dependencies can be pruned.
var unmetDependencies = &Gate{
	applies: func(task *v1alpha1.Task, in Inputs) bool {
		return task.Status.StartedAt.IsZero() && slices.ContainsFunc(task.Spec.DependsOn, func(name string) bool {
			dependency := in.Lookup(name)
			return dependency == nil || dependency.Status.Phase != v1alpha1.PhaseSucceeded
		})
	},
	Describe: describeDependencies,
}

func describeDependencies(task *v1alpha1.Task, in Inputs) State {
	pending := func(reason, format string, args ...any) State {
		return State{v1alpha1.PhasePending, reason, fmt.Sprintf(format, args...)}
	}
	if cycle := pathTo(task.Name, task, in, map[string]bool{}); cycle != nil {
		return pending(v1alpha1.ReasonDependencyCycle, "The dependencies form a cycle: %s -> %s. Remove one of them.", task.Name, abridge(cycle, " -> "))
	}
	var unfinished []string
	for _, name := range task.Spec.DependsOn {
		switch dependency := in.Lookup(name); {
		case dependency == nil:
			return pending(v1alpha1.ReasonDependencyNotFound, "It depends on Task %q, which does not exist in this namespace.", name)
		case dependency.Status.Phase == v1alpha1.PhaseFailed:
			return pending(v1alpha1.ReasonDependencyFailed, "It depends on Task %q, which has failed. %s", name, dependency.RetryHint())
		case dependency.Status.Phase != v1alpha1.PhaseSucceeded:
			unfinished = append(unfinished, name)
		}
	}
	return pending(v1alpha1.ReasonDependencyPending, "Waiting for %s to succeed.", abridge(unfinished, ", "))
}

// pathTo finds a chain of Tasks that have not run, from a dependency of from to the Task named target.
func pathTo(target string, from *v1alpha1.Task, in Inputs, seen map[string]bool) []string {
	for _, name := range from.Spec.DependsOn {
		if name == target {
			return []string{name}
		}
		if seen[name] || len(seen) >= maxCycleSearch {
			continue
		}
		seen[name] = true
		if next := in.Lookup(name); next != nil && next.Status.StartedAt.IsZero() {
			if path := pathTo(target, next, in, seen); path != nil {
				return append([]string{name}, path...)
			}
		}
	}
	return nil
}

func abridge(names []string, separator string) string {
	const shown = 5
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("%d more", len(names)-shown))
	}
	return strings.Join(names, separator)
}
