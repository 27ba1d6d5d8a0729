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
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
)

type idClaims map[string]any

// localIssuer signs in whoever asks, as finance@example.com unless told otherwise.
type localIssuer struct {
	*httptest.Server
	key *rsa.PrivateKey

	mutex   sync.Mutex
	changes idClaims
	// userInfo is the answer of that endpoint, which fails if it is empty.
	userInfo string
	asked    url.Values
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
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, r *http.Request) {
		issuer.mutex.Lock()
		defer issuer.mutex.Unlock()
		if issuer.userInfo == "" || r.Header.Get("Authorization") != "Bearer access" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprint(w, issuer.userInfo)
	})
	mux.HandleFunc("/auth", issuer.authorize)
	mux.HandleFunc("/token", issuer.grant)
	issuer.Server = httptest.NewServer(mux)
	t.Cleanup(issuer.Close)
	return issuer
}

func (i *localIssuer) claim(changes idClaims, userInfo string) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.changes, i.userInfo = changes, userInfo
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
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	encoded, _ := json.Marshal(claims)
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"access_token":"access","token_type":"Bearer","id_token":%q}`, oidctest.SignIDToken(i.key, "key", oidc.RS256, string(encoded)))
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	issuer := newLocalIssuer(t)
	pool := pgtest.New(t)
	accounts := authtest.New(t, pool, auth.Config{SSO: auth.SSOConfig{Issuer: issuer.URL, ClientID: "tallyhook", ClientSecret: "client-secret"}})
	site := dashboardtest.NewWith(t, dashboard.Config{Accounts: accounts}, dashboard.AuditPages{DB: pool})
	const start = "/login/sso?next=/account"
	site.Anonymous().Get(start).Expect(200, "finance@example.com is not a user here", "Use single sign-on")

	link, err := site.Accounts.Invite(t.Context(), audit.System, "finance@example.com", auth.RoleFinance)
	if err != nil {
		t.Fatal(err)
	}
	site.Anonymous().Get(start).Expect(200, "finance@example.com has the finance role", "You use single sign-on")
	site.Anonymous().Get(link).Expect(404)
	site.Anonymous().Get("/login/sso/return?code=granted&state=").Expect(200, "did not start in this browser")

	const (
		signedIn = "Your account"
		verified = `{"sub":"1","email":"finance@example.com","email_verified":true}`
	)
	unstated := idClaims{"email_verified": nil}
	for name, test := range map[string]struct {
		changes        idClaims
		userInfo, text string
	}{
		"Okta's defaults":           {unstated, verified, signedIn},
		"neither claim in token":    {idClaims{"email": nil, "email_verified": nil}, verified, signedIn},
		"only the address in info":  {idClaims{"email": nil}, `{"sub":"1","email":"finance@example.com"}`, signedIn},
		"only the verdict in info":  {unstated, `{"sub":"1","email_verified":"true"}`, signedIn},
		"a string in the token":     {idClaims{"email_verified": "true"}, "", signedIn},
		"Entra with xms_edov":       {idClaims{"email_verified": nil, "xms_edov": true}, "", signedIn},
		"Entra's defaults":          {unstated, `{"sub":"1","email":"finance@example.com"}`, "has not verified"},
		"Entra, domain unverified":  {idClaims{"email_verified": nil, "xms_edov": false}, verified, "has not verified"},
		"unverified in the token":   {idClaims{"email_verified": false}, verified, "has not verified"},
		"unverified in info":        {unstated, `{"sub":"1","email":"finance@example.com","email_verified":false}`, "has not verified"},
		"another address verified":  {unstated, `{"sub":"1","email":"other@example.com","email_verified":true}`, "other@example.com is not a user"},
		"no address anywhere":       {idClaims{"email": nil}, `{"sub":"1"}`, "did not send your e-mail address"},
		"info of another subject":   {unstated, `{"sub":"2","email":"finance@example.com","email_verified":true}`, "no usable answer"},
		"info without a subject":    {unstated, `{"email":"finance@example.com","email_verified":true}`, "no usable answer"},
		"UserInfo is down":          {unstated, "", "no usable answer"},
		"the address was passed on": {idClaims{"sub": "2"}, "", "linked to another account"},
		"another sign-in's nonce":   {idClaims{"nonce": "another"}, "", "no usable answer"},
		"another client's token":    {idClaims{"aud": "another"}, "", "no usable answer"},
		"an expired token":          {idClaims{"exp": 1}, "", "no usable answer"},
	} {
		t.Log(name)
		issuer.claim(test.changes, test.userInfo)
		visitor := site.Anonymous()
		visitor.Get(start).Expect(200, test.text)
		if test.text != signedIn {
			expectSignedOut(t, visitor)
		}
	}

	admin := site.As(auth.RoleAdmin)
	admin.Get("/users").Expect(200, "No known user 10", "finance@example.com 5")
	admin.Get("/audit?action=user.sign_in_failed&user=finance@example.com").Expect(200, "linked to another account", "method: single sign-on")
	turnOnTwoStep(t, admin)
	issuer.claim(idClaims{"email": "admin@example.com", "sub": "3"}, "")
	visitor := site.Anonymous()
	visitor.Get(start).Expect(200, "Enter your code")
	expectSignedOut(t, visitor)
}
