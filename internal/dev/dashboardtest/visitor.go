package dashboardtest

import (
	"bytes"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

var (
	blockTag = regexp.MustCompile(`</?(div|p|td|th|dt|dd|li|h\d|label|option|button)\b[^>]*>`)
	anyTag   = regexp.MustCompile(`<[^>]*>`)
)

// Visitor is a browser without script: it keeps cookies and follows redirects.
type Visitor struct {
	Client *http.Client
	site   string
	t      testing.TB
}

// NewVisitor visits the dashboard at siteURL.
func NewVisitor(t testing.TB, siteURL string) *Visitor {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &Visitor{Client: &http.Client{Jar: jar}, site: siteURL, t: t}
}

// SignIn fails the test unless the password is accepted.
func (v *Visitor) SignIn(email, password string) {
	v.t.Helper()
	if page := v.Post("/login", url.Values{"email": {email}, "password": {password}, "next": {"/account"}}); page.Address != "/account" {
		v.t.Fatalf("sign in as %s: %s", email, page.Text())
	}
}

// Get opens a path.
func (v *Visitor) Get(path string) Page {
	v.t.Helper()
	return v.Send(http.MethodGet, path, nil, nil)
}

// Post sends a form.
func (v *Visitor) Post(path string, form url.Values) Page {
	v.t.Helper()
	return v.Send(http.MethodPost, path, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()))
}

// Upload sends a form with one file in the named field.
func (v *Visitor) Upload(path string, form url.Values, field, filename string, content []byte) Page {
	v.t.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body) // Writing to a buffer never fails.
	for name, values := range form {
		for _, value := range values {
			_ = parts.WriteField(name, value)
		}
	}
	file, _ := parts.CreateFormFile(field, filename)
	_, _ = file.Write(content)
	_ = parts.Close()
	return v.Send(http.MethodPost, path, http.Header{"Content-Type": {parts.FormDataContentType()}}, body.Bytes())
}

// Send makes any request. header and body may be nil.
func (v *Visitor) Send(method, path string, header http.Header, body []byte) Page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.site+path, bytes.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Accept", "text/html")
	response, err := v.Client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return Page{Status: response.StatusCode, Address: response.Request.URL.RequestURI(), Header: response.Header, Body: string(content), t: v.t}
}

// Page is the reply at the end of any redirects.
type Page struct {
	Status int
	// Address is the path and query that the visitor ended at.
	Address string
	Header  http.Header
	Body    string
	t       testing.TB
}

// Text is the page without its markup, with single spaces.
func (p Page) Text() string {
	text := anyTag.ReplaceAllString(blockTag.ReplaceAllString(p.Body, " "), "")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

// Expect fails the test unless the page has the status and shows each text.
func (p Page) Expect(status int, texts ...string) Page {
	p.t.Helper()
	if p.Status != status {
		p.t.Fatalf("%s answered %d, want %d: %s", p.Address, p.Status, status, p.Text())
	}
	for _, text := range texts {
		if !strings.Contains(p.Text(), text) {
			p.t.Fatalf("%s does not show %q: %s", p.Address, text, p.Text())
		}
	}
	return p
}

// Lacks fails the test if the page shows any of the texts.
func (p Page) Lacks(texts ...string) Page {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.Text(), text) {
			p.t.Fatalf("%s shows %q: %s", p.Address, text, p.Text())
		}
	}
	return p
}
