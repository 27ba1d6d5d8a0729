// Package catalog lists the providers that Tallyhook knows.
package catalog

import (
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/cryptomerchant"
	"tallyhook/internal/provider/mercanpay"
	"tallyhook/internal/provider/merxian"
	"tallyhook/internal/provider/qvard"
)

// All returns every provider, in the order in which pages list them.
func All() []provider.Definition {
	return []provider.Definition{
		mercanpay.Definition(),
		qvard.Definition(),
		cryptomerchant.Definition(),
		merxian.Definition(),
	}
}

// Find returns the provider with the given name.
func Find(name string) (provider.Definition, bool) {
	for _, definition := range All() {
		if definition.Name == name {
			return definition, true
		}
	}
	return provider.Definition{}, false
}
