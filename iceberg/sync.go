package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage/safego"
)

// Sync brings the job's table level with its source in one commit. For a migrated
// table the source is the backup, and Sync adopts late files.
func (j *Job) Sync(ctx context.Context, rewriteIncompatible bool) error {
	j.rewrite = rewriteIncompatible
	return j.retry(ctx, func(ctx context.Context) error { return j.syncTable(ctx, j.name) })
}

// follower loads a table that has a journal.
func (j *Job) follower(ctx context.Context, name metastore.Name) (*catalog.Table, *journal, error) {
	t, err := j.catalog.Load(ctx, name)
	if errors.Is(err, catalog.ErrNotIceberg) {
		return nil, nil, j.report.Refuse(finding.NotMigrated, "it is not an Iceberg table")
	}
	if err != nil {
		return nil, nil, err
	}
	from, err := j.journalOf(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	if from == nil {
		return nil, nil, j.report.Refuse(finding.NotMigrated, "it has no Hive source: icelift did not make it, or it is finalized")
	}
	j.historyOf = t
	j.result.describe(t)
	if j.result.Backup = from.Backup; from.Backup == "" {
		j.result.Source = from.Source
	}
	return t, from, nil
}

// sourceEntry reads the Hive entry that a table follows.
func (j *Job) sourceEntry(ctx context.Context, from *journal) (*metastore.Table, error) {
	name, err := from.hiveName()
	if err != nil {
		return nil, err
	}
	entry, err := j.entryOrNil(ctx, name)
	if err != nil {
		return nil, err
	}
	if entry == nil || catalog.IsIceberg(entry) {
		return nil, j.report.Refuse(finding.SourceMissing, "its source, the Hive table %s, is gone", name)
	}
	if from.Backup != "" {
		if m, err := markerOf(entry); err != nil {
			return nil, err
		} else if m == nil || m.TableUUID != from.TableUUID {
			return nil, j.report.Refuse(finding.SourceMissing, "%s is no longer its backup", name)
		}
	}
	return entry, nil
}

func (j *Job) syncTable(ctx context.Context, name metastore.Name) error {
	t, from, err := j.follower(ctx, name)
	if err != nil {
		return err
	}
	if from.isWrittenTwice(t) {
		return j.report.Refuse(finding.ForeignCommit, "a sync could double rows, as %s",
			cmp.Or(from.divergence(t.Metadata), "applications have written both tables"))
	}
	if from.isUndone(t.Metadata) {
		j.report.Add(finding.Finding{
			Code: finding.ForeignCommit, Message: "an engine has set the table back to before its last sync, so another could double rows",
			Next: fmt.Sprintf("Make snapshot %d current again, then sync.", from.SnapshotID),
		})
		return j.report.Err()
	}
	return j.syncWith(ctx, from, func(ctx context.Context) (*build, error) {
		b, err := j.extend(ctx, t, from)
		if err == nil {
			j.rewriteIfAsked(b)
			if from.Backup != "" || from.SourceShort {
				b.originals = b.start.ledger.rewritten()
			}
			b.follow, b.checkpoints = from.Backup == "", from.Backup == "" && b.rewriting.isShadow()
		}
		return b, err
	})
}

// syncWith syncs the build that start returns. Storage answers that, while the metastore
// gives the partitions.
func (j *Job) syncWith(ctx context.Context, from *journal, start func(context.Context) (*build, error)) error {
	var b *build
	var source *scan.Source
	group, groupCtx := safego.WithContext(ctx)
	group.Go(func() (err error) {
		b, err = start(groupCtx)
		return err
	})
	group.Go(func() error {
		entry, err := j.sourceEntry(groupCtx, from)
		if err == nil {
			source, err = j.resolveSource(groupCtx, entry, j.rewrite || from.Rewriting != nil, from)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	defer b.discard(ctx)
	if err := b.use(ctx, source); err != nil {
		return err
	}
	if err := b.noteVanishedExtras(ctx); err != nil {
		return err
	}
	if err := b.catchUp(ctx); err != nil {
		return err
	}
	if !b.hasNews() {
		j.result.AlreadyDone, j.result.Skipped = b.sealed == nil, b.skipped
		j.report.Merge(b.report)
		return nil
	}
	if err := b.commit(ctx); err != nil {
		return err
	}
	if oldest := b.content.oldest; !oldest.IsZero() {
		j.result.Lag = max(0, time.Since(oldest))
	}
	return nil
}

// noteVanishedExtras puts the extras that are gone into a switched table's ledger, so that the pass takes them out.
func (b *build) noteVanishedExtras(ctx context.Context) error {
	if b.journal.Backup == "" || !b.isWrittenByOthers() {
		return nil
	}
	var extras []string
	isExtra := extrasOf(b.start.ledger, b.source, b.exclude)
	err := b.job.eachPath(ctx, b.start.manifests, func(_ ice.ManifestFile, uri string, key fileKey) {
		if isExtra(uri, key) {
			extras = append(extras, uri)
		}
	})
	if err != nil {
		return err
	}
	gone, _, err := b.job.splitGone(ctx, extras)
	if err != nil || len(gone) == 0 {
		return err
	}
	records := make(ledger, len(gone))
	for i, uri := range gone {
		records[i] = record{key: keyOf(uri), home: b.start.unknownHome()}
	}
	records.sort()
	b.start.ledger = append(b.start.ledger, slices.Compact(records)...)
	b.start.ledger.sort()
	b.content = b.start.clone()
	return nil
}

// isWrittenTwice reports whether applications write, or wrote, both tables. Before
// the switch, that is what another writer of the Iceberg table means.
func (r *journal) isWrittenTwice(t *catalog.Table) bool {
	return r.Frozen || r.Backup == "" && r.divergence(t.Metadata) != ""
}
