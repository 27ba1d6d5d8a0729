package api_test

import (
	"net/http"
	"testing"

	"tallyhook/internal/dev/apptest"
)

func TestBulkResendRefusesAMisspeltFilterBesideAGoodOne(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.Admin.Send(http.MethodPost, "/notifications/resend?destination=shop&staus=failed", "").
		Expect(http.StatusUnprocessableEntity, "staus", "is not a filter")
}
