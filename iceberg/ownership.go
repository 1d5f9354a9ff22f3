package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// lineage yields a path that has its canonical form, and then each folder above it.
func lineage(uri string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for strings.Contains(uri, "/") && yield(uri) {
			uri = uri[:strings.LastIndexByte(uri, '/')]
		}
	}
}

// folderSet answers questions about many folders in a time that does not grow with them.
type folderSet struct {
	spell             spelling
	members, lineages map[string]bool
}

func newFolderSet(folders ...string) folderSet {
	return spelledFolderSet(storage.Canonical, folders...)
}

func spelledFolderSet(spell spelling, folders ...string) folderSet {
	s := folderSet{spell, map[string]bool{}, map[string]bool{}}
	for _, folder := range folders {
		folder = spell(folder)
		s.members[folder] = true
		for above := range lineage(folder) {
			s.lineages[above] = true
		}
	}
	return s
}

// covers reports whether uri is, or lies in, one of the folders.
func (s folderSet) covers(uri string) bool { return s.outermost(uri) != "" }

// outermost returns, in its canonical form, the highest of the folders that covers uri, or "".
func (s folderSet) outermost(uri string) (folder string) {
	for above := range lineage(s.spell(uri)) {
		if s.members[above] {
			folder = above
		}
	}
	return folder
}

// isCoveredBy reports whether one of the folders is, or lies in, uri.
func (s folderSet) isCoveredBy(uri string) bool { return s.lineages[s.spell(uri)] }

// foldersOfSource returns a source's location, and then its partitions outside that.
func foldersOfSource(source *scan.Source) []string {
	folders := []string{source.Location}
	for _, p := range source.Partitions {
		if !storage.Contains(source.Location, p.Folder) {
			folders = append(folders, p.Folder)
		}
	}
	return folders
}

// estate is what a table is about to own.
type estate struct {
	// isOurs picks the table's own entries. A name alone may have changed hands.
	isOurs func(catalog.Summary) bool
	// names are those under which other tables may refer to its files.
	names []string
	// homes are table locations. borrowed are folders outside them, which may lie in
	// another table's.
	homes, borrowed []string
}

// estateOf returns the estate of an Iceberg table, whose source had the given folders.
func estateOf(t *catalog.Table, sourceFolders []string) estate {
	e := estate{
		isOurs: func(other catalog.Summary) bool { return other.Name == t.Name && other.UUID == t.UUID },
		names:  []string{t.Name.String()},
		homes:  []string{t.Metadata.Location()},
	}
	if len(sourceFolders) > 0 {
		e.homes, e.borrowed = append(e.homes, sourceFolders[0]), sourceFolders[1:]
	}
	return e
}

