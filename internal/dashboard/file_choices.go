package dashboard

import (
	"maps"
	"net/url"
	"strings"
)

// fileChoices turns a form on how to read a file into the parameters that the API takes: "meaning=paid:Done" becomes "paid_status=Done".
func fileChoices(form url.Values) url.Values {
	choices := url.Values{}
	maps.Copy(choices, form)
	for field, suffix := range map[string]string{"meaning": "_status", "kind": "_type"} {
		for _, chosen := range form[field] {
			means, word, _ := strings.Cut(chosen, ":")
			choices.Add(means+suffix, word)
		}
	}
	return choices
}
