// Package catalog reads and moves the pointer from a table's name to its
// metadata.json, in a Hive Metastore or in one of iceberg-go's catalogs. It never
// repeats a write blindly, and never lets a catalog delete files.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/metastore"
)

// ErrConflict means that someone else changed the table first, and that nothing
// was changed by us.
var ErrConflict = errors.New("conflict")

// Table is an Iceberg table as a catalog had it at one moment.
type Table struct {
	Name metastore.Name
	// URI is the current metadata.json.
	URI  string
	UUID string
	// Metadata is nil if that file is gone.
	Metadata table.Metadata
	// Entry is nil outside a metastore.
	Entry *metastore.Table
	// Omitted lists the properties that were too long for Entry.
	Omitted []string
}

// Guard confirms, right before a write, that the lock which protects it is held.
type Guard func(context.Context) error

// Heritage is what a new entry takes over from a Hive table's.
type Heritage struct {
	Entry  *metastore.Table
	Grants []metastore.Grant
	// InHaste means that the name is absent meanwhile, and that [Hive.Relocate] will follow.
	InHaste bool
}

// Summary is what can be had cheaply about any table of a catalog.
type Summary struct {
	Name metastore.Name
	// UUID is empty for a Hive table.
	UUID       string
	Location   string
	Properties map[string]string
}

// Catalog holds Iceberg tables. Its writes fail with
// metastore.ErrOutcomeUnknown if they may have been applied, or may yet be.
type Catalog interface {
	// Load fails with metastore.ErrNotFound for a free name, and with
	// ErrNotIceberg if something else has it.
	Load(ctx context.Context, name metastore.Name) (*Table, error)
	// Register adds t, whose metadata is already stored. It fails with
	// metastore.ErrAlreadyExists if the name is taken.
	Register(ctx context.Context, t *Table, from Heritage) error
	// Commit applies updates if base is still current, or fails with ErrConflict.
	Commit(ctx context.Context, base *Table, updates []table.Update, guard Guard) (*Table, error)
	// Drop removes the entry and no file.
	Drop(ctx context.Context, t *Table) error
	// Home returns the folder for a namespace's new tables, or "" if it has none.
	Home(ctx context.Context, namespace string) (string, error)
	// Tables lists the names in a namespace. Not all need be Iceberg tables.
	Tables(ctx context.Context, namespace string) ([]string, error)
	// All yields every table.
	All(ctx context.Context) iter.Seq2[Summary, error]
}

// ErrNotIceberg means that a name belongs to something else than an Iceberg table.
var ErrNotIceberg = errors.New("not an Iceberg table")

// Confirm settles the outcome of a write that returned err, by reading back
// whether it was applied. Even a refusal is checked, as a metastore that repeats
// its own transaction can refuse what it has just done.
func Confirm(ctx context.Context, err error, applied func(context.Context) (bool, error)) error {
	if err == nil {
		return nil
	}
	// A write that got no reply may still arrive. It must not do so after the lock has gone.
	watchUntil, interrupted := time.Now(), ctx.Err
	if unanswered, ok := errors.AsType[interface {
		error
		WatchFor() time.Duration
	}](err); ok {
		watchUntil = watchUntil.Add(unanswered.WatchFor())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	pauses := []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond}
	for look := 0; look < len(pauses) || time.Now().Before(watchUntil) && interrupted() == nil; look++ {
		time.Sleep(pauses[min(look, len(pauses)-1)])
		done, readErr := applied(ctx)
		if done && readErr == nil {
			return nil
		}
		blind := readErr != nil && !errors.Is(readErr, metastore.ErrNotFound) && !errors.Is(readErr, ErrNotIceberg)
		if !errors.Is(err, metastore.ErrOutcomeUnknown) && (!blind || !mayBeOwnEffect(err)) {
			return err
		}
	}
	if !errors.Is(err, metastore.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w: %s", metastore.ErrOutcomeUnknown, err.Error()) // no longer a refusal
	}
	return fmt.Errorf("%w. Nothing was deleted: run the command again to settle it", err)
}

// mayBeOwnEffect reports whether a server, an SDK or a proxy that repeats a write would be
// refused in this way because the first attempt went through.
func mayBeOwnEffect(refusal error) bool {
	return errors.Is(refusal, metastore.ErrAlreadyExists) || errors.Is(refusal, metastore.ErrNotFound) || errors.Is(refusal, ErrConflict)
}

// isGone reports whether t's name is free, or has passed to another table.
func isGone(ctx context.Context, c Catalog, t *Table) (bool, error) {
	now, err := c.Load(ctx, t.Name)
	if errors.Is(err, metastore.ErrNotFound) || errors.Is(err, ErrNotIceberg) {
		return true, nil
	}
	return err == nil && now.UUID != t.UUID, err
}

// hasReached reports whether the table is, or has been, at t's metadata file.
func hasReached(ctx context.Context, c Catalog, t *Table) (bool, error) {
	now, err := c.Load(ctx, t.Name)
	if err != nil {
		return false, err
	}
	reached := now.URI == t.URI
	if now.Metadata != nil {
		for earlier := range now.Metadata.PreviousFiles() {
			reached = reached || earlier.MetadataFile == t.URI
		}
	}
	return reached, nil
}
