package iceberg

import (
	"context"
	"sync"

	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// neighbourhood is where the metastore's tables lie. It is read when first needed, and once
// for all tables of a batch.
type neighbourhood struct {
	// mapURI may be nil. It maps mounts to the folders behind them.
	mapURI func(string) string

	mu    sync.Mutex
	atlas *atlas
}

// survey counts an Iceberg table as one that reads its whole folder, since its orphan removal
// does, and so a mounted one, whose partitions are not mapped.
func (n *neighbourhood) survey(ctx context.Context, w *Warehouse) (*atlas, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.atlas != nil {
		return n.atlas, nil
	}
	metastoreOnly := *w
	metastoreOnly.catalog, metastoreOnly.census = w.hive, nil
	all, err := metastoreOnly.takeCensus(ctx, nil)
	if err != nil {
		return nil, err
	}
	tables := make([]*listed, len(all.tables))
	for i, l := range all.tables {
		mapped := &listed{outside: l.outside}
		if mapped.Name, mapped.Location = l.Name, l.Location; n.mapURI != nil {
			mapped.Location = n.mapURI(l.Location)
		}
		mapped.partitioned = l.partitioned && mapped.Location == l.Location
		tables[i] = mapped
	}
	n.atlas = newAtlas(tables)
	return n.atlas, nil
}

// checkNoNeighbour refuses a folder that another table of the metastore has a claim to. That
// table would read the new files as its own rows, and either could delete the other's files.
func (j *Job) checkNoNeighbour(ctx context.Context, n *neighbourhood, location string) error {
	if location == "" {
		return nil
	}
	all, err := n.survey(ctx, j.Warehouse)
	if metastore.IsDenied(err) {
		j.report.Add(finding.Finding{
			Code: finding.TargetUnchecked, Message: "the metastore does not show us all its tables, so one of them may overlap " + location,
			Next: "Make sure that none does.",
		})
		return nil
	} else if err != nil {
		return err
	}
	for _, other := range all.near(location) {
		if other.Name == j.name || isStagingOf(j.name, other.Name) {
			continue // another run for this table made it
		}
		where, err := j.overlap(ctx, other, []string{location}, newFolderSet())
		if where != "" {
			return j.report.Refuse(finding.OverlappingLocation, "%s overlaps %s, a folder of %s", location, storage.Redact(where), other.Name)
		}
		if err == nil && other.hasClusters() {
			where, err = j.overlap(ctx, other, []string{location}, spelledFolderSet(onAnyCluster))
		}
		if err != nil {
			return err
		}
		if where != "" {
			if j.suspectCluster(location, where, other.Name); j.report.Blocked() {
				return j.report.Err()
			}
		}
	}
	return nil
}
