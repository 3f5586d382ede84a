//go:build e2e

package upgrade_test

import (
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"trysail.dev/trysail/test/fakeprovider"
)

// keptTaskFields are the gjson paths in a Task that an upgrade must not change.
var keptTaskFields = []string{
	"spec.prompt", "spec.git", "spec.suspend", "spec.dependsOn",
	"status.phase", "status.reason", "status.sessionID", "status.volume.claimName", "status.result", "status.blockers",
	"status.startedAt", "status.finishedAt", "status.nextAttemptAt",
	"status.providerFailures", "status.otherFailures", "status.pushFailures", "status.turns", "status.cost",
	"status.runCount", "status.runs.#.verdict.result", "status.runs.#.verdict.cost",
}

// snapshot is what the cluster holds, and what the fake provider has seen.
type snapshot struct {
	tasks                                map[string]gjson.Result
	openBreakers, profileSpend, keySpend gjson.Result
	pods                                 map[string]int
	requests                             fakeprovider.Log
}

func (t *tenant) snapshot() snapshot {
	GinkgoHelper()
	s := snapshot{
		tasks: map[string]gjson.Result{},
		openBreakers: gjson.Get(t.kubectl("get", "routehealths", "-o", "json"),
			`items.#(status.state=="Open")#.{metadata.name,status.failures,status.nextTestAt}`),
		profileSpend: t.get("AgentProfile", summedProfile).Get("status.spend.total"),
		keySpend:     t.get("VirtualKey", "ci").Get("status.spend.{requests,total}"),
		pods:         t.podCounts(),
		requests:     must(t.Requests(ctx)),
	}
	for _, task := range t.tasks(finished, unfinished) {
		s.tasks[task.name] = t.get("Task", task.name)
	}
	return s
}

// expectComplete checks that there is something to lose: a path that matches nothing would always seem kept.
func (s snapshot) expectComplete() {
	GinkgoHelper()
	for _, path := range keptTaskFields {
		Expect(s.tasks).To(ContainElement(Satisfy(func(task gjson.Result) bool { return task.Get(path).Exists() })), "no Task has %s", path)
	}
	Expect(leaves(s.openBreakers)).To(HaveKey(".0.nextTestAt"))
	Expect(leaves(s.profileSpend)).To(HaveKey(".usd"))
	Expect(leaves(s.keySpend)).To(HaveKey(".total.usd"))
	Expect(s.pods).To(HaveKey(finished[0].name))
}

func expectTaskKept(name string, before, after snapshot) {
	GinkgoHelper()
	for _, path := range keptTaskFields {
		expectKept(path+" of the Task "+name, before.tasks[name].Get(path), after.tasks[name].Get(path))
	}
}

// expectKept checks that after has every value that before had, or is as absent. A newer version may add fields.
func expectKept(what string, before, after gjson.Result) {
	GinkgoHelper()
	want, got := leaves(before), leaves(after)
	maps.DeleteFunc(got, func(path, _ string) bool { _, had := want[path]; return !had })
	Expect(got).To(BeComparableTo(want), "%s is now %s", what, after)
}

// leaves maps the path of each value in a JSON document to that value.
func leaves(document gjson.Result) map[string]string {
	found := map[string]string{}
	var walk func(path string, node gjson.Result)
	walk = func(path string, node gjson.Result) {
		if node.Type != gjson.JSON {
			found[path] = node.String()
			return
		}
		for key, child := range node.ForEach {
			walk(path+"."+key.String(), child)
		}
	}
	walk("", document)
	return found
}
