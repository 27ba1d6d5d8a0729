package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// sabotage breaks the product from outside: by SQL run in the trial's database,
// or by an edit that only the trial's build sees. The zero sabotage does nothing.
type sabotage struct {
	name   string
	breaks Invariant
	sql    string
	// In file, the text before becomes after.
	file, before, after string
}

func trigger(when, condition, action string) string {
	return `CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + action + `; RETURN NEW; END $$;
		CREATE TRIGGER sabotage ` + when + ` FOR EACH ROW WHEN (` + condition + `) EXECUTE FUNCTION sabotage()`
}

func sabotages() []sabotage {
	const (
		writer, intake = "internal/deliveries/intake/writer.go", "internal/deliveries/intake/handler.go"
		someCredits    = `NEW.kind = 'credit' AND NEW.payment % 50 = 0`
	)
	return []sabotage{
		{
			name: "early-200", breaks: Stored, file: writer, before: "case writer <- a:",
			after: "case writer <- &arrival{incoming: a.incoming, Verdict: a.Verdict, headers: a.headers, sourcesVersion: a.sourcesVersion, done: a.done}: return nil",
		},
		{
			name: "standby-not-awaited", breaks: Stored, file: "internal/postgres/open.go",
			before: "SET jit = off;", after: "SET jit = off; SET synchronous_commit = local;",
		},
		{name: "lost-credit", breaks: CreditedOnce, sql: trigger(`BEFORE INSERT ON entries`, someCredits, `RETURN NULL`)},
		{
			name: "double-credit", breaks: CreditedOnce,
			sql: `DROP INDEX entries_one_credit; CREATE INDEX ON entries (payment);` + trigger(`AFTER INSERT ON entries`,
				someCredits+` AND NEW.id > 0`, `NEW.id = -NEW.id; INSERT INTO entries OVERRIDING SYSTEM VALUE SELECT NEW.*`),
		},
		{name: "wrong-amount", breaks: RightAmount, sql: trigger(`BEFORE INSERT ON entries`, someCredits, `NEW.amount = NEW.amount + 0.000001`)},
		{name: "failed-refund-kept", breaks: RightAmount, sql: trigger(`BEFORE INSERT ON entries`, `NEW.kind = 'refund' AND NEW.amount > 0`, `RETURN NULL`)},
		{
			name: "dispute-takes-all", breaks: RightAmount,
			sql: trigger(`BEFORE INSERT ON entries`, `NEW.kind = 'reversal'`, `NEW.amount = -(SELECT credited_amount FROM payments WHERE id = NEW.payment)`),
		},
		{name: "order-not-followed", breaks: HasItsOrder, sql: trigger(`BEFORE INSERT ON orders`, `NEW.payment_id <> ''`, `NEW.payment_term = NULL`)},
		{name: "dispute-stays-open", breaks: Listed, sql: trigger(`BEFORE INSERT ON disputes`, `NEW.status = 'won'`, `NEW.status = 'open'`)},
		{
			name: "silent-refund-failure", breaks: ShopUpToDate,
			sql: trigger(`BEFORE INSERT ON notifications`, `NEW.type = 'payment.refund_failed'`, `NEW.status = 'delivered'; NEW.next_attempt_at = NULL`),
		},
		{
			name: "credit-expired", breaks: NothingUnpaid, file: "internal/ledger/rules/settle.go",
			before: "if !p.Facts.IsPaid() {", after: "if !p.Facts.IsPaid() && p.Facts.State != payment.Expired {",
		},
		{
			name: "lost-notification", breaks: ShopHeard,
			sql: trigger(`BEFORE INSERT ON notifications`, `NEW.seq % 20 = 0`, `NEW.status = 'delivered'; NEW.next_attempt_at = NULL`),
		},
		{
			name: "new-id-on-retry", breaks: OneID,
			sql: trigger(`BEFORE UPDATE ON notifications`, `NEW.status = 'pending' AND NEW.attempts > OLD.attempts`, `NEW.id = NEW.id || 'x'`),
		},
		{name: "free-disputes", breaks: RightFees, sql: trigger(`BEFORE INSERT ON movements`, `NEW.kind = 'dispute'`, `NEW.fee = 0`)},
		{name: "dispute-as-refund", breaks: RightBalances, sql: trigger(`BEFORE INSERT ON movements`, `NEW.kind = 'dispute'`, `NEW.kind = 'refund'`)},
		{
			name: "one-sided-fee", breaks: BalancedJournal, file: "internal/journal/transaction.go",
			before: "settings.Account(holder), f.gross.Sub(f.fee))", after: "settings.Account(holder), f.gross)",
		},
		{name: "refunds-as-sales", breaks: RightJournal, file: "internal/journal/rule.go", before: "THEN 'refunds'", after: "THEN 'sales'"},
		{
			name: "failed-refund-not-returned", breaks: ProviderBalance,
			sql: trigger(`BEFORE INSERT ON movements`, `NEW.kind = 'refund' AND NEW.gross > 0`, `NEW.gross = 0`),
		},
		{
			name: "false-mismatch", breaks: NoMismatch,
			sql: trigger(`AFTER INSERT ON mismatches`, `NEW.state = 'repaired'`,
				`NEW.id = -NEW.id; NEW.kind = 'flagged'; NEW.subject = NEW.subject || NEW.id; NEW.state = 'open'; NEW.closed_at = NULL;
				INSERT INTO mismatches OVERRIDING SYSTEM VALUE SELECT NEW.*`),
		},
		{
			name: "drifting-total", breaks: Verified,
			sql: trigger(`BEFORE INSERT ON payments`, `NEW.standing = 'credited' AND NEW.source = 'qvard'`, `NEW.credited_amount = NEW.credited_amount + 1`),
		},
		{
			// The writer would survive a panic of its own.
			name: "crash-on-error", breaks: Recovers, file: writer,
			before: `wait.LogError(ctx, s.options.Logger, "storing deliveries", err)`, after: "if err != nil && ctx.Err() == nil { go panic(err) }",
		},
		{name: "500-on-error", breaks: OnlyTwoCodes, file: intake, before: ":= http.StatusServiceUnavailable", after: ":= http.StatusInternalServerError"},
		{name: "slow-503", breaks: AnswersInTime, file: intake, before: "WithTimeout(ctx, storeTimeout)", after: "WithTimeout(ctx, 4*storeTimeout)"},
		{
			// It holds a mebibyte for each webhook, and stops at 250 to spare the machine.
			name: "leak", breaks: BoundedMemory, file: intake, before: "func (s *Service) classify(set *sources.Set, in incoming) *arrival {",
			after: `var leaked = make(chan []byte, 250)
				func (s *Service) classify(set *sources.Set, in incoming) *arrival {
					if len(leaked) < cap(leaked) { select { case leaked <- bytes.Repeat([]byte{1}, 1<<20): default: } }`,
		},
	}
}

// Sabotages lists the ways to break the product on purpose.
func Sabotages() (names []string) {
	for _, s := range sabotages() {
		names = append(names, s.name)
	}
	return names
}

// Caught reports whether the trial found the violation that a sabotage should cause.
func (r Report) Caught(sabotageName string) bool {
	s, _ := findSabotage(sabotageName)
	return len(r.Violations[s.breaks]) > 0
}

func findSabotage(name string) (sabotage, error) {
	for _, s := range append(sabotages(), sabotage{}) {
		if s.name == name {
			return s, nil
		}
	}
	return sabotage{}, fmt.Errorf("there is no sabotage %q: choose from %s", name, strings.Join(Sabotages(), ", "))
}

func (s sabotage) plant(ctx context.Context, db *pgxpool.Pool) error {
	if s.sql == "" {
		return nil
	}
	if _, err := db.Exec(ctx, s.sql); err != nil {
		return fmt.Errorf("plant %s: %w", s.name, err)
	}
	return nil
}

// overlay writes the edited file into dir, and returns the flags that make go build use it.
func (s sabotage) overlay(ctx context.Context, dir string) ([]string, error) {
	if s.file == "" {
		return nil, nil
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return nil, fmt.Errorf("find the module: %w", err)
	}
	original := filepath.Join(strings.TrimSpace(string(root)), s.file)
	source, err := os.ReadFile(original)
	if err != nil {
		return nil, err
	}
	if strings.Count(string(source), s.before) != 1 {
		return nil, fmt.Errorf("the sabotage %s needs %q exactly once in %s", s.name, s.before, s.file)
	}
	edited, overlay := filepath.Join(dir, "sabotaged.go"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {original: edited}})
	return []string{"-overlay", overlay}, errors.Join(err,
		os.WriteFile(edited, []byte(strings.Replace(string(source), s.before, s.after, 1)), 0o600),
		os.WriteFile(overlay, mapping, 0o600))
}
