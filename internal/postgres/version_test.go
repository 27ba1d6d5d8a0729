package postgres

import (
	"strings"
	"testing"
)

func TestAnOldServerIsRefused(t *testing.T) {
	if err := supported(14, "UTF8"); err == nil || !strings.Contains(err.Error(), "15 or later") {
		t.Errorf("got %v", err)
	}
}
