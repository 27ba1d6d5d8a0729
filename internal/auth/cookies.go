package auth

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gorilla/sessions"

	"tallyhook/internal/platform/keyring"
)

const (
	// MaxCookieBytes is the longest text that fits in a cookie once it is encrypted and signed.
	MaxCookieBytes    = 2000
	longestCookieLife = 365 * 24 * time.Hour
)

// Cookies keeps short texts in the browser, signed and encrypted.
type Cookies struct {
	store *sessions.CookieStore
}

func newCookies(keys *keyring.Keyring) *Cookies {
	store := sessions.NewCookieStore(keys.Derive("cookie signing"), keys.Derive("cookie encryption"))
	store.MaxAge(int(longestCookieLife.Seconds()))
	return &Cookies{store: store}
}

// Get returns the text of a cookie: empty if it is absent or not one of ours.
func (c *Cookies) Get(r *http.Request, name string) string {
	session, err := c.store.New(r, name)
	if err != nil {
		return ""
	}
	text, _ := session.Values["text"].(string)
	return text
}

// Set stores text, of up to MaxCookieBytes, for the given time.
func (c *Cookies) Set(w http.ResponseWriter, r *http.Request, name, text string, life time.Duration) error {
	session := sessions.NewSession(c.store, name)
	session.Values["text"] = text
	session.Options = cookieOptions(r, int(life.Seconds()))
	if err := c.store.Save(r, w, session); err != nil {
		return fmt.Errorf("set cookie %s: %w", name, err)
	}
	return nil
}

// Clear removes a cookie.
func (c *Cookies) Clear(w http.ResponseWriter, r *http.Request, name string) {
	http.SetCookie(w, sessions.NewCookie(name, "", cookieOptions(r, -1)))
}

func cookieOptions(r *http.Request, maxAge int) *sessions.Options {
	// Lax, not Strict: links in alerts and the return from single sign-on come from other sites.
	return &sessions.Options{Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: OverTLS(r), SameSite: http.SameSiteLaxMode}
}

// OverTLS reports whether the browser used HTTPS, to us or to a trusted proxy.
func OverTLS(r *http.Request) bool { return r.TLS != nil || r.URL.Scheme == "https" }
