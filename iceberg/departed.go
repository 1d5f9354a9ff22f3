package iceberg

import (
	"context"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/storage/safego"
)

// departed holds the files that a table's history has, and that engines have taken out of it.
type departed struct {
	// absorbed holds those whose rows an engine has carried into other files, by a compaction
	// or a copy-on-write change, and when. To add one would double rows.
	absorbed map[absorbedFile]int64
	// expiring holds the paths that a snapshot removed, or that an undone one added. Java's
	// incremental expiry, which Trino uses, deletes them even if the table lists them again.
	expiring map[fileKey]bool
}

type absorbedFile struct {
	key  fileKey
	size int64
}

// isAbsorbed tells such a file from a later one, since Hive reuses names.
func (d departed) isAbsorbed(file scan.File, key fileKey) bool {
	at, found := d.absorbed[absorbedFile{key, file.Size}]
	return found && file.Modified.UnixMilli() <= at
}

// departedFrom reads the snapshots that a table has, and that earlier, which may be nil, has
// not. Expiry, which cuts the history short, also deletes the files.
func (j *Job) departedFrom(ctx context.Context, metadata, earlier table.Metadata) (departed, error) {
	ancestors, _ := ancestorsOf(metadata)
	lastEmpty := slices.IndexFunc(ancestors, isEmpty)
	ages := map[int64]int{}
	for age, snapshot := range ancestors {
		ages[snapshot.SnapshotID] = age
	}
	d := departed{map[absorbedFile]int64{}, map[fileKey]bool{}}
	var mu sync.Mutex
	group, ctx := safego.WithContext(ctx)
	group.SetLimit(manifestsAtOnce)
	for _, snapshot := range metadata.Snapshots() {
		age, isAncestor := ages[snapshot.SnapshotID]
		summary := snapshot.Summary
		onlyAdds := snapshot.ParentSnapshotID == nil || summary != nil && summary.Operation == table.OpAppend
		if isAncestor && onlyAdds || earlier != nil && earlier.SnapshotByID(snapshot.SnapshotID) != nil {
			continue
		}
		absorbs := isAncestor && (lastEmpty < 0 || age < lastEmpty) && (summary == nil || summary.Properties["added-data-files"] != "")
		group.Go(func() error {
			return j.eachChange(ctx, &snapshot, isAncestor, func(file ice.DataFile) {
				gone := absorbedFile{keyOf(file.FilePath()), file.FileSizeBytes()}
				mu.Lock()
				defer mu.Unlock()
				if d.expiring[gone.key] = true; absorbs {
					d.absorbed[gone] = max(d.absorbed[gone], snapshot.TimestampMs)
				}
			})
		})
	}
	return d, group.Wait()
}

// eachChange visits the data files that a snapshot deleted, or else those that it added.
func (j *Job) eachChange(ctx context.Context, snapshot *table.Snapshot, deleted bool, visit func(ice.DataFile)) error {
	manifests, err := j.manifestsOf(ctx, snapshot)
	for _, m := range manifests {
		changes := m.AddedDataFiles()
		if deleted {
			changes = m.DeletedDataFiles()
		}
		if err != nil || m.SnapshotID() != snapshot.SnapshotID || m.ManifestContent() != ice.ManifestContentData || changes == 0 {
			continue
		}
		err = j.readEntries(ctx, m, false, deleted, func(entry ice.ManifestEntry) error {
			if entry.Status() != ice.EntryStatusEXISTING {
				visit(entry.DataFile())
			}
			return nil
		})
	}
	return err
}
