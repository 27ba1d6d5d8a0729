package journal

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Role is what an account is for.
type Role string

// The roles. There is a Clearing account for each source, and a Bank account for each bank account.
const (
	Clearing  Role = "clearing"
	InTransit Role = "in_transit"
	Bank      Role = "bank"
	Sales     Role = "sales"
	Refunds   Role = "refunds"
	Disputes  Role = "disputes"
	Fees      Role = "fees"
	Other     Role = "other"
	// Opening has an account of its own, and its postings are exported under the role Other.
	Opening Role = "opening"
)

// Roles lists every role, in the order of a trial balance.
func Roles() []Role {
	return []Role{Clearing, InTransit, Bank, Sales, Refunds, Disputes, Fees, Other, Opening}
}

// AccountKey says which account is meant, whatever it is called.
type AccountKey struct {
	Role  Role   `json:"role" enum:"clearing,in_transit,bank,sales,refunds,disputes,fees,other,opening"`
	Owner string `json:"owner" doc:"The source of a clearing account, or the bank account of a bank account. Otherwise empty."`
}

// Field is the account's part in the names of form fields, such as clearing:shop in code:clearing:shop.
func (k AccountKey) Field() string { return string(k.Role) + ":" + k.Owner }

func (k AccountKey) compare(other AccountKey) int {
	return cmp.Or(cmp.Compare(slices.Index(Roles(), k.Role), slices.Index(Roles(), other.Role)), cmp.Compare(k.Owner, other.Owner))
}

// Label names the account's purpose for people.
func (k AccountKey) Label() string { return k.standard().Name }

// Account is an account in the merchant's chart of accounts.
type Account struct {
	AccountKey
	Name string `json:"name" doc:"Left empty, the default. QuickBooks and hledger go by it."`
	Code string `json:"code" doc:"Left empty, the default. Xero goes by it."`
}

// standard is the account as it is until someone changes it.
func (k AccountKey) standard() Account {
	// A code follows from the owner's name alone, so that adding or removing a source never renumbers another.
	digest := sha256.Sum256([]byte(k.Owner))
	suffix := fmt.Sprintf("-%X", digest[:3])
	switch k.Role {
	case Clearing:
		return Account{k, "Clearing " + k.Owner, "616" + suffix}
	case InTransit:
		return Account{k, "Payouts in transit", "615"}
	case Bank:
		return Account{k, "Bank " + k.Owner, "090" + suffix}
	case Sales:
		return Account{k, "Sales", "200"}
	case Refunds:
		return Account{k, "Refunds", "210"}
	case Disputes:
		return Account{k, "Disputes", "220"}
	case Fees:
		return Account{k, "Payment fees", "404"}
	case Opening:
		return Account{k, "Opening balances", "840"}
	default:
		return Account{k, "Other provider activity", "850"}
	}
}
