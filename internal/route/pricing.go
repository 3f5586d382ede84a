package route

import (
	"strings"

	"trysail.dev/trysail/api/v1alpha1"
)

const global = "global"

// PriceTerms returns how the provider's prices for a model differ from the price table's.
func PriceTerms(provider *v1alpha1.ProviderSpec, model string) v1alpha1.PriceTerms {
	if provider.PriceFactor != 0 {
		return v1alpha1.PriceTerms{Factor: provider.PriceFactor}
	}
	return v1alpha1.PriceTerms{Regional: isRegional(provider, model)}
}

// isRegional is false for Foundry, where only the deployment knows whether it is in a data zone.
func isRegional(provider *v1alpha1.ProviderSpec, model string) bool {
	switch {
	case provider.Vertex != nil:
		return provider.Vertex.Region != global
	case provider.Bedrock == nil:
		return false
	case provider.Bedrock.API == v1alpha1.BedrockMantle:
		return true
	}
	id := ModelID(provider, model)
	if !strings.Contains(id, bedrockVendor) { // An alias, or an application profile.
		id = geography(provider.Bedrock.Region, release{}) + bedrockVendor
	}
	return !strings.Contains(id, global+"."+bedrockVendor)
}
