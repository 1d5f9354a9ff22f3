package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// Rollback gives the job's name back to the Hive table, from any point of a switch.
func (j *Job) Rollback(ctx context.Context) error {
	return j.retry(ctx, func(ctx context.Context) error { return j.rollBack(ctx, j.name) })
}

func (j *Job) rollBack(ctx context.Context, name metastore.Name) error {
	s, err := j.inspect(ctx, name)
	if err == nil {
		err = j.dropLateCutover(ctx, s)
	}
	switch {
	case err != nil:
		return err
	case s.marker != nil:
	case s.finalized() || s.journal != nil && s.journal.Backup != "":
		return j.report.Refuse(finding.BackupMissing, "the Hive entry has been dropped")
	case s.journal != nil:
		return j.report.Refuse(finding.NotCutOver, "it is a second table beside %s, which has not changed", s.journal.Source)
	case s.hive != nil:
		j.result.AlreadyDone = true
		return nil
	case s.iceberg != nil:
		return j.report.Refuse(finding.NotMigrated, "it is an Iceberg table that icelift did not migrate")
	default:
		return errNoTable
	}
	j.result.Backup = s.marker.Backup
	names, err := j.checkRollback(ctx, name, s)
	if err != nil || j.dryRun {
		return err
	}
	return j.locked(ctx, names, func(guard catalog.Guard) error {
		now, err := j.inspect(ctx, name)
		if err != nil {
			return err
		}
		if !now.sameAs(s) {
			return errStartOver
		}
		j.announce(Committing, Counts{})
		ctx, cancel := linger(ctx)
		defer cancel()
		entry := now.markedEntry()
		if now.switchedOver() || now.marker.Phase == switched {
			now.marker.Folders, now.marker.Keep = s.marker.Folders, s.marker.Keep
			if entry, err = j.setPhase(ctx, entry, now.marker, rollingBack, guard); err != nil {
				return err
			}
		}
		if now.switchedOver() {
			if err := j.returnToFormerName(ctx, now, guard); err != nil {
				return err
			}
			if err := j.evict(ctx, now, guard); err != nil {
				return err
			}
		}
		return j.restore(ctx, entry, now.marker, guard)
	})
}

func (s *state) sameAs(other *state) bool {
	if (s.iceberg == nil) != (other.iceberg == nil) || s.iceberg != nil && s.iceberg.URI != other.iceberg.URI || s.marker == nil {
		return false
	}
	a, b := s.markedEntry(), other.markedEntry()
	return a.FullName() == b.FullName() && a.Parameters[markerKey] == b.Parameters[markerKey] && (s.hive == nil) == (other.hive == nil)
}

// checkRollback refuses what would lose something, and returns the names to lock.
func (j *Job) checkRollback(ctx context.Context, name metastore.Name, s *state) ([]metastore.Name, error) {
	if err := j.checkNameIsOurs(ctx, s); err != nil {
		return nil, err
	}
	if err := j.checkNotRenamed(ctx, s); err != nil {
		return nil, err
	}
	names := []metastore.Name{name}
	for _, other := range s.marker.names() {
		if other == name {
			continue
		}
		if names = append(names, other); other.String() == s.marker.Backup || !s.switchedOver() {
			continue
		}
		// The Iceberg table was renamed since, or goes back to an earlier name.
		entry, err := j.entryOrNil(ctx, other)
		if err != nil {
			return nil, err
		}
		if entry != nil && entry.Parameters["uuid"] != s.iceberg.UUID {
			return nil, j.report.Refuse(finding.NameTaken, "%s is needed, and another table has it", other)
		}
	}

	switch {
	case s.switchedOver() && s.journal != nil:
		if change := s.journal.divergence(s.iceberg.Metadata); change != "" {
			j.report.Addf(finding.IcebergChanges, "Hive would show the table as it was at the switch, but %s", change)
		}
		if !s.journal.untouched(s.iceberg.Metadata) || s.journal.Rewriting != nil {
			if err := j.checkOriginals(ctx, s); err != nil {
				return nil, err
			}
		}
		if err := j.addLaterFolders(ctx, s); err != nil {
			return nil, err
		}
	case s.switchedOver() && s.iceberg.URI != s.marker.Metadata:
		j.report.Addf(finding.IcebergChanges, "the table had commits after the switch, and the journal that could vouch for them is gone")
	case !s.switchedOver() && s.marker.Phase == switched:
		j.report.Add(finding.Finding{
			Code: finding.IcebergChanges, Message: "the Iceberg entry is gone, and nothing shows what was written through it",
			Next: "Unless another catalog has the table now, allow iceberg-changes; the newer files are kept aside.",
		})
	}
	if s.journal == nil && s.marker.Phase == switched {
		// Nothing shows whether the rewritten files still have originals.
		var err error
		if s.marker.Keep, err = j.holdsFiles(ctx, storage.Join(ownFolder(scan.Location(s.markedEntry()), s.marker.TableUUID), "data")); err != nil {
			return nil, err
		}
	}
	if err := j.checkFoldersAreOurs(ctx, s); err != nil {
		return nil, err
	}
	return names, j.report.Err()
}

// checkOriginals looks for files that were deleted after a compaction or a rewrite.
func (j *Job) checkOriginals(ctx context.Context, s *state) error {
	d, err := j.drift(ctx, s.iceberg, s.journal, s.backup, j.report.Fork())
	if err == nil && d.source.Delta != nil {
		d.removed, err = j.vanished(ctx, d.source) // what the log has removed is no loss
	}
	if err != nil {
		return err
	}
	if lost := len(d.removed) + len(d.overwritten); lost > 0 {
		j.report.Addf(finding.MissingFiles, "%d of the Hive table's files are gone or replaced, and their rows may be only in Iceberg's", lost)
		s.marker.Keep = s.journal.Rewriting != nil
	}
	return nil
}

