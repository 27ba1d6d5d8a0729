package stripe

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// InVersionOf lets a sample pass Stripe's typed libraries, which check api_version after the signature.
func (*adapter) InVersionOf(sample, event []byte) []byte {
	version := gjson.GetBytes(event, "api_version")
	if version.Type != gjson.String {
		return sample
	}
	return bytes.Replace(sample, []byte(gjson.GetBytes(sample, "api_version").Raw), []byte(version.Raw), 1)
}
