package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/scan/finding"
)

// A sync takes files out with no "deleted" entry, and may add the same paths again. Engines
// expect neither. Spark's expiry would delete the files that Hive had let go; and Trino's, once
// the table is set back, all that the undone sync had added, although the table lists them.
// So each such sync begins an era, and only the current one may outlive Finalize.

// otherEras returns the snapshots that are not of the current one's era.
func (r *journal) otherEras(metadata table.Metadata) (ids []int64) {
	current := metadata.CurrentSnapshot()
	if current == nil || r.Rewriting.isShadow() { // whose files are its own, under names that never return
		return nil
	}
	unseen, eras := map[int64]*table.Snapshot{}, map[int64]int64{}
	for _, snapshot := range metadata.Snapshots() {
		unseen[snapshot.SnapshotID] = &snapshot
	}
	var eraOf func(id int64) int64
	eraOf = func(id int64) int64 {
		if snapshot := unseen[id]; snapshot != nil {
			if delete(unseen, id); beginsEra(snapshot) {
				eras[id] = id
			} else if snapshot.ParentSnapshotID != nil {
				eras[id] = eraOf(*snapshot.ParentSnapshotID)
			}
		}
		return eras[id]
	}
	for _, snapshot := range metadata.Snapshots() {
		if eraOf(snapshot.SnapshotID) != eraOf(current.SnapshotID) {
			ids = append(ids, snapshot.SnapshotID)
		}
	}
	return ids
}

func beginsEra(snapshot *table.Snapshot) bool {
	return isOurSnapshot(snapshot) && snapshot.Summary.Properties["deleted-data-files"] != ""
}

func isOurSnapshot(snapshot *table.Snapshot) bool {
	return snapshot.Summary != nil && snapshot.Summary.Properties["engine-name"] == "icelift"
}

// refsOn returns the tags and branches that point to one of the snapshots.
func refsOn(metadata table.Metadata, ids []int64) (names []string) {
	for name, ref := range metadata.Refs() {
		if slices.Contains(ids, ref.SnapshotID) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkEras refuses a table of which Finalize could not forget the other eras, or only with
// engines' changes to its rows. The source's files that were compacted in those count as
// superseded, since no expiry will come to them.
func (j *Job) checkEras(ctx context.Context, s *state, d *drift) error {
	ids := s.journal.otherEras(s.iceberg.Metadata)
	refs := refsOn(s.iceberg.Metadata, ids)
	for _, name := range refs {
		j.report.Add(finding.Finding{
			Code:    finding.ReusedPaths,
			Message: "a sync that took files out lies between the table and its tag or branch " + name + ", so snapshot expiry could delete files that are still in use",
			Next:    "Drop that tag or branch. To keep it, allow reused-paths, and expire snapshots only with Spark's procedure.",
		})
	}
	if ids == nil || refs != nil || s.journal.untouched(s.iceberg.Metadata) {
		return nil
	}
	changes := 0
	for _, snapshot := range s.iceberg.Metadata.Snapshots() {
		compacts := snapshot.Summary != nil && snapshot.Summary.Operation == table.OpReplace
		if !compacts && !isOurSnapshot(&snapshot) && slices.Contains(ids, snapshot.SnapshotID) {
			changes++
		}
	}
	if changes > 0 {
		j.report.Add(finding.Finding{
			Code:    finding.IcebergChanges,
			Message: fmt.Sprintf("%d snapshots that engines made lie beyond a sync that took files out, and must leave the history; the current rows stay", changes),
			Next:    "Copy out what you need of those versions, then allow iceberg-changes.",
		})
	}
	gone, err := j.departedFrom(ctx, s.iceberg.Metadata, func(id int64) bool { return slices.Contains(ids, id) })
	if err != nil || len(gone.absorbed) == 0 {
		return err
	}
	for file, err := range j.filesOf(ctx, d.source, foldersOf(s.iceberg, s.journal), j.report.Fork()) {
		if err != nil {
			return err
		}
		key := keyOf(file.URI)
		if i, known := d.known.find(key); known && d.known[i].inPlace() && gone.absorbed.has(file, key) {
			if err := j.noteSuperseded(ctx, d, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// endEras forgets the snapshots that engines must not expire. It returns the files of ours that
// only they used.
func (r *journal) endEras(metadata table.Metadata) (updates []table.Update, unused []string) {
	if r.onlyWeUseRetired(metadata) {
		if updates, unused = r.expire(metadata, 0); updates != nil {
			return updates, unused
		}
	}
	ids := r.otherEras(metadata)
	if ids == nil || refsOn(metadata, ids) != nil {
		return nil, unused
	}
	ancestors, _ := ancestorsOf(metadata)
	for _, old := range r.Retired {
		if slices.Contains(ids, old.SnapshotID) && slices.ContainsFunc(ancestors, func(s *table.Snapshot) bool { return s.SnapshotID == old.SnapshotID }) {
			unused = append(unused, old.Files...)
		}
	}
	return []table.Update{table.NewRemoveSnapshotsUpdate(ids, false)}, unused
}