// checkSoleOwner looks through the catalogs for tables whose files garbage collection,
// DROP TABLE or the deletion of superseded files could reach.
func (j *Job) checkSoleOwner(ctx context.Context, e estate) error {
	all, err := j.takeCensus(ctx, func(other *listed) bool { return !e.isOurs(other.Summary) })
	if err != nil {
		return err
	}
	j.reportDenied(all)
	suspects := all.near(slices.Concat(e.homes, e.borrowed)...)
	for _, name := range e.names {
		suspects = append(suspects, all.borrowers[name]...)
	}
	sharedAt, maybeSharedAt := j.overlapsOf(e, storage.Canonical), j.overlapsOf(e, onAnyCluster)
	for other, err := range j.recheck(ctx, suspects, e.isOurs) {
		if err != nil {
			return err
		}
		if slices.ContainsFunc(other.shares, func(name string) bool { return slices.Contains(e.names, name) }) {
			j.report.Addf(finding.FilesInUse, "%s uses the same files", other.Name)
			continue
		}
		where, err := sharedAt(ctx, other)
		if where != "" {
			j.refuseShared(other, where, "this table could delete its files")
		} else if err == nil && other.hasClusters() {
			if where, err = maybeSharedAt(ctx, other); where != "" {
				j.suspectShared(other, where, "this table could delete its files")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// overlapsOf returns a function that finds a folder in which another table has files of an estate, or "".
func (j *Job) overlapsOf(e estate, spell spelling) func(context.Context, *listed) (string, error) {
	borrowed, whole := spelledFolderSet(spell, e.borrowed...), spelledFolderSet(spell, slices.Concat(e.homes, e.borrowed)...)
	return func(ctx context.Context, other *listed) (string, error) {
		if where, err := j.overlap(ctx, other, e.homes, borrowed); where != "" || err != nil {
			return where, err
		}
		return j.borrowsFrom(ctx, other, whole), nil
	}
}

func (j *Job) reportDenied(all *atlas) {
	if n := len(all.denied); n > 0 {
		j.report.Addf(finding.PartitionsUnchecked, "the metastore does not show us the partitions of %d tables, such as %s", n, all.denied[0])
	}
}

func (j *Job) refuseShared(other *listed, where, harm string) {
	has := "has files"
	if where == other.Location {
		has = "lies"
	}
	j.report.Add(finding.Finding{
		Code: finding.FilesInUse, Message: fmt.Sprintf("%s %s at %s, where %s", other.Name, has, storage.Redact(where), harm),
		Next: "Move the other table, or make it external with purge off and drop it.",
	})
}

// suspectShared is refuseShared for a folder that names another cluster than ours do.
func (j *Job) suspectShared(other *listed, where, harm string) {
	j.report.Add(finding.Finding{
		Code: finding.AmbiguousCluster, Message: fmt.Sprintf("%s has files at %s, and if that is this table's cluster, %s", other.Name, storage.Redact(where), harm),
		Next: "If it is, move the other table, or make it external with purge off and drop it. If they are two clusters, allow ambiguous-cluster.",
	})
}

// overlap returns a folder of another table that may hold files of a table with these
// folders, or "". It compares all of them in borrowed's spelling.
func (w *Warehouse) overlap(ctx context.Context, other *listed, homes []string, borrowed folderSet) (string, error) {
	for _, folder := range other.folders() {
		if borrowed.covers(folder) || borrowed.isCoveredBy(folder) {
			return folder, nil
		}
		for _, home := range homes {
			home, spelled := borrowed.spell(home), borrowed.spell(folder)
			if storage.Contains(home, spelled) {
				return folder, nil
			}
			// An Iceberg table further up reads only what its manifests list.
			if other.UUID != "" || !seesInto(spelled, home) {
				continue
			}
			if folder != other.Location || !other.partitioned {
				return folder, nil
			}
			if where, err := w.partitionAt(ctx, other.Name, home, borrowed.spell); where != "" || err != nil {
				return where, err
			}
		}
	}
	return "", nil
}

// seesInto reports whether Hive, reading all under folder, would reach inner.
func seesInto(folder, inner string) bool {
	path := strings.TrimPrefix(storage.Canonical(inner), storage.Canonical(folder))
	return storage.Contains(folder, inner) && !strings.Contains(path, "/_") && !strings.Contains(path, "/.")
}

// partitionAt returns the folder of a table's partition that overlaps home, or "".
func (w *Warehouse) partitionAt(ctx context.Context, table metastore.Name, home string, spell spelling) (string, error) {
	for p, err := range w.hms.Partitions(ctx, table) {
		if errors.Is(err, metastore.ErrNotFound) {
			break
		}
		if err != nil {
			return "", err
		}
		if folder := spell(p.Storage.Location); storage.Contains(home, folder) || seesInto(folder, home) {
			return p.Storage.Location, nil
		}
	}
	return "", nil
}

// checkFoldersAreOurs blocks a rollback that would move or delete another table's files
// along with Iceberg's. A rollback may be urgent, so it looks through the catalogs only if
// those folders hold more than our metadata files.
func (j *Job) checkFoldersAreOurs(ctx context.Context, s *state) error {
	if s.marker.Phase == switching && !s.switchedOver() {
		return nil
	}
	known := []string{s.marker.Metadata}
	if s.switchedOver() && s.iceberg.Metadata != nil {
		known = append(known, s.iceberg.URI)
		for file := range s.iceberg.Metadata.PreviousFiles() {
			known = append(known, file.MetadataFile)
		}
	}
	var crowded []string
	for _, folder := range s.marker.Folders {
		for object, err := range j.store.List(ctx, folder, nil) {
			if err != nil {
				return err
			}
			if !strings.HasSuffix(object.URI, "/") && !slices.Contains(known, object.URI) {
				crowded = append(crowded, folder)
				break
			}
		}
	}
	if s.journal != nil && s.journal.Rewriting != nil && s.marker.Former == "" {
		crowded = append(crowded, s.journal.Rewriting.Folder)
	}
	if len(crowded) == 0 {
		return nil
	}
	backup := s.markedEntry().FullName()
	isOurs := func(other catalog.Summary) bool { return other.UUID == s.marker.TableUUID || other.Name == backup }
	all, err := j.takeCensus(ctx, func(other *listed) bool { return !isOurs(other.Summary) })
	if err != nil {
		return err
	}
	doomed, maybeDoomed := newFolderSet(crowded...), spelledFolderSet(onAnyCluster, crowded...)
	const harm = "a rollback would take its files away"
	if len(s.markedEntry().PartitionKeys) > 0 {
		for p, err := range j.hms.Partitions(ctx, backup) {
			if err != nil {
				return err
			}
			if doomed.covers(p.Storage.Location) {
				j.report.AddFile(finding.Finding{
					Code: finding.FilesInUse, Message: "the Hive table has partitions in Iceberg's folders, where a rollback would take their files away",
					Next: "Move their files out of there, and set the partitions' locations.",
				}, p.Storage.Location)
			} else if maybeDoomed.covers(p.Storage.Location) {
				j.suspectCluster(strings.Join(crowded, " or "), p.Storage.Location, backup)
			}
		}
	}
	for other, err := range j.recheck(ctx, all.near(crowded...), isOurs) {
		if err != nil {
			return err
		}
		if where := j.filesIn(ctx, other, doomed); where != "" {
			j.refuseShared(other, where, harm)
		} else if other.hasClusters() {
			if where := j.filesIn(ctx, other, maybeDoomed); where != "" {
				j.suspectShared(other, where, harm)
			}
		}
	}
	return nil
}

// filesIn returns a place among the folders at which another table has files, or "".
func (j *Job) filesIn(ctx context.Context, other *listed, folders folderSet) string {
	own := slices.Concat(other.folders(), other.writesTo)
	if i := slices.IndexFunc(own, folders.covers); i >= 0 {
		return own[i]
	}
	return j.borrowsFrom(ctx, other, folders)
}

// checkRewritesAreOurs blocks the removal of a second table whose rewritten files another
// table reads.
func (j *Job) checkRewritesAreOurs(ctx context.Context, s *state) error {
	if s.journal.Rewriting == nil || !s.journal.untouched(s.iceberg.Metadata) {
		return nil // no data file will be deleted
	}
	isOurs := func(other catalog.Summary) bool {
		return other.UUID == s.iceberg.UUID || isStagingOf(j.name, other.Name)
	}
	return j.checkSoleOwner(ctx, estate{isOurs: isOurs, homes: []string{s.journal.Rewriting.Folder}})
}

// borrowersOf returns the Iceberg tables that use the files of the job's table.
func (j *Job) borrowersOf(ctx context.Context) ([]metastore.Name, error) {
	all, err := j.takeCensus(ctx, nil)
	if err != nil {
		return nil, err
	}
	return j.inCatalog(ctx, all.borrowers[j.name.String()], func(other *listed) bool { return slices.Contains(other.shares, j.name.String()) })
}

// inCatalog returns the suspects that are now in the target catalog and pass a test.
func (j *Job) inCatalog(ctx context.Context, suspects []*listed, test func(*listed) bool) (names []metastore.Name, err error) {
	for other, err := range j.recheck(ctx, suspects, nil) {
		if err != nil {
			return nil, err
		}
		if other.elsewhere == j.otherCatalog() && test(other) {
			names = append(names, other.Name)
		}
	}
	return names, nil
}

// checkSourcesAreGone covers the tables from which AddFiles took files.
func (j *Job) checkSourcesAreGone(ctx context.Context, t *catalog.Table) error {
	for _, text := range sharesOf(t.Metadata.Properties()) {
		name, err := metastore.ParseName(text)
		if err != nil {
			return fmt.Errorf("property %s: %w", sharesProperty, err)
		}
		entry, err := j.entryOrNil(ctx, name)
		if err != nil {
			return err
		}
		if entry != nil && entry.Parameters["uuid"] != t.UUID {
			j.report.Add(finding.Finding{
				Code: finding.FilesInUse, Message: fmt.Sprintf("it has files of %s, which still exists", name),
				Next: "Make that table external with purge off, drop it, then run again.",
			})
		}
	}
	return nil
}

// namesOf returns the names under which the catalog has a table.
func (j *Job) namesOf(ctx context.Context, tableUUID string) (names []string, err error) {
	all, err := j.takeCensus(ctx, nil)
	if err != nil {
		return nil, err
	}
	found, err := j.inCatalog(ctx, all.byUUID[tableUUID], func(other *listed) bool { return other.UUID == tableUUID })
	for _, name := range found {
		names = append(names, name.String())
	}
	return names, err
}

// checkNotRenamed refuses to treat a switch as unfinished if its Iceberg table was made,
// and now has another name.
func (j *Job) checkNotRenamed(ctx context.Context, s *state) error {
	if s.backup == nil || s.iceberg != nil {
		return nil
	}
	names, err := j.namesOf(ctx, s.marker.TableUUID)
	for _, name := range names {
		if name != s.marker.Former && name != s.marker.evictedName().String() {
			j.report.Add(finding.Finding{
				Code: finding.NameTaken, Message: fmt.Sprintf("%s was migrated, and is now called %s", s.marker.Table, name), Next: "Use that name.",
			})
		}
	}
	if err != nil {
		return err
	}
	return j.report.Err()
}

// sharesOf returns the Hive tables whose files a table uses.
func sharesOf(properties map[string]string) []string { return listProperty(properties, sharesProperty) }

func listProperty(properties map[string]string, key string) []string {
	var items []string
	if text := properties[key]; text != "" && json.Unmarshal([]byte(text), &items) != nil {
		return []string{text}
	}
	return items
}

func setListProperty(properties map[string]string, key string, items []string) {
	if delete(properties, key); len(items) > 0 {
		text, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(items)))) // strings always encode
		properties[key] = string(text)
	}
}

// setShares records the Hive tables whose files a table uses.
func setShares(properties map[string]string, names []string) {
	setListProperty(properties, sharesProperty, names)
}
