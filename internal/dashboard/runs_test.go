package dashboard_test

import (
	"net/http"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
)

func TestOnlyAdminsAreLedFromRunsToSources(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	admin, finance := s.As(auth.RoleAdmin), s.As(auth.RoleFinance)
	for _, path := range []string{"/reconciliations", "/reconciliations/statement"} {
		admin.Get(path).Expect(http.StatusOK, "Go to sources")
		finance.Get(path).Expect(http.StatusOK, "An admin").Lacks("Go to sources")
	}
}
