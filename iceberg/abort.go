package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// Abort removes a snapshot table or a half-built migration, and only the files that
// were written for it. location is where a snapshot without an entry was to be.
func (j *Job) Abort(ctx context.Context, location string) error {
	if location != storage.Redact(location) {
		return invalid("give the location without credentials")
	}
	return j.retry(ctx, func(ctx context.Context) error {
		s, err := j.inspect(ctx, j.name)
		switch {
		case err != nil:
			return err
		case s.switchedOver() || s.journal != nil && s.journal.Backup != "" || s.marker != nil && s.marker.Phase == switched:
			j.report.Add(finding.Finding{Code: finding.AlreadyIceberg, Message: "its migration is complete", Next: "To undo it, roll back."})
			return j.report.Err()
		case s.journal != nil:
			return j.abortSnapshot(ctx, s)
		case s.isHollow():
			return j.dropHollow(ctx, s.iceberg)
		case s.iceberg != nil:
			return j.report.Refuse(finding.NotMigrated, "it is an Iceberg table that icelift did not make, or has finalized")
		case s.marker != nil:
			if err := j.rollBack(ctx, j.name); err != nil {
				return err
			}
			location = scan.Location(s.markedEntry())
		case s.hive != nil:
			location = scan.Location(s.hive)
		case location == "":
			if location, err = j.defaultLocation(ctx); err != nil {
				return err
			}
		}
		found, err := j.sweepLocked(ctx, location)
		if err == nil && location != "" {
			var strays bool
			strays, err = j.sweepStrays(ctx, location, catalog.MetadataFolder(location, nil))
			found = found || strays
		}
		j.result.Location, j.result.AlreadyDone = location, !found && s.marker == nil
		return err
	})
}

// sweepLocked sweeps while no run can turn the unfinished work into the table.
func (j *Job) sweepLocked(ctx context.Context, location string) (found bool, err error) {
	if location == "" {
		return false, nil
	}
	if claims, err := j.claims(ctx, location, j.name); err != nil || len(claims) == 0 || j.dryRun {
		return len(claims) > 0, err
	}
	return true, j.locked(ctx, []metastore.Name{j.name}, func(catalog.Guard) error {
		s, err := j.inspect(ctx, j.name)
		if err != nil {
			return err
		}
		if s.iceberg != nil || s.marker != nil {
			return errStartOver
		}
		_, err = j.sweep(ctx, j.within(location), j.name)
		return err
	})
}

func (j *Job) abortSnapshot(ctx context.Context, s *state) error {
	t := s.iceberg
	if err := checkWritePaths(t); err != nil {
		return err
	}
	j.result.describe(t)
	j.result.Source, j.result.MetadataLocation, j.result.SnapshotID = s.journal.Source, "", 0
	if change := s.journal.divergence(t.Metadata); change != "" {
		j.report.Addf(finding.IcebergChanges, "the table would go, but %s", change)
	}
	source, err := s.journal.hiveName()
	if err != nil {
		return err
	}
	onlyCopy, err := j.isOnlyCopy(ctx, s, source)
	if err != nil {
		return err
	}
	if err := j.checkRewritesAreOurs(ctx, s); err != nil {
		return err
	}
	if err := j.report.Err(); err != nil || j.dryRun {
		return err
	}
	return j.locked(ctx, []metastore.Name{j.name, source}, func(guard catalog.Guard) error {
		now, err := j.tableOrNil(ctx, j.name)
		if err != nil {
			return err
		}
		if now == nil || now.URI != t.URI {
			return errStartOver
		}
		if err := j.checkNoCutover(ctx, source, t); err != nil {
			return err
		}
		j.announce(Committing, Counts{})
		location := t.Metadata.Location()
		if onlyCopy || !s.journal.untouched(t.Metadata) {
			// Such files are not ours to delete, and ours make them readable.
			j.result.KeptAside = location
			if err := j.dropClaim(ctx, location, t.UUID); err != nil { // or the next abort would delete them
				return err
			}
			return j.dropIfSame(ctx, j.name, t.UUID, guard)
		}
		// With a claim, the next run finds the files although the entry is gone.
		metadata, err := j.metadataFilesOf(ctx, t)
		if err != nil {
			return err
		}
		if err := j.stake(ctx, location, j.newClaim(j.name, ownFolder(location, t.UUID), metadata, s.journal.Rewriting)); err != nil {
			return err
		}
		if err := j.dropIfSame(ctx, j.name, t.UUID, guard); err != nil {
			return err
		}
		_, err = j.sweep(ctx, j.within(location, catalog.DataFolder(location, t.Metadata.Properties())), j.name)
		return err
	})
}

// isOnlyCopy reports whether a table has rewritten rows whose source has been dropped with
// its files.
func (j *Job) isOnlyCopy(ctx context.Context, s *state, source metastore.Name) (bool, error) {
	entry, err := j.entryOrNil(ctx, source)
	if err != nil || s.journal.Rewriting == nil {
		return false, err
	}
	if entry != nil && catalog.IsIceberg(entry) {
		entry = nil
	}
	d, err := j.drift(ctx, s.iceberg, s.journal, entry, j.report.Fork())
	if err != nil {
		return false, err
	}
	// A source that lives on may well have let some files go since the last sync.
	lost := len(d.removed.rewritten())+len(d.overwritten) > 0 && (entry == nil || len(d.same)+len(d.late) == 0 || s.journal.SourceShort)
	if lost {
		j.report.Add(finding.Finding{
			Code: finding.MissingFiles, Message: "the files of " + source.String() + " are gone, so this table is the only copy of their rows",
			Next: "Keep it, or finalize it once its source is dropped. To drop its entry and keep its files, allow missing-files.",
		})
	}
	return lost, nil
}

// metadataFilesOf lists a table's metadata files, those of failed commits too.
func (j *Job) metadataFilesOf(ctx context.Context, t *catalog.Table) ([]string, error) {
	known := []string{t.URI}
	for object, err := range j.store.List(ctx, catalog.MetadataFolder(t.Metadata.Location(), t.Metadata.Properties()), nil) {
		if err != nil {
			return nil, err
		}
		if slices.Contains(known, object.URI) || !strings.HasSuffix(object.URI, ".metadata.json") {
			continue
		}
		other, err := catalog.ReadMetadata(ctx, j.store, object.URI)
		if _, unread := errors.AsType[*fs.PathError](err); unread && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && other.TableUUID().String() == t.UUID {
			known = append(known, object.URI)
		}
	}
	return known, nil
}

// checkNoCutover refuses while an interrupted cutover needs the table's files.
func (j *Job) checkNoCutover(ctx context.Context, source metastore.Name, t *catalog.Table) error {
	s, err := j.inspect(ctx, source)
	if err == nil && s.marker != nil && s.marker.TableUUID == t.UUID {
		j.report.Add(finding.Finding{
			Code: finding.FilesInUse, Message: "its cutover to " + source.String() + " was interrupted",
			Next: "Run cutover again, or roll back " + source.String() + ".",
		})
		return j.report.Err()
	}
	return err
}
