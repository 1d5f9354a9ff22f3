package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

// Finalize drops the backup entry and lets the Iceberg table own its files.
// With deleteSuperseded, it then deletes the files that were rewritten.
func (j *Job) Finalize(ctx context.Context, deleteSuperseded bool) error {
	j.result.AlreadyDone = false
	return j.retry(ctx, func(ctx context.Context) error {
		s, err := j.inspect(ctx, j.name)
		switch {
		case err != nil:
			return err
		case s.iceberg == nil && s.marker == nil && s.hive == nil:
			return errNoTable
		case s.iceberg == nil || s.marker != nil && !s.switchedOver():
			return j.report.Refuse(finding.NotMigrated, "it is not a migrated table")
		case s.iceberg.Metadata == nil || s.journal == nil && s.lostJournal():
			return j.report.Refuse(finding.NotMigrated, "icelift's files under its location are gone, so nothing can be checked")
		case s.journal != nil && s.journal.Backup == "":
			// Once its source has been dropped, a second table can only go on alone.
			name, err := s.journal.hiveName()
			if err != nil {
				return err
			}
			if source, err := j.entryOrNil(ctx, name); err != nil {
				return err
			} else if source != nil {
				return j.report.Refuse(finding.NotCutOver, "it is a second table beside %s", name)
			}
		case s.journal != nil && s.hive != nil && s.backup == nil:
			return j.report.Refuse(finding.NotMigrated, "it is still a Hive table here, and the catalog's table of that name came from elsewhere")
		}
		j.result.describe(s.iceberg)
		if s.journal == nil && len(sharesOf(s.iceberg.Metadata.Properties())) == 0 {
			if !s.finalized() && s.iceberg.Metadata.Properties()[gcProperty] == "false" {
				return j.report.Refuse(finding.NotMigrated, "it is an Iceberg table that icelift did not migrate")
			}
			j.result.AlreadyDone, j.result.Finalized = true, true
		} else if s.iceberg, err = j.finalize(ctx, s, deleteSuperseded); err != nil || j.dryRun {
			return err
		}
		return j.handleSuperseded(ctx, s.iceberg, deleteSuperseded)
	})
}

// finalize returns the table as it leaves it.
func (j *Job) finalize(ctx context.Context, s *state, deleteSuperseded bool) (t *catalog.Table, err error) {
	superseded, err := j.checkFinalize(ctx, s, deleteSuperseded)
	if err != nil {
		return nil, err
	}
	if s.backup != nil {
		j.result.Backup = s.marker.Backup
	}
	if j.reportSuperseded(superseded); j.dryRun {
		if j.result.Finalized = true; j.result.Superseded != nil {
			j.result.Superseded.Deleted = deleteSuperseded
		}
		return s.iceberg, nil
	}
	names := []metastore.Name{j.name}
	if s.backup != nil {
		names = append(names, s.backup.FullName())
	}
	err = j.locked(ctx, names, func(guard catalog.Guard) error {
		now, err := j.inspect(ctx, j.name)
		if err != nil {
			return err
		}
		if now.iceberg == nil || now.iceberg.Metadata == nil || now.iceberg.UUID != s.iceberg.UUID ||
			!maps.Equal(now.iceberg.Metadata.Properties(), s.iceberg.Metadata.Properties()) {
			return errStartOver
		}
		j.announce(Committing, Counts{})
		updates, unused := ownershipUpdates(now, superseded)
		if _, err := catalog.Successor(now.iceberg, updates); err != nil {
			return err // while the backup is still there
		}
		if err := j.keepSuperseded(ctx, now.iceberg, superseded, now.backup != nil); err != nil {
			return err
		}
		if now.backup != nil {
			if err := j.dropBackup(ctx, now.backup.FullName(), guard); err != nil {
				return err
			}
		}
		t, err = j.takeOwnership(ctx, now, updates, unused, guard)
		return err
	})
	return t, err
}

