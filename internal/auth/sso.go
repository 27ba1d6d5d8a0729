package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/jackc/pgx/v5"
	"golang.org/x/oauth2"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	ssoCookie     = "tallyhook_sso"
	ssoLife       = 10 * time.Minute
	issuerTimeout = 10 * time.Second
	maxNextBytes  = 1500
)

// SSOConfig names an OpenID Connect issuer and our client there. The zero SSOConfig turns single sign-on off.
type SSOConfig struct {
	Issuer, ClientID, ClientSecret string
}

type singleSignOn struct {
	config SSOConfig
	client *http.Client
	// provider is discovered at first use, so that webhooks are received even while the issuer is down.
	provider atomic.Pointer[oidc.Provider]
}

type ssoIdentity struct {
	subject, email string
	// verified is whether the issuer vouches for email.
	verified bool
}

func newSingleSignOn(config SSOConfig) (*singleSignOn, error) {
	if config != (SSOConfig{}) && (config.Issuer == "" || config.ClientID == "") {
		return nil, errors.New("single sign-on needs both an issuer and a client id")
	}
	return &singleSignOn{config: config, client: &http.Client{Timeout: issuerTimeout}}, nil
}

// HasSSO reports whether single sign-on is set up.
func (a *Accounts) HasSSO() bool { return a.sso.config.Issuer != "" }

// BeginSSO returns the issuer's address to send the browser to. FinishSSO gives next back.
func (a *Accounts) BeginSSO(w http.ResponseWriter, r *http.Request, returnURL, next string) (string, error) {
	_, client, err := a.sso.discover(r.Context(), returnURL)
	if err != nil {
		return "", err
	}
	if len(next) > maxNextBytes {
		next = "/"
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	if err := a.cookies.Set(w, r, ssoCookie, strings.Join([]string{state, nonce, verifier, next}, " "), ssoLife); err != nil {
		return "", err
	}
	return client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// FinishSSO signs in the user whom the issuer vouches for. It never creates a user.
func (a *Accounts) FinishSSO(w http.ResponseWriter, r *http.Request, returnURL string) (next string, needsCode bool, err error) {
	identity, next, err := a.returningIdentity(w, r, returnURL)
	if err == nil && !identity.verified {
		err = fault.New(fault.Forbidden, "The identity provider has not verified your e-mail address.")
	}
	if err == nil {
		err = a.startSignIn(w, r, bySSO, func(tx pgx.Tx) (User, bool, error) {
			user, err := bindIdentity(r.Context(), tx, identity)
			needsCode = user.TOTP
			return user, needsCode, err
		})
	}
	return next, needsCode, a.auditFailure(r, identity.email, bySSO, err)
}

// returningIdentity checks that r ends a sign-in that its browser began, and asks the issuer whose it is.
func (a *Accounts) returningIdentity(w http.ResponseWriter, r *http.Request, returnURL string) (identity ssoIdentity, next string, err error) {
	query := r.URL.Query()
	var begun [4]string
	copy(begun[:], strings.SplitN(a.cookies.Get(r, ssoCookie), " ", len(begun)))
	state, nonce, verifier, next := begun[0], begun[1], begun[2], begun[3]
	if state == "" || query.Get("state") != state {
		return ssoIdentity{}, "", fault.New(fault.Invalid, "This sign-in did not start in this browser, or took too long. Try again.")
	}
	a.cookies.Clear(w, r, ssoCookie)
	if refusal := query.Get("error"); refusal != "" {
		return ssoIdentity{}, "", fault.New(fault.Forbidden, "The identity provider refused the sign-in: %.100s.", refusal)
	}
	identity, err = a.sso.identify(r.Context(), returnURL, query.Get("code"), nonce, verifier)
	return identity, next, err
}

// bindIdentity ties a user to the first subject that signs in with their
// address, so that whoever is given that address later does not become them.
func bindIdentity(ctx context.Context, tx pgx.Tx, identity ssoIdentity) (User, error) {
	user, err := findUser(ctx, tx, "email = $1 AND NOT disabled FOR UPDATE", identity.email)
	if fault.KindOf(err) == fault.NotFound {
		return User{}, fault.New(fault.Forbidden, "%.254s is not a user here. Ask an admin for an invitation.", identity.email)
	}
	if err != nil {
		return User{}, err
	}
	_, err = postgres.One(ctx, tx, pgx.RowTo[bool],
		fault.New(fault.Forbidden, "%s is linked to another account at the identity provider. Ask an admin to reset your sign-in.", user.Email), `
		UPDATE users SET sso_subject = $2 WHERE id = $1 AND coalesce(sso_subject = $2, true) RETURNING true`, user.ID, identity.subject)
	if err != nil {
		return User{}, err
	}
	_, err = cancelLinks(ctx, tx, user.actor(), "The user signed in with single sign-on.", "user_id = $1", user.ID)
	return user, err
}

func (s *singleSignOn) discover(ctx context.Context, returnURL string) (*oidc.Provider, *oauth2.Config, error) {
	if s.config.Issuer == "" {
		return nil, nil, fault.New(fault.NotFound, "Single sign-on is not set up on this server.")
	}
	provider := s.provider.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, s.client), s.config.Issuer); err != nil {
			return nil, nil, issuerFailed(err)
		}
		s.provider.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: s.config.ClientID, ClientSecret: s.config.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: returnURL, Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

func (s *singleSignOn) identify(ctx context.Context, returnURL, code, nonce, verifier string) (ssoIdentity, error) {
	ctx = oidc.ClientContext(ctx, s.client)
	provider, client, err := s.discover(ctx, returnURL)
	if err != nil {
		return ssoIdentity{}, err
	}
	grant, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return ssoIdentity{}, issuerFailed(err)
	}
	signed, _ := grant.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: s.config.ClientID}).Verify(ctx, signed)
	if err != nil {
		return ssoIdentity{}, issuerFailed(err)
	}
	if token.Nonce != nonce {
		return ssoIdentity{}, issuerFailed(errors.New("the ID token has another sign-in's nonce"))
	}
	claims, err := readEmailClaims(ctx, provider, token, grant)
	if err != nil {
		return ssoIdentity{}, issuerFailed(err)
	}
	if claims.Email == "" {
		return ssoIdentity{}, fault.New(fault.Forbidden, "The identity provider did not send your e-mail address.")
	}
	return ssoIdentity{subject: token.Issuer + " " + token.Subject, email: postgres.Storable(foldEmail(claims.Email)), verified: claims.isVerified()}, nil
}

func issuerFailed(cause error) error {
	return fmt.Errorf("%w (%w)",
		fault.New(fault.Unavailable, "The identity provider gave no usable answer. The server's log has the cause."), cause)
}
