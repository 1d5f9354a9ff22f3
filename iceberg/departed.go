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
	absorbed datedFiles
	// expiring holds the paths that a snapshot removed, or that an undone one added. Java's
	// incremental expiry, which Trino uses, deletes them even if the table lists them again.
	expiring map[fileKey]bool
}

// datedFiles holds a time at which each file existed.
type datedFiles map[sizedFile]int64

type sizedFile struct {
	key  fileKey
	size int64
}

func (d datedFiles) add(key fileKey, file ice.DataFile, at int64) {
	sized := sizedFile{key, file.FileSizeBytes()}
	d[sized] = max(d[sized], at)
}

// has tells such a file from a later one, since Hive reuses names.
func (d datedFiles) has(file scan.File, key fileKey) bool {
	at, found := d[sizedFile{key, file.Size}]
	return found && file.Modified.UnixMilli() <= at
}

// departedFrom reads the snapshots that pick, if not nil, accepts. Expiry, which cuts the history
// short, also deletes the files, but for keptFiles.
func (j *Job) departedFrom(ctx context.Context, metadata table.Metadata, pick func(snapshotID int64) bool) (departed, error) {
	ancestors, _ := ancestorsOf(metadata)
	lastEmpty := slices.IndexFunc(ancestors, isEmpty)
	ages := map[int64]int{}
	for age, snapshot := range ancestors {
		ages[snapshot.SnapshotID] = age
	}
	d := departed{datedFiles{}, map[fileKey]bool{}}
	var mu sync.Mutex
	group, ctx := safego.WithContext(ctx)
	group.SetLimit(manifestsAtOnce)
	for _, snapshot := range metadata.Snapshots() {
		age, isAncestor := ages[snapshot.SnapshotID]
		summary := snapshot.Summary
		onlyAdds := snapshot.ParentSnapshotID == nil || summary != nil && summary.Operation == table.OpAppend
		if isAncestor && onlyAdds || pick != nil && !pick(snapshot.SnapshotID) {
			continue
		}
		absorbs := isAncestor && (lastEmpty < 0 || age < lastEmpty) && (summary == nil || summary.Properties["added-data-files"] != "")
		group.Go(func() error {
			return j.eachChange(ctx, &snapshot, isAncestor, func(file ice.DataFile) {
				key := keyOf(file.FilePath())
				mu.Lock()
				defer mu.Unlock()
				if d.expiring[key] = true; absorbs {
					d.absorbed.add(key, file, snapshot.TimestampMs)
				}
			})
		})
	}
	return d, group.Wait()
}

// keptFiles returns the files that a tag or a branch has kept from before a gap in the history,
// and when it had them. It passes over the current manifests.
func (j *Job) keptFiles(ctx context.Context, metadata table.Metadata, current []ice.ManifestFile) (datedFiles, error) {
	ancestors, cut := ancestorsOf(metadata)
	if !cut || slices.ContainsFunc(ancestors, isEmpty) {
		return nil, nil
	}
	oldest, kept, read := ancestors[len(ancestors)-1], datedFiles{}, map[string]bool{}
	for _, m := range current {
		read[m.FilePath()] = true
	}
	for _, snapshot := range metadata.Snapshots() {
		if snapshot.SnapshotID == oldest.SnapshotID || snapshot.TimestampMs > oldest.TimestampMs {
			continue
		}
		manifests, err := j.manifestsOf(ctx, &snapshot)
		if err != nil {
			return nil, err
		}
		manifests = slices.DeleteFunc(manifests, func(m ice.ManifestFile) bool { return read[m.FilePath()] })
		err = j.eachLiveFile(ctx, manifests, func(in ice.ManifestFile, entry ice.ManifestEntry, key fileKey) {
			read[in.FilePath()] = true
			kept.add(key, entry.DataFile(), snapshot.TimestampMs)
		})
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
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
