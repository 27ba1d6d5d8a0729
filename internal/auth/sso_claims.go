package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// emailClaims are what an ID token or the UserInfo endpoint says of an address. A claim that is absent is nil.
type emailClaims struct {
	Email    string     `json:"email"`
	Verified *claimFlag `json:"email_verified"`
	// DomainVerified is the optional claim that Microsoft Entra ID has in place of email_verified.
	DomainVerified *claimFlag `json:"xms_edov"`
}

// claimFlag is a boolean that some issuers send as a string.
type claimFlag bool

func (f *claimFlag) UnmarshalJSON(value []byte) error {
	*f = string(value) == `true` || string(value) == `"true"`
	return nil
}

func (c emailClaims) verdict() *claimFlag { return cmp.Or(c.Verified, c.DomainVerified) }

func (c emailClaims) isVerified() bool { return c.verdict() != nil && bool(*c.verdict()) }

// readEmailClaims asks the UserInfo endpoint for what the ID token lacks. In the code flow an issuer
// may keep either claim out of the token (OpenID Connect Core, 5.4), as Okta does with email_verified.
func readEmailClaims(ctx context.Context, provider *oidc.Provider, token *oidc.IDToken, grant *oauth2.Token) (emailClaims, error) {
	var inToken, inInfo emailClaims
	if err := token.Claims(&inToken); err != nil {
		return emailClaims{}, fmt.Errorf("read the ID token's claims: %w", err)
	}
	if inToken.Email != "" && inToken.verdict() != nil || provider.UserInfoEndpoint() == "" {
		return inToken, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(grant))
	if err == nil {
		err = info.Claims(&inInfo)
	}
	if err != nil {
		return emailClaims{}, fmt.Errorf("read UserInfo: %w", err)
	}
	// An answer about another subject must not be used (OpenID Connect Core, 5.3.2).
	if info.Subject != token.Subject {
		return emailClaims{}, errors.New("UserInfo is about another subject than the ID token")
	}
	// UserInfo's verdict is about its own address, and must not vouch for a different one in the token.
	return emailClaims{Email: cmp.Or(inInfo.Email, inToken.Email), Verified: cmp.Or(inInfo.verdict(), inToken.verdict())}, nil
}
