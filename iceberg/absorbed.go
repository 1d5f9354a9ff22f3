package iceberg

import (
	"context"
	"sync"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/storage/safego"
)

// absorbed holds the files whose rows an engine has carried into other files, by a compaction
// or a copy-on-write change, and when. The table no longer lists them, yet to add one would
// double rows.
type absorbed map[absorbedFile]int64

type absorbedFile struct {
	key  fileKey
	size int64
}

// has tells such a file from a later one, since Hive reuses names.
func (a absorbed) has(file scan.File, key fileKey) bool {
	at, found := a[absorbedFile{key, file.Size}]
	return found && file.Modified.UnixMilli() <= at
}

// absorbedBy reads a table's history back to since, which may be nil, or to when it was last
// empty. Expiry, which cuts that short, also deletes the files.
func (j *Job) absorbedBy(ctx context.Context, metadata table.Metadata, since *table.Snapshot) (absorbed, error) {
	ancestors, _ := ancestorsOf(metadata)
	found := absorbed{}
	var mu sync.Mutex
	group, ctx := safego.WithContext(ctx)
	group.SetLimit(manifestsAtOnce)
	for _, snapshot := range ancestors {
		if snapshot.ParentSnapshotID == nil || isEmpty(snapshot) || since != nil && snapshot.SnapshotID == since.SnapshotID {
			break
		}
		if s := snapshot.Summary; s != nil && (s.Operation == table.OpAppend || s.Properties["added-data-files"] == "") {
			continue
		}
		group.Go(func() error {
			manifests, err := j.manifestsOf(ctx, snapshot)
			for _, m := range manifests {
				if err != nil || m.SnapshotID() != snapshot.SnapshotID || m.ManifestContent() != ice.ManifestContentData || m.DeletedDataFiles() == 0 {
					continue
				}
				err = j.readEntries(ctx, m, false, true, func(entry ice.ManifestEntry) error {
					file := absorbedFile{keyOf(entry.DataFile().FilePath()), entry.DataFile().FileSizeBytes()}
					mu.Lock()
					defer mu.Unlock()
					found[file] = max(found[file], snapshot.TimestampMs)
					return nil
				})
			}
			return err
		})
	}
	return found, group.Wait()
}
