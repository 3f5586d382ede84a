package pricing

import "math"

// regionalFactor is what Bedrock's and Vertex's regional endpoints charge, from Claude 4.5 on.
const regionalFactor = Dollar + Dollar/10

// Terms is how one provider's token prices differ from a table's. The zero value changes nothing.
type Terms struct {
	// Factor multiplies the prices of all models, unless it is 0.
	Factor float64 `json:"factor,omitempty"`
	// Regional marks a cloud endpoint that keeps requests in one geography. A Factor replaces its premium.
	Regional bool `json:"regional,omitempty"`
}

// Under returns the table with these terms in place of its own.
func (t *Table) Under(terms Terms) *Table {
	under := *t
	under.terms = terms
	return &under
}

// factor is the one multiplier of u's token prices. Dollar stands for 1.
func (t *Table) factor(u Usage) USD {
	factor := Dollar
	if t.terms.Factor > 0 {
		factor = USD(math.Round(t.terms.Factor * float64(Dollar)))
	} else if t.terms.Regional && hasRegionalPremium(u.Model) {
		factor = regionalFactor
	}
	switch {
	case !u.USOnly:
		return factor
	case factor > Dollar: // Both would be the same premium for staying in one place.
		return max(factor, t.usOnlyMultiplier)
	}
	return factor.scale(int64(t.usOnlyMultiplier), int64(Dollar))
}

// hasRegionalPremium takes a name that tells no version for a recent model's.
func hasRegionalPremium(model string) bool {
	release, known := parseRelease(model)
	return !known || !release.isBefore(4, 5)
}
