package v1alpha1

import (
	strictjson "sigs.k8s.io/json"
)

// Status that an earlier release stored is brought up to date as it is decoded, so that no reader can forget to.

// UnmarshalJSON names the step of a run that was stored without one.
func (r *Run) UnmarshalJSON(data []byte) error {
	type stored Run
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, (*stored)(r)); err != nil || r.Step != "" {
		return err
	}
	r.Step = StepWork
	if r.Push {
		r.Step = StepPublish
	}
	return nil
}

// UnmarshalJSON dates a profile's spend that was stored with only a day's amount.
func (s *ProfileSpend) UnmarshalJSON(data []byte) error {
	type stored ProfileSpend
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, (*stored)(s)); err != nil || !s.AsOf.IsZero() {
		return err
	}
	s.AsOf, s.ThisWeek, s.ThisMonth = s.Through, s.Today, s.Today
	return nil
}
