package dashboard_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/pgtest"
)

type idClaims map[string]any

// localIssuer signs in whoever asks, as finance@example.com unless told otherwise.
type localIssuer struct {
	*httptest.Server
	key *rsa.PrivateKey

	mutex   sync.Mutex
	changes idClaims
	asked   url.Values
}

func newLocalIssuer(t *testing.T) *localIssuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	issuer, mux := &localIssuer{key: key}, http.NewServeMux()
	mux.Handle("/keys", keys)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token",
			"userinfo_endpoint":"%[1]s/userinfo","jwks_uri":"%[1]s/keys"}`, "http://"+r.Host)
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"sub":"1","email":"finance@example.com","email_verified":"true"}`)
	})
	mux.HandleFunc("/auth", issuer.authorize)
	mux.HandleFunc("/token", issuer.grant)
	issuer.Server = httptest.NewServer(mux)
	t.Cleanup(issuer.Close)
	return issuer
}

func (i *localIssuer) claim(changes idClaims) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.changes = changes
}

func (i *localIssuer) authorize(w http.ResponseWriter, r *http.Request) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.asked = r.URL.Query()
	http.Redirect(w, r, i.asked.Get("redirect_uri")+"?code=granted&state="+i.asked.Get("state"), http.StatusFound)
}

func (i *localIssuer) grant(w http.ResponseWriter, r *http.Request) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if _, secret, _ := r.BasicAuth(); secret != "client-secret" ||
		oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) != i.asked.Get("code_challenge") {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	claims := idClaims{
		"iss": i.URL, "aud": "tallyhook", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(),
		"nonce": i.asked.Get("nonce"), "email": "Finance@example.com", "email_verified": true,
	}
	maps.Copy(claims, i.changes)
	encoded, _ := json.Marshal(claims)
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"access_token":"access","token_type":"Bearer","id_token":%q}`, oidctest.SignIDToken(i.key, "key", oidc.RS256, string(encoded)))
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	issuer := newLocalIssuer(t)
	site := siteOf(t, authtest.New(t, pgtest.New(t), auth.Config{SSO: auth.SSOConfig{Issuer: issuer.URL, ClientID: "tallyhook", ClientSecret: "client-secret"}}))
	const start = "/login/sso?next=/account"
	site.Anonymous().Get(start).Expect(200, "finance@example.com is not a user here", "Use single sign-on")

	link, err := site.Accounts.Invite(t.Context(), audit.System, "finance@example.com", auth.RoleFinance)
	if err != nil {
		t.Fatal(err)
	}
	site.Anonymous().Get(start).Expect(200, "finance@example.com has the finance role", "You use single sign-on")
	site.Anonymous().Get(link).Expect(404)
	site.Anonymous().Get("/login/sso/return?code=granted&state=").Expect(200, "did not start in this browser")

	for _, test := range []struct {
		changes idClaims
		text    string
	}{
		{idClaims{"email_verified": false}, "has not verified"},
		{idClaims{"email_verified": nil}, "has not verified"},
		{idClaims{"email": nil, "sub": "2"}, "has not verified"},
		{idClaims{"sub": "2"}, "linked to another account"},
		{idClaims{"nonce": "another"}, "no usable answer"},
		{idClaims{"aud": "another"}, "no usable answer"},
		{idClaims{"exp": 1}, "no usable answer"},
	} {
		issuer.claim(test.changes)
		visitor := site.Anonymous()
		visitor.Get(start).Expect(200, test.text)
		expectSignedOut(t, visitor)
	}

	issuer.claim(idClaims{"email": nil, "email_verified": nil})
	site.Anonymous().Get(start).Expect(200, "Your account")

	turnOnTwoStep(t, site.As(auth.RoleAdmin))
	issuer.claim(idClaims{"email": "admin@example.com", "sub": "3"})
	visitor := site.Anonymous()
	visitor.Get(start).Expect(200, "Enter your code")
	expectSignedOut(t, visitor)
}