func (j *Job) checkFinalize(ctx context.Context, s *state, deleteSuperseded bool) (*supersededList, error) {
	if err := checkWritePaths(s.iceberg); err != nil {
		return nil, err
	}
	superseded := &supersededList{}
	if s.journal != nil {
		if s.backup != nil {
			if err := j.settle(ctx, s); err != nil {
				return nil, err
			}
		}
		d, err := j.checkFilesAccounted(ctx, s)
		if err != nil {
			return nil, err
		}
		superseded = &d.superseded
		if err := j.checkEras(ctx, s, d); err != nil {
			return nil, err
		}
		if s.journal.isUndone(s.iceberg.Metadata) {
			j.report.Add(finding.Finding{
				Code: finding.LateFiles, Message: "an engine has set the table back to before its last sync, so it lacks files that Hive has",
				Next: "If that is what you want, allow late-files.",
			})
		}
	}
	e := estateOf(s.iceberg, superseded.Folders)
	if s.journal == nil || !s.journal.untouched(s.iceberg.Metadata) { // or the source's folders are all
		borrowed, err := j.borrowedFolders(ctx, s.iceberg)
		if err != nil {
			return nil, err
		}
		e.borrowed = slices.Concat(e.borrowed, slices.DeleteFunc(borrowed, newFolderSet(e.homes...).covers))
	}
	if s.journal != nil {
		e.names = append(e.names, s.journal.Source, s.journal.Backup)
	}
	if isTable := e.isOurs; s.backup != nil {
		e.isOurs = func(other catalog.Summary) bool { return isTable(other) || other.Name == s.backup.FullName() }
	}
	if err := j.checkSoleOwner(ctx, e); err != nil {
		return nil, err
	}
	if err := j.checkSourcesAreGone(ctx, s.iceberg); err != nil {
		return nil, err
	}
	if deleteSuperseded && len(superseded.Files) > 0 {
		return superseded, j.checkNotNeeded(ctx, s.iceberg, superseded)
	}
	return superseded, j.report.Err()
}

func (j *Job) dropBackup(ctx context.Context, backup metastore.Name, guard catalog.Guard) error {
	if err := guard(ctx); err != nil {
		return err
	}
	j.options.Logger.InfoContext(ctx, "dropping the backup entry, without its files", "table", backup)
	return catalog.Confirm(ctx, j.hms.DropTable(ctx, backup, nil), func(ctx context.Context) (bool, error) {
		entry, err := j.entryOrNil(ctx, backup)
		return entry == nil, err
	})
}

// ownershipUpdates turns garbage collection on. unused lists our files that can then go.
func ownershipUpdates(s *state, superseded *supersededList) (updates []table.Update, unused []string) {
	metadata := s.iceberg.Metadata
	properties := maps.Clone(metadata.Properties())
	// Java turns gc.enabled=true into external.table.purge=true, with which DROP
	// TABLE deletes the files. Without the property, collection is on and that is off.
	delete(properties, gcProperty)
	if before := properties[gcBeforeProperty]; before != "" {
		properties[gcProperty] = before
	}
	for _, key := range []string{journalProperty, sharesProperty, gcBeforeProperty} {
		delete(properties, key)
	}
	if s.journal != nil {
		properties[finalizedProperty] = time.Now().UTC().Format(time.RFC3339)
		if delete(properties, gcProperty); s.journal.DropDeletes {
			properties[gcProperty] = "true"
			if properties[metadataPathProperty] == catalog.MetadataFolder(metadata.Location(), nil) {
				delete(properties, metadataPathProperty)
			}
		} else {
			// With it Trino refuses DROP TABLE, which there always deletes the files.
			properties[metadataPathProperty] = catalog.MetadataFolder(metadata.Location(), properties)
		}
		updates, unused = s.journal.endEras(metadata)
		if s.backup != nil && len(superseded.Files) > 0 {
			properties[foldersProperty] = hashOfFolders(superseded.Folders)
		}
		delete(properties, "snapshot")
		if unused = append(unused, s.journal.uri, s.journal.Ledger); s.journal.Rewriting != nil {
			unused = append(unused, s.journal.Rewriting.Outputs)
		}
	}
	return append(updates, propertyUpdates(metadata.Properties(), properties)...), unused
}

func (j *Job) takeOwnership(ctx context.Context, s *state, updates []table.Update, unused []string, guard catalog.Guard) (*catalog.Table, error) {
	committed, err := j.catalog.Commit(ctx, s.iceberg, updates, guard)
	if errors.Is(err, ErrConflict) {
		return nil, fmt.Errorf("%w: %w", errStartOver, err)
	}
	if err != nil {
		return nil, err
	}
	j.result.describe(committed)
	if j.result.Finalized = true; s.journal != nil {
		j.historyOf = committed
	}
	j.tidy(ctx, func(ctx context.Context) error {
		location := s.iceberg.Metadata.Location()
		fence := j.within(location, catalog.DataFolder(location, s.iceberg.Metadata.Properties()))
		return deleteOwn(ctx, fence, unused, append(rewriteFolders(s.iceberg), ownFolder(location, s.iceberg.UUID))...)
	})
	return committed, nil
}

