package agentprofile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/conditions"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/route"
)

func setConditions(profile *v1alpha1.AgentProfile, providers []*v1alpha1.Provider, devices []*v1alpha1.Device, now time.Time) {
	status := &profile.Status
	status.ObservedGeneration = profile.Generation
	set := conditions.Of(&status.Conditions, profile.Generation, now)
	conflict := credentialConflict(profile, providers, devices)
	set.SetWhile(v1alpha1.ConditionCredentialConflict, conflict != "", "SubscriptionOverridden", conflict)
	if reason, message := problem(profile, providers); reason != "" {
		set.Summarize(conditions.Stalled, reason, message)
	} else {
		set.Summarize(conditions.Ready, "Valid", cmp.Or(conflict, "Tasks can use this profile."))
	}
}

func problem(profile *v1alpha1.AgentProfile, providers []*v1alpha1.Provider) (reason, message string) {
	if _, err := podspec.Template(profile); err != nil {
		return "InvalidPodTemplate", err.Error()
	}
	for _, name := range profile.Spec.Providers {
		if !slices.ContainsFunc(providers, func(p *v1alpha1.Provider) bool { return p.Name == name }) {
			return v1alpha1.ReasonProviderNotFound, fmt.Sprintf("Provider %q does not exist in this namespace. Tasks skip it.", name)
		}
	}
	return "", ""
}

// credentialConflict looks at every env that one of the profile's runs could get.
func credentialConflict(profile *v1alpha1.AgentProfile, providers []*v1alpha1.Provider, devices []*v1alpha1.Device) string {
	launch := route.Launch{ProfileEnv: profile.Spec.Env}
	var conflicts []string
	note := func(where string, launch route.Launch) {
		if conflict := route.CredentialConflict(launch); conflict != "" {
			conflicts = append(conflicts, where+conflict)
		}
	}
	for _, provider := range providers {
		if slices.Contains(profile.Spec.Providers, provider.Name) {
			note("With provider "+provider.Name+": ", route.Launch{ProfileEnv: launch.ProfileEnv, Provider: provider})
		}
	}
	if len(profile.Spec.Providers) == 0 {
		if conflict := route.CredentialConflict(launch); conflict != "" {
			return conflict
		}
		for _, device := range devices {
			note("On device "+device.Name+": ", route.Launch{ProfileEnv: launch.ProfileEnv, DeviceEnv: device.Spec.Env})
		}
	}
	if len(conflicts) == 0 {
		return ""
	}
	return slices.Min(conflicts) // the same one each time, whatever order the cache lists in
}
