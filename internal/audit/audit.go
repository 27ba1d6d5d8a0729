// Package audit records who did what. The database refuses to change an entry.
package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"tallyhook/internal/postgres"
)

// Actor identifies who acted, and never passes to anyone else. For a user it is the e-mail address, which is
// unique and cannot be changed. For a token it is "token:shop", or "token:shop (id 7)" if an earlier one had that name.
type Actor string

const (
	// System is the actor of what the server does by itself or from the command line.
	System Actor = "system"
	// Anonymous is the actor of a failed sign-in.
	Anonymous Actor = "anonymous"
)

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

var actionSet = postgres.Set[Action]{
	postgres.Col("actor", "text", func(a Action) string { return string(a.Actor) }),
	postgres.Col("action", "text", func(a Action) string { return a.Name }),
	postgres.Col("subject", "text", func(a Action) string { return a.Subject }),
	postgres.Col("reason", "text", func(a Action) string { return a.Reason }),
}

// Record appends an entry for each action. Pass the transaction that makes the change.
func Record(ctx context.Context, tx postgres.Querier, actions ...Action) error {
	if len(actions) == 0 {
		return nil
	}
	before, after := make([][]byte, len(actions)), make([][]byte, len(actions))
	for i, action := range actions {
		if err := cmp.Or(encode(action.Before, &before[i]), encode(action.After, &after[i])); err != nil {
			return fmt.Errorf("encode audit entry %s: %w", action.Name, err)
		}
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO audit_entries (actor, action, subject, reason, before, after)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::json[], $6::json[])`, append(actionSet.Args(actions), before, after)...)
	if err != nil {
		return fmt.Errorf("write audit entry %s: %w", actions[0].Name, err)
	}
	return nil
}

// encode leaves a missing state NULL.
func encode(state any, into *[]byte) (err error) {
	if state != nil {
		*into, err = json.Marshal(state)
	}
	return err
}
