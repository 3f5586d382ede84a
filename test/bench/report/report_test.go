package report

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyARowWithATargetIsJudged(t *testing.T) {
	for name, c := range map[string]struct {
		row           Row
		printed, json string
	}{
		"met":       {Row{Target: "fast", Met: true}, "fast yes", `,"target":"fast","met":true`},
		"missed":    {Row{Target: "fast"}, "fast NO", `,"target":"fast","met":false`},
		"no target": {Row{Met: true}, "- -", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			c.row.Measure, c.row.Value, c.row.Unit = "latency", 2, "ms"
			g.Expect(strings.Join(strings.Fields(string(table([]Row{c.row}))), " ")).To(HaveSuffix("latency 2 ms - " + c.printed))
			g.Expect(json.Marshal(c.row)).To(MatchJSON(`{"measure":"latency","unit":"ms","value":2` + c.json + "}"))
		})
	}
}