// addLaterFolders extends the marker to the folders that engines were given after the
// switch, where Hive would see them and they hold none of its files.
func (j *Job) addLaterFolders(ctx context.Context, s *state) error {
	for _, folder := range foldersOf(s.iceberg, nil) {
		if slices.Contains(s.marker.Folders, folder) || !storage.Contains(scan.Location(s.backup), folder) {
			continue
		}
		known, err := j.ledgerOf(ctx, s.journal)
		if err != nil {
			return err
		}
		for object, err := range j.store.List(ctx, folder, nil) {
			if err != nil {
				return err
			}
			if _, hives := known.find(keyOf(object.URI)); hives {
				j.report.Addf(finding.IcebergChanges, "engines write to %s among Hive's files, and Hive will read theirs too", folder)
				return nil
			}
		}
		s.marker.Folders = append(s.marker.Folders, folder)
	}
	return nil
}

// returnToFormerName undoes a cutover for the Iceberg table.
func (j *Job) returnToFormerName(ctx context.Context, s *state, guard catalog.Guard) error {
	if s.marker.Former == "" || s.journal == nil {
		return nil
	}
	former, err := metastore.ParseName(s.marker.Former)
	if err != nil {
		return err
	}
	if err := j.dropIfSame(ctx, former, s.iceberg.UUID, guard); err != nil {
		return err
	}
	b, err := j.extend(ctx, s.iceberg, s.journal)
	if err != nil {
		return err
	}
	defer b.discard(ctx)
	b.name, b.journal.Backup, b.journal.Former = former, "", ""
	b.journal.SourceShort = s.marker.Keep
	delete(b.properties, "migrated")
	markAsSnapshot(b.properties, s.journal.Source)
	sealed, err := b.seal(ctx, false)
	if err != nil {
		return err
	}
	b.publish()
	if err := catalog.WriteMetadata(ctx, j.store, sealed.table); err != nil {
		return err
	}
	return j.catalog.Register(ctx, sealed.table, catalog.Heritage{Entry: s.backup})
}

// reclaim gives a marked entry its name back, and clears Iceberg's files out of
// Hive's sight.
func (j *Job) reclaim(ctx context.Context, entry *metastore.Table, m *marker, guard catalog.Guard) (*metastore.Table, error) {
	name, err := metastore.ParseName(m.Table)
	if err != nil {
		return nil, err
	}
	if m.Phase == rollingBack {
		if err := j.hide(ctx, scan.Location(entry), m); err != nil {
			return nil, err
		}
	}
	if entry.FullName() != name {
		if err := j.rename(ctx, entry, name, guard); err != nil {
			return nil, err
		}
		if entry, err = j.hms.Table(ctx, name); err != nil {
			return nil, err
		}
	}
	if m.Phase == switching {
		// Only now that the name is taken can no late call make an entry for it.
		err = j.deleteMetadata(ctx, scan.Location(entry), m.Metadata)
	}
	return entry, err
}

// restore is reclaim, and the entry as it was before the switch.
func (j *Job) restore(ctx context.Context, entry *metastore.Table, m *marker, guard catalog.Guard) error {
	entry, err := j.reclaim(ctx, entry, m, guard)
	if err != nil {
		return err
	}
	if err := j.dropEvicted(ctx, entry, m, guard); err != nil {
		return err
	}
	if m.Former == "" {
		if m.Phase == switching {
			// From here on no run resumes the build, not even while this one is held up.
			m.Folders = nil
			if entry, err = j.setPhase(ctx, entry, m, rollingBack, guard); err != nil {
				return err
			}
		}
		if err := j.clearAway(ctx, scan.Location(entry), m); err != nil {
			return err
		}
	}
	j.historyOf = nil
	return j.replace(ctx, entry, unmarked(entry, m), guard)
}

func asideFolder(location, tableUUID string) string {
	return storage.Join(ownFolder(location, tableUUID), "aside")
}

// hide moves Iceberg's folders below our hidden one.
func (j *Job) hide(ctx context.Context, location string, m *marker) error {
	if err := uuid.Validate(m.TableUUID); err != nil {
		return fmt.Errorf("parameter %s: %w", markerKey, err)
	}
	for _, folder := range m.Folders {
		if !storage.Contains(location, folder) || storage.Contains(folder, location) {
			continue
		}
		to := asideFolder(location, m.TableUUID) + strings.TrimPrefix(storage.Canonical(folder), storage.Canonical(location))
		err := j.eachFile(ctx, folder, func(ctx context.Context, uri string) error {
			return j.within(location).Move(ctx, uri, to+strings.TrimPrefix(uri, folder))
		})
		if err == nil {
			err = j.within(location).Prune(ctx, folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearAway removes our folder, unless engines wrote files that are kept in it.
func (j *Job) clearAway(ctx context.Context, location string, m *marker) error {
	if m.Keep {
		j.result.KeptAside = ownFolder(location, m.TableUUID)
		return j.dropClaim(ctx, location, m.TableUUID)
	}
	aside := asideFolder(location, m.TableUUID)
	for object, err := range j.store.List(ctx, aside, nil) {
		if err != nil {
			return err
		}
		if !strings.HasSuffix(object.URI, "/") && !strings.HasSuffix(object.URI, ".metadata.json") {
			j.result.KeptAside = aside
			return j.dropClaim(ctx, location, m.TableUUID)
		}
	}
	return j.removeOwnFolder(ctx, location, m.TableUUID)
}
