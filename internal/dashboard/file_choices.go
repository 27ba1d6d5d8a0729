package dashboard

import (
	"maps"
	"net/url"
	"strings"

	"tallyhook/internal/platform/fault"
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

// previewProblem says what to show in place of a file's preview. A mistake in one field is returned too, to be shown beside that field.
func previewProblem(err error) (problem string, mistake error) {
	if fault.FieldOf(err) == "" {
		return err.Error(), nil
	}
	return "Correct the mistake in the form below, and update the preview.", err
}
