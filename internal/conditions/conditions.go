// Package conditions writes an object's status conditions, in the shape that kstatus expects.
package conditions

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
)

// Summary is what kstatus reads from an object. All but Paused name the one condition that is true.
type Summary string

// The summaries.
const (
	Ready       Summary = v1alpha1.ConditionReady
	Reconciling Summary = v1alpha1.ConditionReconciling
	Stalled     Summary = v1alpha1.ConditionStalled
	// Paused is not ready, as its spec asks.
	Paused Summary = "Paused"
)

// Setter sets the conditions of one object.
type Setter struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
}

// Of returns a Setter for list. A condition whose status changes gets now as its transition time.
func Of(list *[]metav1.Condition, generation int64, now time.Time) Setter {
	return Setter{list, generation, now}
}

// Set sets a condition that is always present.
func (s Setter) Set(conditionType string, isTrue bool, reason, message string) {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(s.list, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: s.generation, LastTransitionTime: metav1.NewTime(s.now),
	})
}

// SetWhile sets a condition that is present only while it is true.
func (s Setter) SetWhile(conditionType string, isTrue bool, reason, message string) {
	if isTrue {
		s.Set(conditionType, true, reason, message)
	} else {
		meta.RemoveStatusCondition(s.list, conditionType)
	}
}

// Summarize sets Ready, Reconciling and Stalled together, so that at most one is true.
func (s Setter) Summarize(summary Summary, reason, message string) {
	s.Set(v1alpha1.ConditionReady, summary == Ready, reason, message)
	s.SetWhile(v1alpha1.ConditionStalled, summary == Stalled, reason, message)
	s.SetWhile(v1alpha1.ConditionReconciling, summary == Reconciling, reason, message)
}
