package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

// commit makes the build a new table or its base's next version, in one atomic step.
func (b *build) commit(ctx context.Context) (err error) {
	j := b.job
	if j.dryRun {
		return b.rehearse(ctx)
	}
	if b.base == nil {
		return b.register(ctx)
	}
	if b.hasNewFiles() && b.journal != nil {
		if err := b.merge(ctx); err != nil {
			return err
		}
	}
	var s *sealed
	err = j.locked(ctx, []metastore.Name{b.name}, func(guard catalog.Guard) error {
		j.announce(Committing, Counts{})
		if err := b.rebase(ctx); err != nil {
			return err
		}
		if s, err = b.seal(ctx, false); err != nil {
			return err
		}
		j.options.Logger.InfoContext(ctx, "committing", "table", b.name, "snapshot", b.snapshotID)
		err := b.publishBy(func() (err error) {
			s.table, err = j.catalog.Commit(ctx, b.base, s.updates, guard)
			return err
		})
		if errors.Is(err, ErrConflict) {
			return fmt.Errorf("%w: %w", errStartOver, err)
		}
		return err
	})
	if err == nil {
		b.conclude(ctx, s)
	}
	return err
}

// publishBy makes the call after which a catalog refers to the build's files. They are taken
// back only if it clearly failed: a panic may come after the commit.
func (b *build) publishBy(call func() error) error {
	written := b.publish()
	err := call()
	if err != nil && !errors.Is(err, metastore.ErrOutcomeUnknown) {
		b.written = written
	}
	return err
}

// rehearse is every commit's dry run.
func (b *build) rehearse(ctx context.Context) error {
	s, err := b.seal(ctx, false)
	if err == nil {
		b.conclude(ctx, s)
	}
	return err
}

// rebase moves the build on top of what others have committed meanwhile. Only new
// files that nobody else has added can be moved.
func (b *build) rebase(ctx context.Context) error {
	now, err := b.job.catalog.Load(ctx, b.name)
	if errors.Is(err, metastore.ErrNotFound) || errors.Is(err, catalog.ErrNotIceberg) {
		return fmt.Errorf("%w: %w", errStartOver, err)
	}
	if err != nil || now.URI == b.base.URI {
		return err
	}
	before, after := b.base.Metadata, now.Metadata
	if after == nil || now.UUID != b.tableUUID || b.journal != nil || after.Version() != b.version ||
		after.CurrentSchema().ID != before.CurrentSchema().ID || !maps.Equal(withoutBorrowed(after.Properties()), withoutBorrowed(before.Properties())) {
		return errStartOver
	}
	manifests, err := b.job.manifestsOf(ctx, after.CurrentSnapshot())
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, file := range b.start.manifests {
		known[file.FilePath()] = true
	}
	isKnown := func(file ice.ManifestFile) bool { return known[file.FilePath()] }
	removed, err := b.job.departedFrom(ctx, after, func(id int64) bool { return before.SnapshotByID(id) == nil })
	if err != nil {
		return err
	}
	duplicates := false
	for key := range removed.expiring {
		_, ours := b.content.ledger.find(key)
		duplicates = duplicates || ours
	}
	err = b.job.eachPath(ctx, slices.DeleteFunc(slices.Clone(manifests), isKnown), func(_ ice.ManifestFile, _ string, key fileKey) {
		_, ours := b.content.ledger.find(key)
		duplicates = duplicates || ours
	})
	if err != nil {
		return err
	}
	if duplicates {
		return errStartOver
	}
	b.base, b.start.manifests = now, manifests
	setListProperty(b.properties, borrowedProperty, listProperty(after.Properties(), borrowedProperty))
	b.content.manifests = append(slices.DeleteFunc(b.content.manifests, isKnown), manifests...)
	return nil
}

// conclude reports a build that went through, and removes the files that it has
// made unnecessary.
func (b *build) conclude(ctx context.Context, s *sealed) {
	j, r := b.job, b.job.result
	r.describe(s.table)
	r.Added.add(b.content.added)
	r.Removed.add(b.content.removed)
	r.Rewritten.add(b.content.rewritten)
	r.Written.add(b.content.written)
	j.reportNulled(b.content.nulled)
	r.ChangedPartitions += len(b.content.partitions)
	r.Skipped = b.skipped
	j.report.Merge(b.report)
	if b.judge != nil {
		b.judge.Explain(j.report)
	}
	j.explainOmitted(s.table)
	if j.dryRun {
		r.MetadataLocation, r.SnapshotID = "", 0
		return
	}
	if j.committed = true; b.journal != nil {
		j.historyOf = s.table
	}
	j.tidy(ctx, func(ctx context.Context) error { return b.deleteOwn(ctx, s.unused) })
}

func (j *Job) reportNulled(nulled map[string]int64) {
	for column, n := range nulled {
		if j.result.Nulled == nil {
			j.result.Nulled = map[string]int64{}
		}
		j.result.Nulled[column] += n
		j.report.Add(finding.Finding{Code: finding.NulledCells, Column: column, Message: "some cells do not fit its type, and are null"})
	}
}

// next starts the snapshot after the one that b has just committed, from what is
// still in memory.
func (b *build) next(ctx context.Context) (*build, error) {
	s := b.sealed
	// Only the stored list has the sequence numbers.
	manifests, err := b.job.manifestsOf(ctx, s.table.Metadata.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	next := b.job.over(s.table, s.journal)
	next.start = content{manifests: manifests, ledger: b.content.ledger, outputs: b.content.outputs, homes: b.content.homes, level: b.content.level}
	next.skipped = b.skipped
	if b.rewriting != nil {
		next.content = next.start.clone()
		return next, nil
	}
	// Hardly ever does a file come late, so the ledger is shared until a pass changes it.
	lean := next.start
	lean.ledger = nil
	next.content = lean.clone()
	next.content.ledger = next.start.ledger
	return next, nil
}

// isIntact reports whether the files that a sealed build needs in our folder are
// still there. An INSERT OVERWRITE deletes hidden folders too.
func (b *build) isIntact(ctx context.Context, s *sealed) (bool, error) {
	needed := map[string]bool{}
	for _, file := range b.content.manifests {
		needed[file.FilePath()] = true
	}
	for _, uri := range b.content.deletes.files() {
		needed[uri] = true
	}
	if s != nil {
		if needed[s.journal.uri], needed[s.journal.Ledger] = true, true; s.journal.Rewriting != nil {
			needed[s.journal.Rewriting.Outputs] = true
		}
		if snapshot := s.table.Metadata.CurrentSnapshot(); snapshot != nil {
			needed[snapshot.ManifestList] = true
		}
	}
	maps.DeleteFunc(needed, func(uri string, _ bool) bool { return !strings.HasPrefix(uri, b.folder+"/") })
	for object, err := range b.job.store.List(ctx, b.folder, nil) {
		if err != nil {
			return false, err
		}
		delete(needed, object.URI)
	}
	if len(needed) > 0 || len(b.content.outputs) == 0 || b.isWrittenByOthers() {
		return len(needed) == 0, nil
	}
	outputs := 0
	for object, err := range b.job.store.List(ctx, b.rewriting.Folder, nil) {
		if err != nil {
			return false, err
		}
		if _, ok := b.content.outputs.find(keyOf(object.URI)); ok {
			outputs++
		}
	}
	return outputs == len(b.content.outputs), nil
}
