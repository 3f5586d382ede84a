package proxy

import (
	"cmp"
	"slices"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/routing"
)

// route returns the request's providers as pools in order of preference, or none if no rule matches.
// A provider may be named more than once. Its first place counts.
func (r *request) route() (pools [][]string, hold v1alpha1.Hold) {
	rule := r.config.rules.Match(r.call.Model, r.key.name, r.http.Header)
	if rule != nil {
		hold = rule.Hold
	}
	var targets, fallbacks []string
	switch own := r.key.spec.Providers; {
	case len(own) > 0:
		targets = r.order(own)[:1]
		for _, target := range slices.SortedStableFunc(slices.Values(own), heaviestFirst) {
			fallbacks = append(fallbacks, target.Provider)
		}
	case rule != nil:
		targets, fallbacks = r.order(rule.Targets), rule.Fallbacks
	default:
		return nil, hold
	}

	sticky := r.proxy.sessions.Provider(r.session(), r.model, r.arrivedAt)
	if slices.Contains(targets, sticky) {
		targets = slices.Insert(targets, 0, sticky)
	} else if slices.Contains(fallbacks, sticky) {
		pools = append(pools, []string{sticky})
	}
	pools = append(pools, targets)
	for _, name := range fallbacks {
		pools = append(pools, []string{name})
	}
	return pools, hold
}

func heaviestFirst(a, b v1alpha1.Target) int { return cmp.Compare(b.Weight, a.Weight) }

func (r *request) order(targets []v1alpha1.Target) []string {
	if len(targets) == 1 {
		return []string{targets[0].Provider}
	}
	return routing.Order(targets, r.proxy.Health.WeightFactors(targets, r.model, r.call.Stream, r.arrivedAt), r.session())
}
