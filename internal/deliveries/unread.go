package deliveries

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// A request to an unknown source, or one that its source cannot parse, has no search keys. Nothing is spent on it when it arrives,
// since anyone can send one. Search reads the newest instead, within limits that no number or size of them can raise.
const (
	// MaxUnread is how many deliveries of each of the unreadKinds are read.
	MaxUnread = 200
	// MaxUnreadBytes is how much of each body is read.
	MaxUnreadBytes = 16 << 10
)

// unreadKinds overlap, so that a flood of bad signatures does not hide a misspelt URL.
func unreadKinds() []Filter {
	return []Filter{{Decision: UnknownSource}, {Status: Rejected}, {Decision: Malformed}}
}

// FindUnread returns, newest first, the deliveries that are not known to name a payment, and have one of the
// listing.Readings of a text in their bodies as a whole word.
func FindUnread(ctx context.Context, db postgres.Querier, text string) ([]Delivery, error) {
	candidates := map[int64]Delivery{}
	for _, kind := range unreadKinds() {
		page, err := List(ctx, db, kind, listing.Request{Limit: MaxUnread})
		if err != nil {
			return nil, err
		}
		for _, d := range page.Rows {
			if d.PaymentID == "" {
				candidates[d.ID] = d
			}
		}
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	var words [][]byte
	for _, reading := range listing.Readings(text) {
		words = append(words, bytes.ToLower([]byte(reading)))
	}
	rows, _ := db.Query(ctx, `
		SELECT delivery_id, substring(body FOR $2::integer), packed FROM delivery_requests WHERE delivery_id = ANY ($1) ORDER BY delivery_id DESC`,
		postgres.FreshPlan, slices.Collect(maps.Keys(candidates)), MaxUnreadBytes) // ForEachRow returns the query's error.
	var found []Delivery
	var id int64
	var request StoredRequest
	_, err := pgx.ForEachRow(rows, []any{&id, &request.Body, &request.Packed}, func() error {
		if err := request.Open(); err != nil {
			return err
		}
		if lower := bytes.ToLower(request.Body[:min(len(request.Body), MaxUnreadBytes)]); slices.ContainsFunc(words, func(word []byte) bool { return hasWord(lower, word) }) {
			found = append(found, candidates[id])
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("search the bodies of unread deliveries: %w", err)
	}
	return found, nil
}

// hasWord reports whether word stands in text by itself, so that order 104 is not found in order 1042 or A-104.
func hasWord(text, word []byte) bool {
	joins := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }
	for from := 0; ; {
		at := bytes.Index(text[from:], word)
		if at < 0 {
			return false
		}
		start, end := from+at, from+at+len(word)
		if !joins(utf8.DecodeLastRune(text[:start])) && !joins(utf8.DecodeRune(text[end:])) {
			return true
		}
		from = end
	}
}
