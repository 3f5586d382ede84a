package v1alpha1

import (
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestRunsStoredWithoutAStepGetOne(t *testing.T) {
	g := NewWithT(t)
	var status TaskStatus
	g.Expect(json.Unmarshal([]byte(`{"runs":[{"number":1},{"number":2,"push":true},{"number":3,"step":"Publish"}]}`), &status)).To(Succeed())
	g.Expect(status.Runs).To(HaveExactElements(HaveField("Step", StepWork), HaveField("Step", StepPublish), HaveField("Step", StepPublish)))
}

func TestAProfilesSpendStoredWithoutADateKeepsItsDay(t *testing.T) {
	g := NewWithT(t)
	var spend ProfileSpend
	g.Expect(json.Unmarshal([]byte(`{"through":"2027-01-04T20:00:00Z","today":"3","total":{"usd":"40"}}`), &spend)).To(Succeed())
	evening := time.Date(2027, time.January, 4, 23, 0, 0, 0, time.UTC)
	g.Expect(spend.In(PeriodDay, evening)).To(BeEquivalentTo("3"))
	g.Expect(spend.In(PeriodDay, evening.Add(time.Hour))).To(BeEmpty())
	g.Expect(spend.Total.USD).To(BeEquivalentTo("40"))
}
