package policy

import (
	"fmt"
	"strings"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
)

// StartRefusal is the status message for a provider failure of this class.
func StartRefusal(route v1alpha1.Route, class string) string {
	return fmt.Sprintf("AI provider error on the %s route: %s.", route, failure.Class(class).Phrase())
}

// DescribeProviderError gives the class, HTTP status, route and action of a run's provider error.
func DescribeProviderError(run *v1alpha1.Run) string {
	e := run.ProviderError
	text := e.Class
	if e.HTTPStatus != 0 {
		text += fmt.Sprintf(" (HTTP %d)", e.HTTPStatus)
	}
	text += fmt.Sprintf(" on %s; run %d, action %s", RouteName(run.Route, run.Provider), run.Number, e.Action)
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// RouteName names a route in a sentence.
func RouteName(route v1alpha1.Route, provider string) string {
	if provider == "" {
		return fmt.Sprintf("the %s route", route)
	}
	return fmt.Sprintf("the %s route (provider %s)", route, provider)
}

// Timestamp writes a time as the API does.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// sentence ends text with exactly one full stop, unless it is a question, so that another can follow.
func sentence(text string) string {
	if text = strings.TrimRight(text, ". "); strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
