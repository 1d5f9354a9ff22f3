package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/viewsql"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/storage"
)

// role is what an entry is to icelift, as far as the entry itself shows.
type role uint16

// The roles. They can be combined with "|".
const (
	// roleHiveTable is any table that is not Iceberg's.
	roleHiveTable role = 1 << iota
	// roleHalfSwitched is a table whose switch or rollback was interrupted.
	roleHalfSwitched
	// roleMigrated is an Iceberg table with a backup, and roleFinalized one that had one.
	roleMigrated
	roleFinalized
	// roleFollower is a snapshot or shadow table, and roleBorrower a table that AddFiles gave a Hive table's files.
	roleFollower
	roleBorrower
	// roleCutOver is the name that a follower had, and roleCuttingOver that of one whose cutover was interrupted.
	roleCutOver
	roleCuttingOver
	// roleOtherIceberg is an Iceberg table that icelift did not make.
	roleOtherIceberg
	// roleView is a view, materialized or not.
	roleView
	// roleBackup is the name of a backup, ours or that of Spark's migrate procedure.
	roleBackup
)

// listed is what a census keeps of one entry. It never changes.
type listed struct {
	// Summary has no properties, which would outweigh all the rest.
	catalog.Summary
	role role
	// table is Name, but for a backup the name of its table. former is that table's name before a cutover.
	table, former metastore.Name
	// elsewhere marks a table of the other catalog.
	elsewhere bool
	shares    []string
	// reads lists the names in a view's query.
	reads []metastore.Name

	// outside holds the table's folders outside its location, and writesTo an Iceberg table's own.
	outside, writesTo []string
	// borrowed covers the files that an Iceberg table has taken from elsewhere.
	borrowed []string
	// partitioned means that the metastore has partitions for it.
	partitioned, partitionsRead, denied bool
	partitions                          int
}

func list(entry *metastore.Table) *listed {
	summary := catalog.Summary{Name: entry.FullName(), Location: scan.Location(entry), Properties: entry.Parameters}
	if catalog.IsIceberg(entry) {
		// Early releases of Iceberg kept no UUID in the entry.
		summary.UUID = cmp.Or(entry.Parameters["uuid"], "unknown")
		l := listIceberg(summary)
		if uri := entry.Parameters["metadata_location"]; strings.Contains(uri, "/") {
			l.writesTo = append(l.writesTo, uri[:strings.LastIndexByte(uri, '/')])
		}
		return l
	}
	summary.Properties = nil
	l := &listed{Summary: summary, role: roleHiveTable, table: summary.Name}
	l.partitioned = len(entry.PartitionKeys) > 0 && entry.Type != metastore.VirtualView
	if entry.Type == metastore.VirtualView || entry.Type == metastore.MaterializedView {
		l.role, l.reads = roleView, viewsql.Reads(entry)
	}
	// A damaged marker is for the table's own job to report.
	if m, _ := markerOf(entry); m != nil {
		if l.role = roleHalfSwitched; m.Phase == switched {
			l.role = roleMigrated
		}
		l.table, _ = metastore.ParseName(m.Table)
		l.former, _ = metastore.ParseName(m.Former)
	}
	return l
}

func listIceberg(summary catalog.Summary) *listed {
	p := summary.Properties
	summary.Properties = nil
	l := &listed{Summary: summary, role: roleOtherIceberg, table: summary.Name, shares: sharesOf(p)}
	switch ours := storage.Contains(ownFolder(l.Location, l.UUID), p[journalProperty]); {
	case ours && p["migrated"] == "true":
		l.role = roleMigrated
	case ours:
		l.role = roleFollower
	case len(l.shares) > 0:
		l.role = roleBorrower
	case p[finalizedProperty] != "":
		l.role = roleFinalized
	}
	l.writesTo = []string{catalog.DataFolder(l.Location, p), catalog.MetadataFolder(l.Location, p)}
	l.borrowed = listProperty(p, borrowedProperty)
	for _, folder := range l.writesTo {
		if !storage.Contains(l.Location, folder) {
			l.outside = append(l.outside, folder)
		}
	}
	return l
}

func listElsewhere(summary catalog.Summary) *listed {
	l := listIceberg(summary)
	l.elsewhere = true
	return l
}

// withPartitions returns a copy of l that knows its partitions.
func (l listed) withPartitions(ctx context.Context, hms *metastore.Client) (*listed, error) {
	l.partitionsRead = true
	for p, err := range hms.Partitions(ctx, l.Name) {
		if l.denied = metastore.IsDenied(err); l.denied || errors.Is(err, metastore.ErrNotFound) {
			break
		}
		if err != nil {
			return nil, err
		}
		if l.partitions++; p.Storage.Location != "" && !storage.Contains(l.Location, p.Storage.Location) {
			l.outside = append(l.outside, p.Storage.Location)
		}
	}
	return &l, nil
}

func (l *listed) folders() []string {
	if l.Location == "" {
		return l.outside
	}
	return append([]string{l.Location}, l.outside...)
}

// hasClusters reports whether any of the table's files may be on HDFS.
func (l *listed) hasClusters() bool {
	return slices.ContainsFunc(slices.Concat(l.folders(), l.writesTo, l.borrowed), func(folder string) bool {
		scheme, _, _ := storage.Split(folder)
		return hasClusters(scheme)
	})
}

// atlas is a census at one moment, arranged for searching. It never changes.
type atlas struct {
	// tables is in the order of names, and places in that of folders.
	tables []*listed
	places []place
	// borrowers maps a Hive table's name to the tables that use its files.
	borrowers, byUUID map[string][]*listed
	// denied lists the tables whose partitions we may not read.
	denied []metastore.Name
}

type place struct {
	folder string
	table  *listed
}

func compareNames(a, b metastore.Name) int {
	return cmp.Or(strings.Compare(a.Database, b.Database), strings.Compare(a.Table, b.Table))
}

func newAtlas(tables []*listed) *atlas {
	slices.SortFunc(tables, func(a, b *listed) int { return compareNames(a.Name, b.Name) })
	a := &atlas{tables: tables, borrowers: map[string][]*listed{}, byUUID: map[string][]*listed{}}
	for _, l := range tables {
		for _, folder := range slices.Concat(l.folders(), l.borrowed) {
			a.places = append(a.places, place{onAnyCluster(folder), l})
		}
		for _, name := range l.shares {
			a.borrowers[name] = append(a.borrowers[name], l)
		}
		if l.UUID != "" {
			a.byUUID[l.UUID] = append(a.byUUID[l.UUID], l)
		}
		if l.denied {
			a.denied = append(a.denied, l.Name)
		}
	}
	slices.SortStableFunc(a.places, func(a, b place) int { return strings.Compare(a.folder, b.folder) })
	return a
}

// near returns the tables that have a folder at, in or above one of the folders, under any
// name of its cluster.
func (a *atlas) near(folders ...string) (found []*listed) {
	seen := map[*listed]bool{}
	collect := func(start string, matches func(folder, start string) bool) {
		i, _ := slices.BinarySearchFunc(a.places, start, func(p place, start string) int { return strings.Compare(p.folder, start) })
		for ; i < len(a.places) && matches(a.places[i].folder, start); i++ {
			if l := a.places[i].table; !seen[l] {
				seen[l], found = true, append(found, l)
			}
		}
	}
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		folder = onAnyCluster(folder)
		for above := range lineage(folder) {
			collect(above, func(folder, start string) bool { return folder == start })
		}
		collect(strings.TrimSuffix(folder, "/")+"/", strings.HasPrefix)
	}
	return found
}
