package stripe

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const (
	accountHeader = "Stripe-Account"
	// allAccounts is the value of connected_accounts that asks Stripe for them.
	allAccounts = "all"
)

// accountID is strict, because the id goes into a header. Stripe's ids have at most 255 characters.
var accountID = regexp.MustCompile(`^acct_\w{1,250}$`)

func connectSettings() []provider.Setting {
	return []provider.Setting{{
		Name: "connected_accounts", Label: "Connected accounts to read", Group: "Connect",
		Help: "Runs read every connected account that a payment has named. Add others as acct_… ids with commas between them, or enter all.",
	}, {
		Name: "former_accounts", Label: "Connected accounts to leave out", Group: "Connect",
		Help: "Runs skip these accounts, such as those that have left your platform.",
	}}
}

// connect is what an adapter knows of Stripe Connect.
type connect struct {
	// account is the connected account that the adapter reads. It is empty for the platform's own.
	account       string
	platform      *remote.Client
	added, former []string
	listsAll      bool
}

func newConnect(platform *remote.Client, values map[string]string) (c connect, err error) {
	c.platform, c.listsAll = platform, strings.EqualFold(values["connected_accounts"], allAccounts)
	if !c.listsAll {
		if c.added, err = accountsIn(values, "connected_accounts"); err != nil {
			return c, err
		}
	}
	c.former, err = accountsIn(values, "former_accounts")
	return c, err
}

func accountsIn(values map[string]string, setting string) ([]string, error) {
	ids := strings.FieldsFunc(values[setting], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, id := range ids {
		if !accountID.MatchString(id) {
			return nil, provider.RefuseSetting(setting, "has %.60q, which is not an account id such as acct_1A2b3C.", id)
		}
	}
	return ids, nil
}

// in returns the adapter of a connected account, or the platform's for none.
func (a *adapter) in(account string) *adapter {
	connected := *a
	if connected.account, connected.api = account, a.platform; account != "" {
		connected.api = a.platform.WithHeader(accountHeader, account)
	}
	return &connected
}

func (a *adapter) WithStore(account string) provider.Lister { return connectedAccount{a.in(account)} }

// connectedAccount lists what one connected account holds, and marks it as that account's.
type connectedAccount struct{ *adapter }

func (c connectedAccount) List(ctx context.Context, since, until time.Time) remote.Pages {
	return c.marked(c.adapter.List(ctx, since, until))
}

func (c connectedAccount) ListRecords(ctx context.Context, since, until time.Time) remote.Pages {
	return c.marked(c.adapter.ListRecords(ctx, since, until))
}

func (c connectedAccount) marked(list remote.Pages) remote.Pages {
	return func(yield func([]payment.Report, error) bool) {
		for reports, err := range list {
			for i := range reports {
				reports[i] = ofAccount(reports[i], c.account)
			}
			if !yield(reports, c.orNoAccess(err)) {
				return
			}
		}
	}
}

// fetchConnected makes every request of a look-up in the connected account that it names.
func (a *adapter) fetchConnected(ctx context.Context, lookup provider.Lookup) (payment.Report, error) {
	connected := a.in(lookup.Store)
	report, err := connected.Fetch(ctx, lookup)
	if err != nil {
		return payment.Report{}, connected.orNoAccess(err)
	}
	return ofAccount(report, lookup.Store), nil
}

// ConnectedAccounts asks Stripe only once the known ones have been taken.
func (a *adapter) ConnectedAccounts(ctx context.Context, named []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		met := map[string]bool{}
		offer := func(id string) bool {
			wanted := !met[id] && !slices.Contains(a.former, id)
			met[id] = true
			return !wanted || yield(id, nil)
		}
		for _, id := range slices.Concat(named, a.added) {
			if !offer(id) {
				return
			}
		}
		if !a.listsAll {
			return
		}
		for page, err := range remote.Walk(time.Time{}, time.Time{}, func(cursor string) (remote.Page, error) {
			return a.platform.CursorPage(ctx, "/accounts", nil, cursor, placeInList)
		}) {
			if err != nil {
				yield("", err)
				return
			}
			for _, listed := range page {
				if !accountID.MatchString(listed.PaymentID) {
					yield("", fmt.Errorf("the provider listed %.60q, which is not an account id", listed.PaymentID))
					return
				}
				if !offer(listed.PaymentID) {
					return
				}
			}
		}
	}
}

// eventAccount reads the connected account of an event. A thin one has only its context,
// which is a path of accounts whose last is the one that the event is about.
func eventAccount(body payload.Value) string {
	account := body.ID("account")
	if path := body.Text("context"); account == "" && isThin(body) {
		account = path[strings.LastIndex(path, "/")+1:]
	}
	if account != "" && !accountID.MatchString(account) {
		body.Fail("The event's account, %.60q, is not an account id.", account)
		return ""
	}
	return account
}

// ofAccount marks a report as a connected account's, if account is one.
func ofAccount(report payment.Report, account string) payment.Report {
	report.Store, report.Connected = account, account != ""
	return report
}

// orNoAccess names the connected account that refused a request. Stripe answers 403 account_invalid once its access is revoked.
func (a *adapter) orNoAccess(err error) error {
	refusal := remote.RefusedWith(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden)
	if a.account != "" && refusal != nil && refusal.JSON && (refusal.Status == http.StatusForbidden || refusal.Code == "account_invalid") {
		return &provider.NoAccessError{Account: a.account}
	}
	return err
}
