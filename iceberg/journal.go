package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/judge"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// stateVersion is the version of the journal, the marker, the claim and the
// history. A release reads every version up to its own.
const stateVersion = 1

const (
	maxStateBytes = 1 << 30
	// maxLedgerBytes is enough for 500 million files.
	maxLedgerBytes = 16 << 30
)

// The table properties that icelift keeps.
const (
	propertyPrefix = "icelift."
	// journalProperty is the URI of the current journal.
	journalProperty = propertyPrefix + "journal"
	// sharesProperty lists, as JSON, the Hive tables whose files the table uses.
	sharesProperty = propertyPrefix + "shares"
	// borrowedProperty lists, as JSON, folders that cover its files outside its location.
	borrowedProperty = propertyPrefix + "borrowed"
	// gcBeforeProperty keeps gc.enabled as it was before AddFiles turned it off.
	gcBeforeProperty = propertyPrefix + "gc-before"
	// rewrittenProperty is the URI of the records of the files that AddFiles rewrote.
	rewrittenProperty = propertyPrefix + "rewritten"
	// finalizedProperty is when a migrated table took over its files.
	finalizedProperty = propertyPrefix + "finalized"

	gcProperty      = "gc.enabled"
	mappingProperty = "schema.name-mapping.default"
)

// journal ties an Iceberg table to its source. Each commit writes a new one, and
// points journalProperty to it.
type journal struct {
	Version   int    `json:"version"`
	TableUUID string `json:"table_uuid"`
	// Source is the Hive table's own name, and Backup its name after the switch.
	Source string `json:"source"`
	Backup string `json:"backup,omitempty"`
	// Former is the Iceberg table's name before a cutover.
	Former string `json:"former,omitempty"`
	// Entry is the whole Hive entry, less secrets, in the metastore's encoding.
	Entry []byte `json:"entry"`
	// Outside lists the folders of its partitions outside its location.
	Outside []string `json:"outside,omitempty"`
	// Delta means that the source's files are those of its Delta log, whatever its entry says.
	Delta bool `json:"delta,omitempty"`
	// DropDeletes says whether DROP TABLE deleted the Hive table's files.
	DropDeletes bool `json:"drop_deletes"`

	// Allow and TimeZone keep holding for files that come later.
	Allow    []finding.Code `json:"allow,omitempty"`
	TimeZone string         `json:"time_zone,omitempty"`
	// Folders are the table's own data and metadata folders.
	Folders []string `json:"folders"`

	// Ledger is the URI of the source's records, which index Manifests.
	Ledger    string       `json:"ledger"`
	Manifests []string     `json:"manifests"`
	Memory    judge.Memory `json:"memory"`
	Rewriting *rewriting   `json:"rewriting,omitempty"`
	// Rules sums up what the verdicts depended on, besides the Iceberg schema.
	Rules string `json:"rules"`
	// Definition is a hash of the source's columns, keys and location.
	Definition string `json:"definition"`

	// SnapshotID and SchemaID are those of our last commit, made at Synced.
	SnapshotID int64     `json:"snapshot_id,string"`
	SchemaID   int       `json:"schema_id"`
	Synced     time.Time `json:"synced"`
	// Diverged means that others had changed rows or the schema before then.
	Diverged bool `json:"diverged,omitempty"`
	// Frozen means that applications wrote both tables until the cutover, so the
	// source's later files are already in the table in another form.
	Frozen bool `json:"frozen,omitempty"`
	// SourceShort means that a rollback found files of the source gone, and no sync has come since.
	SourceShort bool `json:"source_short,omitempty"`
	// Retired lists our earlier snapshots, oldest first.
	Retired []retired `json:"retired,omitempty"`

	// Draft is the table's metadata while no catalog has it yet.
	Draft json.RawMessage `json:"draft,omitempty"`

	uri string
	// source is the last reading of the source in this run, or nil.
	source *scan.Source
}

// retired is a snapshot, and the files that no later one needs.
type retired struct {
	SnapshotID int64    `json:"snapshot_id,string"`
	Files      []string `json:"files"`
}

// ownFolder is the only place in which icelift deletes files of its own accord.
func ownFolder(location, tableUUID string) string {
	return storage.Join(location, scan.HiddenFolder, tableUUID)
}

// decodeState reads stored JSON whose format this release must know.
func decodeState[T any](data []byte, what string) (*T, error) {
	var header struct {
		Version int `json:"version"`
	}
	state := new(T)
	err := json.Unmarshal(data, &header)
	if err == nil && header.Version > stateVersion {
		return nil, fmt.Errorf("%s has format version %d: upgrade icelift", what, header.Version)
	}
	if err == nil && header.Version < 1 {
		err = errors.New("it has no version")
	}
	if err == nil {
		err = json.Unmarshal(data, state)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", what, err)
	}
	return state, nil
}

