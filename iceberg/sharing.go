package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// shareFolders shares the files that came from a folder with every table that has them too.
func (b *build) shareFolders(ctx context.Context) error {
	j := b.job
	// While collection is off nothing is deleted, and Finalize reads all partitions.
	deep := b.properties[gcProperty] != "false" && !j.report.Allows(finding.PartitionsUnchecked)
	all, err := j.takeCensus(ctx, func(*listed) bool { return deep })
	if err != nil {
		return err
	}
	if deep {
		j.reportDenied(all)
	}
	for _, other := range all.tables {
		j.checkClusterName(b.source.Location, other.Name, other.folders()...)
	}
	folders := slices.Collect(maps.Keys(b.takenFrom))
	taken, maybeTaken := newFolderSet(folders...), spelledFolderSet(onAnyCluster, folders...)
	for other, err := range j.recheck(ctx, all.near(folders...), func(other catalog.Summary) bool { return other.UUID == b.tableUUID }) {
		if err != nil {
			return err
		}
		switch {
		case !slices.ContainsFunc(other.folders(), taken.isCoveredBy) && j.borrowsFrom(ctx, other, taken) == "":
			if !other.hasClusters() {
				continue
			}
			if where := j.borrowsFrom(ctx, other, maybeTaken); where != "" {
				j.suspectCluster(b.source.Location, where, other.Name)
			}
		case other.UUID != "":
			b.share(other.Name, other.folders())
			j.report.Add(finding.Finding{
				Code: finding.SourceOwnsFiles, Next: "Do not expire its snapshots, remove its orphan files or drop it with its data.",
				Message: other.Name.String() + " is an Iceberg table over the same folder, and its cleanup can delete files that this table uses",
			})
		default:
			entry, err := j.entryOrNil(ctx, other.Name)
			if err != nil {
				return err
			}
			if entry != nil {
				b.shareWith(entry, other.folders())
			}
		}
	}
	return j.report.Err()
}

// shareWith is share for a Hive table. The table's own backup goes with Finalize anyway.
func (b *build) shareWith(entry *metastore.Table, folders []string) {
	if m, _ := markerOf(entry); m == nil || m.TableUUID != b.tableUUID {
		b.share(entry.FullName(), folders)
		b.job.warnOfOwner(entry)
	}
}

// share turns garbage collection off for as long as another table, in these folders, has the
// files too.
func (b *build) share(other metastore.Name, folders []string) {
	shares := sharesOf(b.properties)
	if before, set := b.properties[gcProperty]; set && len(shares) == 0 && b.properties[journalProperty] == "" {
		b.properties[gcBeforeProperty] = before
	}
	b.properties[gcProperty] = "false"
	if slices.ContainsFunc(folders, func(folder string) bool { return storage.Contains(b.location, folder) }) {
		b.barTrinoDrop()
	}
	// Java copies every property to the entry, and this one would win or lose by chance.
	delete(b.properties, "external.table.purge")
	setShares(b.properties, append(shares, other.String()))
}
