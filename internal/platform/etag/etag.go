// Package etag tells whether settings have changed since someone read them.
package etag

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"

	"tallyhook/internal/platform/fault"
)

// Any is the tag that matches whatever exists.
const Any = "*"

// Of returns the entity tag of content, in quotes. With a secret key, the tag gives nothing of the content away.
func Of(key, content []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return fmt.Sprintf(`"%x"`, mac.Sum(nil)[:12])
}

// Check returns a fault.Stale unless current is one of the expected tags, or none is expected.
// current is empty for what does not exist. subject names it, such as "source shop".
func Check(subject, current string, expected []string) error {
	switch {
	case len(expected) == 0:
		return nil
	case current == "":
		return fault.New(fault.Stale, "The %s does not exist any more, so nothing was saved.", subject)
	case slices.Contains(expected, current) || slices.Contains(expected, Any):
		return nil
	}
	return fault.New(fault.Stale, "The %s has changed since you read it, so it was left as it is.", subject)
}
