// Package audit records who did what. The database refuses to change an entry.
package audit

import (
	"context"
	"encoding/json"
	"fmt"

	"tallyhook/internal/postgres"
)

// Actor is who acted: a user's e-mail address, "token:" and a token's name, or System.
type Actor string

// System is the actor of what the server does by itself or from the command line.
const System Actor = "system"

// Action is one thing that an actor did.
type Action struct {
	Actor Actor
	// Name is the noun and the verb, such as "mismatch.approve".
	Name string
	// Subject is the noun and its id, such as "mismatch 12".
	Subject string
	Reason  string
	// Before and After are stored as JSON. They must hold no secret.
	Before, After any
}

// Record appends an entry. Pass the transaction that makes the change.
func Record(ctx context.Context, tx postgres.Querier, action Action) error {
	var states [2][]byte
	for i, state := range []any{action.Before, action.After} {
		if state == nil {
			continue
		}
		encoded, err := json.Marshal(state)
		if err != nil {
			return fmt.Errorf("encode audit entry %s: %w", action.Name, err)
		}
		states[i] = encoded
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO audit_entries (actor, action, subject, reason, before, after) VALUES ($1, $2, $3, $4, $5, $6)`,
		action.Actor, action.Name, action.Subject, action.Reason, states[0], states[1])
	if err != nil {
		return fmt.Errorf("write audit entry %s: %w", action.Name, err)
	}
	return nil
}
