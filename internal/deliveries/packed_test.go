package deliveries_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
)

func TestTheDictionaryNeverChanges(t *testing.T) {
	if sum := fmt.Sprintf("%x", sha256.Sum256(apptest.Must(os.ReadFile("packed_dictionary.txt"))(t))); sum != "802f319c8943904eebc781e01fceb2bd382df0b856a3fd046d111956035bdb0c" {
		t.Errorf("the dictionary's SHA-256 is %s, so stored requests can no longer be read", sum)
	}
}

func TestPackingKeepsEveryByteAndNoticesDamage(t *testing.T) {
	for seed := range 60 {
		headers := []byte(rapid.StringMatching(`([A-Z][a-z]{1,8}: [ -~]{0,20}\n){0,4}`).Example(seed))
		body := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Example(seed), []int{1, 3, 50_000}[seed%3])
		packed := deliveries.Pack(headers, body)
		gotHeaders, gotBody, err := deliveries.Unpack(packed)
		if err != nil || !bytes.Equal(gotHeaders, headers) || !bytes.Equal(gotBody, body) || gotBody == nil {
			t.Fatalf("seed %d gives %q and %.80q: %v", seed, gotHeaders, gotBody, err)
		}
		packed[len(packed)-1]++
		if _, _, err := deliveries.Unpack(packed); err == nil {
			t.Errorf("seed %d: damage went unnoticed", seed)
		}
	}
}