// checkFilesAccounted compares the Hive table's folders with the Iceberg table.
func (j *Job) checkFilesAccounted(ctx context.Context, s *state) (*drift, error) {
	listing := j.report.Fork()
	d, err := j.drift(ctx, s.iceberg, s.journal, s.backup, listing)
	if err != nil {
		return nil, err
	}
	if d.source.Delta != nil {
		gone, err := j.vanished(ctx, d.source)
		if err != nil {
			return nil, err
		}
		d.removed = append(d.removed, gone...)
		d.removed.sort()
		if s.backup != nil && !s.journal.Frozen && s.journal.Definition != definitionOf(d.source) {
			j.report.Add(finding.Finding{
				Code: finding.LateFiles, Message: "its columns were changed through Delta after the switch",
				Next: "Stop that job, make the same change through Iceberg if you want it, and allow late-files.",
			})
		}
		j.checkOwnsLogged(d.source)
		j.warnOfLog()
	}
	j.blockOnStrays(listing)
	for _, f := range listing.Findings() {
		if f.Severity == finding.Blocker && f.Code != finding.MissingFiles {
			j.report.Add(f)
		}
	}
	if len(d.late) > 0 {
		late := finding.Finding{
			Code: finding.LateFiles, Files: d.examples, FileCount: len(d.late),
			Message: "these were written through Hive after the switch, and the Iceberg table does not have them as they are",
		}
		if s.backup == nil {
			late.Code, late.Message = finding.UnaccountedFiles, "the Iceberg table does not have these files as they are"
		}
		j.report.Add(late)
	}
	if s.backup != nil && slices.ContainsFunc(d.removed, func(r record) bool { return !r.inPlace() }) {
		j.report.Add(finding.Finding{
			Code: finding.LateFiles, Message: "files were removed through Hive after the switch, and the Iceberg table still has their rewritten rows",
			Next: "To keep the rows, allow late-files. If a Hive job meant to replace or remove them, run sync.",
		})
	}
	return d, j.checkLiveFiles(ctx, s, d)
}

// checkLiveFiles reads the current snapshot's manifests, and looks at the files in it
// that have left the Hive table.
func (j *Job) checkLiveFiles(ctx context.Context, s *state, d *drift) error {
	manifests, err := j.manifestsOf(ctx, s.iceberg.Metadata.CurrentSnapshot())
	if err != nil {
		return err
	}
	shared, isExtra := !s.journal.untouched(s.iceberg.Metadata), extrasOf(d.known, d.source, foldersOf(s.iceberg, s.journal))
	var doubtful []string
	err = j.eachPath(ctx, manifests, func(_ ice.ManifestFile, uri string, key fileKey) {
		if _, removed := d.removed.find(key); removed || shared && isExtra(uri, key) {
			doubtful = append(doubtful, uri)
		}
	})
	if err != nil {
		return err
	}
	gone, there, err := j.splitGone(ctx, doubtful)
	for _, uri := range gone {
		j.report.AddFile(finding.Finding{
			Code: finding.MissingFiles, Message: "the Iceberg table lists files that are gone, so its queries fail",
			Next: "If a Hive job replaced them, run sync. Otherwise restore them.",
		}, uri)
	}
	for _, uri := range there {
		if _, removed := d.removed.find(keyOf(uri)); removed && s.backup != nil {
			j.report.AddFile(finding.Finding{Code: finding.LateFiles, Message: "they were taken out of the source table after the switch"}, uri)
		}
	}
	return err
}

// blockOnStrays turns a listing's stray files into a blocker.
func (j *Job) blockOnStrays(listing *finding.Report) {
	for _, f := range listing.Findings() {
		if f.Code == finding.StrayFiles {
			j.report.Add(finding.Finding{
				Code: finding.UnaccountedFiles, Files: f.Files, FileCount: f.FileCount,
				Message: "these lie under the table's location, and belong to neither table",
			})
		}
	}
}
