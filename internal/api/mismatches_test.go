package api_test

import (
	"fmt"
	"net/http"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
)

func TestMismatchRoutes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Order("o-1", "12", "USD")
	s.Connect("shop", "cryptomerchant").Send(apptest.Paid("inv-1", "o-1", "10.25", "USD"))
	support := s.Client(auth.RoleSupport)

	var list struct{ Data []struct{ ID int64 } }
	support.Get("/mismatches?state=open&kind=amount&source=shop&q=O-1&from=2020-01-01").
		Expect(http.StatusOK, `"payment_id":"inv-1"`, `"order_id":"o-1"`, `"amount":"10.25"`, `"closed_at":null`, `"next_cursor":null`).Decode(&list)
	for _, query := range []string{"state=approved", "kind=refund", "source=other", "run=7", "to=2020-01-01", "q=o-2"} {
		support.Get("/mismatches?"+query).Expect(http.StatusOK, `"data":[]`)
	}
	support.Get("/mismatches?kind=odd").Expect(http.StatusUnprocessableEntity, "kind must be one of")
	support.Get("/mismatches/999").Expect(http.StatusNotFound)

	path := fmt.Sprint("/mismatches/", list.Data[0].ID)
	support.Send(http.MethodPost, path+"/notes", `{"text":"The payer wrote."}`).Expect(http.StatusOK)
	support.Get(path+"/notes").Expect(http.StatusOK, "The payer wrote.")
	for _, verb := range []string{"/approve", "/dismiss", "/reopen"} {
		support.Send(http.MethodPost, path+verb, `{"reason":"Mine."}`).Expect(http.StatusForbidden)
		s.Admin.Send(http.MethodPost, path+verb, `{}`).Expect(http.StatusUnprocessableEntity, "A reason is required")
	}
	s.Admin.Send(http.MethodPost, path+"/dismiss", `{"reason":"Known."}`).Expect(http.StatusOK, `"state":"dismissed"`)
	s.Admin.Send(http.MethodPost, path+"/approve", `{"reason":"Late."}`).Expect(http.StatusConflict, "already dismissed")
	s.Admin.Send(http.MethodPost, path+"/reopen", `{"reason":"By mistake."}`).Expect(http.StatusOK, `"state":"open"`)

	var preview struct{ Plan string }
	support.Get(path+"/preview").Expect(http.StatusOK, "Credit 10.25 USD", `"needs_two_admins":false`).Decode(&preview)
	s.Admin.Send(http.MethodPost, path+"/approve", `{"reason":"Agreed.","plan":"another"}`).Expect(http.StatusConflict)
	s.Admin.Send(http.MethodPost, path+"/approve", fmt.Sprintf(`{"reason":"Agreed.","plan":%q}`, preview.Plan)).Expect(http.StatusOK, `"state":"approved"`)
	s.Admin.Get("/credits").Expect(http.StatusOK, `"via":"approval"`)
}