func readState[T any](ctx context.Context, store storage.Store, uri string) (*T, error) {
	data, err := storage.ReadAll(ctx, store, uri, maxStateBytes)
	if err != nil {
		return nil, err
	}
	return decodeState[T](data, storage.Redact(uri))
}

// journalOf returns nil for a table that is not ours, and for one whose journal is
// gone. A property that was copied from another table does not count.
func (j *Job) journalOf(ctx context.Context, t *catalog.Table) (*journal, error) {
	if t.Metadata == nil {
		return nil, nil
	}
	uri := t.Metadata.Properties()[journalProperty]
	if uri == "" || !storage.Contains(ownFolder(t.Metadata.Location(), t.UUID), uri) {
		return nil, nil
	}
	found, err := readState[journal](ctx, j.store, uri)
	if errors.Is(err, fs.ErrNotExist) {
		if now, err := j.catalog.Load(ctx, t.Name); err == nil && now.URI != t.URI {
			return nil, errStartOver // a later commit replaced it
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	found.uri = uri
	if err := found.checkFolders(t); err != nil {
		return nil, err
	}
	j.opaque = found.Rewriting.onCluster()
	return found, nil
}

func (j *Job) ledgerOf(ctx context.Context, of *journal) (ledger, error) {
	return j.readLedger(ctx, of.Ledger, len(of.Manifests))
}

func (j *Job) readLedger(ctx context.Context, uri string, homes int) (ledger, error) {
	data, err := storage.ReadAll(ctx, j.store, uri, maxLedgerBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", errStartOver, err)
	}
	if err != nil {
		return nil, err
	}
	l, err := decodeLedger(data, homes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", uri, err)
	}
	return l, nil
}

// hiveName returns the name that the Hive entry has now.
func (r *journal) hiveName() (metastore.Name, error) {
	if r.Backup != "" {
		return metastore.ParseName(r.Backup)
	}
	return metastore.ParseName(r.Source)
}

// divergence says how a table's rows or schema were changed by others since our
// last commit, or returns "". Compactions do not count.
func (r *journal) divergence(metadata table.Metadata) string {
	if r.Diverged {
		return "its rows or schema were changed through Iceberg"
	}
	if metadata.CurrentSchema().ID != r.SchemaID {
		return "its schema was changed through Iceberg"
	}
	for name, ref := range metadata.Refs() {
		for id := &ref.SnapshotID; id == nil || *id != r.SnapshotID; {
			var snapshot *table.Snapshot
			if id != nil {
				snapshot = metadata.SnapshotByID(*id)
			}
			switch {
			case name != table.MainBranch && id != nil && r.retires(*id):
				id = &r.SnapshotID // a tag on one of our earlier snapshots
				continue
			case snapshot == nil || snapshot.Summary == nil:
				return fmt.Sprintf("the history of %s no longer shows what was changed through Iceberg", name)
			case snapshot.Summary.Operation != table.OpReplace:
				at := time.UnixMilli(snapshot.TimestampMs).UTC().Format(time.RFC3339)
				added, _ := summaryCount(snapshot, "added-records")
				deleted, _ := summaryCount(snapshot, "deleted-records")
				return fmt.Sprintf("its rows were changed through Iceberg, last on %s at %s (%s: %d rows added, %d removed)",
					name, at, snapshot.Summary.Operation, added, deleted)
			}
			id = snapshot.ParentSnapshotID
		}
	}
	return ""
}

func (r *journal) retires(snapshotID int64) bool {
	for _, old := range r.Retired {
		if old.SnapshotID == snapshotID {
			return true
		}
	}
	return false
}

// isUndone reports whether an engine has set the table back to before our last commit.
func (r *journal) isUndone(metadata table.Metadata) bool {
	ancestors, _ := ancestorsOf(metadata)
	for _, snapshot := range ancestors {
		if snapshot.SnapshotID == r.SnapshotID {
			break
		}
		if snapshot.ParentSnapshotID == nil || r.retires(snapshot.SnapshotID) {
			return true
		}
	}
	return false
}

// onlyWeUseRetired reports whether no engine can have built on one of our earlier
// snapshots, and so have come to need its files.
func (r *journal) onlyWeUseRetired(metadata table.Metadata) bool {
	for _, snapshot := range metadata.Snapshots() {
		parent := snapshot.ParentSnapshotID
		ours := snapshot.SnapshotID == r.SnapshotID || r.retires(snapshot.SnapshotID)
		if !ours && (parent == nil || r.retires(*parent) || metadata.SnapshotByID(*parent) == nil) {
			return false
		}
	}
	return !r.isUndone(metadata)
}

// untouched reports whether every snapshot of the table is ours.
func (r *journal) untouched(metadata table.Metadata) bool {
	for _, snapshot := range metadata.Snapshots() {
		if snapshot.SnapshotID != r.SnapshotID && !r.retires(snapshot.SnapshotID) {
			return false
		}
	}
	return !r.Diverged
}
