package dashboard_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/a-h/templ"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

func holding(parent templ.Component, children ...templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return parent.Render(templ.WithChildren(ctx, templ.Join(children...)), w)
	})
}

// memoPages have one form, which is answered in the way that its field "answer" asks for.
type memoPages struct{}

func (p memoPages) Routes() []dashboard.Route {
	return []dashboard.Route{
		{Pattern: "GET /memos", Permission: auth.Read, Handler: func(r *dashboard.Request) error { return r.Render(p.page("")) }},
		{Pattern: "GET /memos/{id}", Permission: auth.Read, Handler: func(*dashboard.Request) error { return errors.New("no memo") }},
		{Pattern: "POST /memos/save", Permission: auth.Read, Handler: p.save},
	}
}

func (memoPages) page(text string) templ.Component {
	return holding(templates.Layout("Memos"), holding(kit.Form("/memos/save"),
		kit.Hidden(kit.ETagField, "newest"), kit.TextArea(kit.Field{Name: "text", Label: "Memo", Value: text})))
}

func (p memoPages) save(r *dashboard.Request) error {
	mistake := fault.At("text", fault.New(fault.Invalid, "text is too dull."))
	switch r.Field("answer") {
	case "page":
		return r.RenderProblem(mistake, p.page(r.Field("text")))
	case "refusal":
		return r.Refuse(r.Back("/memos"), mistake)
	case "failure":
		return errors.New("the disk is full")
	}
	return r.Done(r.Back("/memos"), "Saved.")
}

func TestNoPageAnswersABrowsersPost(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, memoPages{})
	user, other := site.As(auth.RoleSupport), site.As(auth.RoleFinance)
	const list = "/memos?z=1&a=2"
	send := func(visitor *dashboardtest.Visitor, from, answer, text string) dashboardtest.Page {
		form := url.Values{kit.OnceField: {rand.Text() + ":/memos/save"}, kit.ETagField: {"older"}, "answer": {answer}, "text": {text}}
		return visitor.Send(http.MethodPost, "/memos/save", formHeader("Referer", site.URL+from), []byte(form.Encode()))
	}
	sql := func(query string) (rows int64) {
		result, err := pool.Exec(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		return result.RowsAffected()
	}
	const stored, gone = `SELECT FROM kept_forms`, "no longer kept"

	for answer, want := range map[string]struct {
		status  int
		message string
	}{"page": {422, "“Memo” is too dull."}, "refusal": {200, "“Memo” is too dull."}, "failure": {500, "log has the cause"}} {
		page := send(user, list, answer, "<my words>").Expect(want.status, want.message, "<my words>")
		if !strings.HasPrefix(page.Address, list+"&kept=") {
			t.Fatalf("the %s is at %s", answer, page.Address)
		}
		user.Get(page.Address).Expect(want.status, want.message, "<my words>")
		other.Get(page.Address).Expect(200, gone).Lacks("my words")
		if saved := send(user, page.Address, "", "better").Expect(200, "Saved."); saved.Address != list {
			t.Errorf("saving after the %s led to %s", answer, saved.Address)
		}
		user.Get(page.Address).Expect(200, gone).Lacks("my words")
	}

	first := send(user, list, "page", "first")
	for range auth.MaxKeptForms {
		send(user, list, "page", "later")
	}
	user.Get(first.Address).Expect(200, gone)
	if count := sql(stored); count != auth.MaxKeptForms {
		t.Errorf("%d forms are kept", count)
	}
	for _, change := range []string{`UPDATE kept_forms SET expires_at = now()`, `UPDATE users SET role = 'finance'`} {
		page := send(user, list, "page", "soon gone")
		sql(change)
		user.Get(page.Address).Expect(200, gone).Lacks("soon gone")
	}

	for action, page := range map[string]string{"/memos/save": "/memos", "/users/1/role": "/users", "/account/two-step/disable": "/account", "/logout": "/"} {
		if got := user.Get(action).Address; got != page {
			t.Errorf("GET %s led to %s, want %s", action, got, page)
		}
	}

	// Once the sign-in has expired, the browser keeps the form, even through a mistyped password.
	sql(`DELETE FROM kept_forms`)
	sql(`DELETE FROM sign_ins`)
	signIn := send(user, list, "", "typed at length").Expect(200, "Nothing was done, because your sign-in had expired.")
	address, _ := url.Parse(signIn.Address)
	email, password := site.User(auth.RoleSupport)
	form := url.Values{kit.OnceField: {"a:/login"}, "next": {address.Query().Get("next")}, "email": {email}, "password": {"a wrong password"}}
	refused := user.Send(http.MethodPost, "/login", formHeader("Referer", site.URL+signIn.Address), []byte(form.Encode()))
	if again := user.Get(refused.Address).Expect(422, "password is wrong"); !strings.Contains(again.Body, email) || strings.Contains(again.Body, "a wrong password") {
		t.Errorf("the refused sign-in should hold the address and no password: %s", again.Body)
	}
	var noise strings.Builder
	for range 200 {
		noise.WriteString(rand.Text())
	}
	send(other, list, "", noise.String()).Expect(403, "Nothing was done", "Keep this tab open")
	if count := sql(stored); count != 0 {
		t.Errorf("visitors who are not signed in stored %d forms", count)
	}
	form.Set("password", password)
	back := user.Post("/login", form).Expect(200, "Nothing was done", "typed at length")
	if !strings.Contains(back.Body, `value="older"`) {
		t.Error("the restored form has the newest ETag, so it would undo a newer change")
	}
	user.SignIn(site.User(auth.RoleAdmin))
	user.Get(back.Address).Lacks("typed at length")
}
