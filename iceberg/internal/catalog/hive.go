package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/storage"
)

// Hive keeps Iceberg tables in a metastore, as Java's HiveCatalog does.
type Hive struct {
	Client *metastore.Client
	Store  storage.Store
}

// IsIceberg reports whether an entry points to Iceberg table metadata.
func IsIceberg(entry *metastore.Table) bool {
	return strings.EqualFold(entry.Parameters[tableTypeKey], "ICEBERG") && entry.Parameters[metadataKey] != ""
}

func uuidOf(entry *metastore.Table) string {
	if !IsIceberg(entry) {
		return ""
	}
	return entry.Parameters["uuid"]
}

// Load implements Catalog.
func (h *Hive) Load(ctx context.Context, name metastore.Name) (*Table, error) {
	entry, err := h.Client.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return h.Open(ctx, entry)
}

// Open is Load for an entry that was just read.
func (h *Hive) Open(ctx context.Context, entry *metastore.Table) (*Table, error) {
	if !IsIceberg(entry) {
		return nil, fmt.Errorf("%s: %w", entry.FullName(), ErrNotIceberg)
	}
	t := &Table{Name: entry.FullName(), URI: entry.Parameters[metadataKey], UUID: uuidOf(entry), Entry: entry}
	metadata, err := ReadMetadata(ctx, h.Store, t.URI)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	t.Metadata, t.UUID = metadata, metadata.TableUUID().String()
	return t, nil
}

// Register implements Catalog.
func (h *Hive) Register(ctx context.Context, t *Table, from Heritage) error {
	create := func(limit int) error {
		t.Entry = newEntry(t.Name, from.Entry)
		t.Omitted = describe(t.Entry, t, nil, limit)
		if from.InHaste {
			t.Entry.Storage.Location = provisionalLocation(t)
		}
		err := h.Client.CreateTable(ctx, t.Entry, &metastore.CreateOptions{Grants: from.Grants})
		return Confirm(ctx, err, func(ctx context.Context) (bool, error) { return hasReached(ctx, h, t) })
	}
	// A second try is safe whatever became of the first: only one can succeed, and
	// both point to the same file.
	err := create(parameterLimit)
	if err != nil && !errors.Is(err, metastore.ErrAlreadyExists) && exceeds(t.Entry, oldParameterLimit) {
		first := err
		if err = create(oldParameterLimit); err != nil && errors.Is(first, metastore.ErrOutcomeUnknown) {
			return first
		}
	}
	return err
}

// Commit implements Catalog. The caller holds the table's lock.
func (h *Hive) Commit(ctx context.Context, base *Table, updates []table.Update, guard Guard) (*Table, error) {
	next, err := Successor(base, updates)
	if err != nil {
		return nil, err
	}
	if err := WriteMetadata(ctx, h.Store, next); err != nil {
		return nil, err
	}
	err = h.point(ctx, base, next, guard, parameterLimit)
	if errors.Is(err, metastore.ErrRejected) && exceeds(next.Entry, oldParameterLimit) {
		err = h.point(ctx, base, next, guard, oldParameterLimit)
	}
	if err != nil {
		if !errors.Is(err, metastore.ErrOutcomeUnknown) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
			defer cancel()
			_ = h.Store.Delete(ctx, next.URI) // we have just made it, and nothing refers to it
		}
		return nil, err
	}
	deleteOldMetadata(ctx, h.Store, base, next)
	return next, nil
}

func (h *Hive) point(ctx context.Context, base, next *Table, guard Guard, limit int) error {
	entry, err := h.Client.Table(ctx, base.Name)
	if errors.Is(err, metastore.ErrNotFound) || err == nil && entry.Parameters[metadataKey] != base.URI {
		return fmt.Errorf("%w: %s was changed by someone else", ErrConflict, base.Name)
	}
	if err != nil {
		return err
	}
	if wasShortened(entry, base) {
		limit = oldParameterLimit
	}
	next.Entry = entry
	next.Omitted = describe(entry, next, base, limit)
	if err := guard(ctx); err != nil {
		return err
	}
	// Some writers rely on this check and take no lock. It also stops this call if it comes late.
	err = h.Client.AlterTable(ctx, base.Name, entry, &metastore.AlterOptions{ExpectedKey: metadataKey, ExpectedValue: base.URI})
	if IsOutdated(err) {
		err = fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return Confirm(ctx, err, func(ctx context.Context) (bool, error) { return hasReached(ctx, h, next) })
}

// IsOutdated reports whether an alter was refused because its expected parameter had changed.
func IsOutdated(err error) bool {
	return errors.Is(err, metastore.ErrRejected) && says(err, "The table has been modified")
}

// Drop implements Catalog.
func (h *Hive) Drop(ctx context.Context, t *Table) error {
	return Confirm(ctx, h.Client.DropTable(ctx, t.Name, nil), func(ctx context.Context) (bool, error) { return isGone(ctx, h, t) })
}

// Home implements Catalog.
func (h *Hive) Home(ctx context.Context, namespace string) (string, error) {
	database, err := h.Client.Database(ctx, namespace)
	if err != nil {
		return "", err
	}
	return database.Location, nil
}

// Tables implements Catalog.
func (h *Hive) Tables(ctx context.Context, namespace string) ([]string, error) {
	return h.Client.Tables(ctx, namespace)
}

// All implements Catalog. It yields Hive tables too.
func (h *Hive) All(ctx context.Context) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		databases, err := h.Client.Databases(ctx)
		for _, database := range databases {
			var entries []*metastore.Table
			if entries, err = h.Entries(ctx, database); errors.Is(err, metastore.ErrNotFound) {
				err = nil // dropped meanwhile
			} else if err != nil {
				break
			}
			for _, entry := range entries {
				if !yield(Summary{entry.FullName(), uuidOf(entry), scan.Location(entry), entry.Parameters}, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Summary{}, err)
		}
	}
}

// Entries returns all entries of a database.
func (h *Hive) Entries(ctx context.Context, database string) ([]*metastore.Table, error) {
	tables, err := h.Client.Tables(ctx, database)
	if err != nil {
		return nil, err
	}
	names := make([]metastore.Name, len(tables))
	for i, name := range tables {
		names[i] = metastore.Name{Database: database, Table: name}
	}
	return h.Client.TablesByName(ctx, names)
}
