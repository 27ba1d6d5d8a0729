package sources

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
)

// Put creates a source or replaces the whole of it. It is in force, on every server, when Put returns.
func (s *Store) Put(ctx context.Context, actor audit.Actor, name string, spec Spec) (*Source, error) {
	return s.save(ctx, actor, name, func(*Set) (Spec, error) { return spec, nil })
}

// Create is Put for a name that must be new.
func (s *Store) Create(ctx context.Context, actor audit.Actor, name string, spec Spec) (*Source, error) {
	return s.save(ctx, actor, name, func(set *Set) (Spec, error) {
		if set.Find(name) != nil {
			return Spec{}, fault.At("name", fault.New(fault.Conflict, "There is already a source named %q.", name))
		}
		return spec, nil
	})
}

// Changed returns the source's Spec after a change.
func (s *Source) Changed(change func(*Spec)) Spec {
	spec := s.spec()
	change(&spec)
	return spec
}

// RetireSecret stops accepting one secret. The last one cannot be retired.
func (s *Store) RetireSecret(ctx context.Context, actor audit.Actor, name string, number int) (*Source, error) {
	return s.save(ctx, actor, name, func(set *Set) (Spec, error) {
		source, err := set.Get(name)
		if err != nil {
			return Spec{}, err
		}
		index := slices.IndexFunc(source.Secrets, func(secret Secret) bool { return secret.Number == number })
		if index < 0 {
			return Spec{}, fault.New(fault.Conflict, "Secret %d is already retired.", number)
		}
		if len(source.Secrets) == 1 {
			return Spec{}, fault.New(fault.Invalid, "Secret %d is the only one. Add a new secret first.", number)
		}
		return source.Changed(func(spec *Spec) { spec.Secrets = slices.Delete(spec.Secrets, index, index+1) }), nil
	})
}

// Remove deletes a source and its secrets. Its history, keys and credits stay under its name.
// ifMatch is as in a Revision.
func (s *Store) Remove(ctx context.Context, actor audit.Actor, name string, ifMatch ...string) error {
	return s.change(ctx, func(tx pgx.Tx, set *Set) error {
		source, err := set.Get(name)
		if err != nil {
			return err
		}
		if err := set.checkETag(name, ifMatch); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM sources WHERE name = $1`, name); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "source.remove", Subject: "source " + name, Before: source})
	})
}

// Reseal encrypts every source's secrets under the current key.
func (s *Store) Reseal(ctx context.Context) error {
	return s.change(ctx, func(tx pgx.Tx, set *Set) error {
		for _, source := range set.All() {
			if err := s.write(ctx, tx, source); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) save(ctx context.Context, actor audit.Actor, name string, specify func(*Set) (Spec, error)) (saved *Source, err error) {
	err = s.change(ctx, func(tx pgx.Tx, set *Set) error {
		spec, err := specify(set)
		if err != nil {
			return err
		}
		action := audit.Action{Actor: actor, Name: "source.create", Subject: "source " + name}
		before := &Source{CreatedAt: s.now().Truncate(time.Microsecond)} // As the database keeps it.
		if existing := set.Find(name); existing != nil {
			before, action.Name, action.Before = existing, "source.update", existing
		}
		if saved, err = build(name, spec, before, s.now()); err != nil {
			return err
		}
		saved.CreatedAt, action.After = before.CreatedAt, saved
		if saved.ETag, err = s.etagOf(saved); err != nil {
			return err
		}
		if err := s.write(ctx, tx, saved); err != nil {
			return err
		}
		return audit.Record(ctx, tx, action)
	})
	return saved, err
}

// change runs one edit at a time across all servers, and raises the version.
func (s *Store) change(ctx context.Context, edit func(pgx.Tx, *Set) error) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM sources_version FOR UPDATE`); err != nil {
			return err
		}
		set, err := s.CurrentIn(ctx, tx)
		if err != nil {
			return err
		}
		if err := edit(tx, set); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE sources_version SET version = version + 1`)
		return err
	})
	if err == nil {
		_, err = s.Current(ctx)
	}
	return err
}
