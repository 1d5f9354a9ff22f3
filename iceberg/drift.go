package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

const examplesKept = 5

// drift is how a source's files differ from those of the last commit.
type drift struct {
	source *scan.Source
	// known holds the files of that commit.
	known ledger
	// late holds the files that are new or replaced, and examples names a few.
	late     ledger
	examples []string
	// oldest is when the first of them was written.
	oldest time.Time
	// same holds the files that have not changed, and removed those that are gone.
	same, removed ledger
	// overwritten holds the rewritten files whose names other files have now.
	overwritten ledger
	// superseded lists the unchanged files that were rewritten, once the table is switched.
	superseded supersededList
}

// drift lists the source and reads no footer. With no entry, it takes all that lies
// under the folders that the journal remembers.
func (j *Job) drift(ctx context.Context, t *catalog.Table, from *journal, entry *metastore.Table, report *finding.Report) (*drift, error) {
	known, err := j.ledgerOf(ctx, from)
	if err != nil {
		return nil, err
	}
	return j.driftFrom(ctx, known, foldersOf(t, from), from, entry, report)
}

func (j *Job) driftFrom(ctx context.Context, known ledger, exclude []string, from *journal, entry *metastore.Table, report *finding.Report) (d *drift, err error) {
	d = &drift{known: known}
	if entry != nil {
		d.source, err = j.resolveSource(ctx, entry, from.Rewriting != nil, from)
	} else {
		d.source, err = j.remains(ctx, from)
	}
	if err != nil {
		return nil, err
	}
	j.announce(Scanning, Counts{})
	seen := make([]bool, len(known))
	for file, err := range j.filesOf(ctx, d.source, exclude, report) {
		if err != nil {
			return nil, err
		}
		r := recordOf(file)
		i, listed := known.find(r.key)
		if listed {
			if seen[i] = true; entry == nil {
				r.partition = known[i].partition
			}
			if _, rewritten := known[i].group(); rewritten && known[i].version != r.version && file.Logged == nil {
				d.overwritten = append(d.overwritten, known[i])
			}
		}
		if !listed || !known[i].sameAs(r) {
			r.home, d.oldest = noRows, earlier(d.oldest, file.Modified)
			if d.late = append(d.late, r); len(d.examples) < examplesKept {
				d.examples = append(d.examples, file.URI)
			}
		} else {
			d.same = append(d.same, known[i])
			if _, rewritten := known[i].group(); rewritten && (from.Backup != "" || entry == nil) {
				if err := j.noteSuperseded(ctx, d, file); err != nil {
					return nil, err
				}
			}
		}
	}
	for i, r := range known {
		if !seen[i] && r.home != noRows {
			d.removed = append(d.removed, r)
		}
	}
	d.superseded.Version, d.superseded.Source, d.superseded.Folders = stateVersion, from.Source, foldersOfSource(d.source)
	return d, nil
}

// remains returns the Hive table's folders as a source without partition keys, or what a
// Delta table's log still lists.
func (j *Job) remains(ctx context.Context, r *journal) (*scan.Source, error) {
	entry := new(metastore.Table)
	if err := entry.UnmarshalBinary(r.Entry); err != nil {
		return nil, err
	}
	location := scan.Location(entry)
	if r.Delta {
		if found, err := delta.HasLog(ctx, j.store, location); err != nil {
			return nil, err
		} else if found {
			return j.resolveSource(ctx, entry, r.Rewriting != nil, r)
		}
	}
	source := &scan.Source{Definition: scan.Definition{Location: location}, Entry: entry}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(append([]string{location}, r.Outside...)))) {
		source.Partitions = append(source.Partitions, &scan.Partition{Folder: folder})
	}
	return source, nil
}

// extrasOf returns a test for the files that others added to a table from its source's folders.
// No listing has shown them to the ledger, so none can show that they went.
func extrasOf(known ledger, source *scan.Source, exclude []string) func(uri string, key fileKey) bool {
	inSource, ours := newFolderSet(foldersOfSource(source)...), newFolderSet(append([]string{storage.Join(source.Location, scan.HiddenFolder)}, exclude...)...)
	return func(uri string, key fileKey) bool {
		_, found := known.find(key)
		return !found && inSource.covers(uri) && !ours.covers(uri)
	}
}

// splitGone sorts files by whether the store still has them, and keeps their order.
func (j *Job) splitGone(ctx context.Context, uris []string) (gone, there []string, err error) {
	isGone := make([]bool, len(uris))
	group, ctx := safego.WithContext(ctx)
	group.SetLimit(housekeepers)
	for i, uri := range uris {
		group.Go(func() error {
			_, err := j.store.Stat(ctx, uri)
			if isGone[i] = errors.Is(err, fs.ErrNotExist); isGone[i] {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for i, uri := range uris {
		if isGone[i] {
			gone = append(gone, uri)
		} else {
			there = append(there, uri)
		}
	}
	return gone, there, nil
}
