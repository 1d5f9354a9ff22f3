package iceberg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"

	"github.com/icelift/icelift/iceberg/internal/judge"
	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/iceberg/internal/rewrite"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
)

const (
	eventInterval = 200 * time.Millisecond
	// maxRevisions bounds the restarts for table-wide choices. Each needs a file
	// schema that was not seen before.
	maxRevisions = 1000

	bothWritten = "Both tables were written. Compare them with verify, and redo the Hive job's change through Iceberg."
)

// catchUp brings the build level with its source, reading only the footers of
// files that it does not have yet.
func (b *build) catchUp(ctx context.Context) error {
	if b.rewriting.onCluster() {
		return b.catchUpOnCluster(ctx)
	}
	if b.isLevel() {
		return nil
	}
	b.content.level = nil
	for unstable, revisions := 0, 0; ; {
		p := &pass{build: b, report: b.newReport(), seen: make([]bool, len(b.content.ledger))}
		err := p.run(ctx)
		if errors.Is(err, judge.ErrRevised) && revisions < maxRevisions {
			revisions++
			b.content = b.start.clone()
			if err := b.chooseSpec(); err != nil {
				return err
			}
			continue
		}
		if err == nil && len(p.pending) > 0 && !p.incomplete && !p.report.Blocked() {
			err = p.rewritePending(ctx)
		}
		if err != nil {
			return err
		}
		if b.report.Merge(p.report); b.report.Blocked() {
			return b.refusal(b.report)
		}
		if p.incomplete && p.changing == nil {
			continue
		}
		if p.changing == nil {
			b.content.level = b.source.Delta
			return nil
		}
		if b.job.dryRun {
			b.content = b.start.clone() // its manifests exist nowhere, and cannot be read back
		}
		if unstable++; unstable == attempts {
			return conflict("the source's files keep changing: %w", p.changing)
		}
	}
}

// pass is one listing of the source, and the reading of what is new in it.
type pass struct {
	*build
	report *finding.Report
	// seen marks the ledger's records whose files are still the same.
	seen  []bool
	fresh ledger
	// acknowledged lists the new files that others have added to the table.
	acknowledged ledger
	// changing is set if a file was gone or replaced when its turn came.
	changing error

	// pending lists the files to rewrite, and shapes maps each shape among them to a
	// specimen. If incomplete, more files need that, which the pass has gone past.
	pending    []pendingFile
	shapes     sync.Map
	incomplete bool
	rows       *rewrite.Rows

	// prover stands in for the footers of a Delta table's files.
	prover     *delta.Prover
	newDeletes newDeletes

	writer *manifestWriter
	read   Counts
	told   time.Time
	tuples tuples
	// partition is that of the last file collected.
	partition *scan.Partition
}

// tuples has the values of each partition with new files. A sync.Map takes twice the memory.
type tuples struct {
	mu     sync.RWMutex
	parsed map[*scan.Partition]manifest.Tuple
}

func (t *tuples) of(p *scan.Partition) manifest.Tuple {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.parsed[p]
}

func (t *tuples) set(p *scan.Partition, tuple manifest.Tuple) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.parsed == nil {
		t.parsed = map[*scan.Partition]manifest.Tuple{}
	}
	t.parsed[p] = tuple
}

// reading is one file's way through the pool.
type reading struct {
	entry   judge.Entry
	encoded []byte
	// usable is false for a file that was refused or had changed.
	usable   bool
	rewrite  bool
	changing error
	// fromLog means that proven took the place of the file's footer.
	fromLog bool
	proven  datafile.Footer
	deletes converted
}

func (p *pass) run(ctx context.Context) error {
	p.job.announce(Scanning, Counts{})
	p.told = time.Now()
	listing := p.source.List(p.job.store, p.exclude, p.report)
	p.writer = p.newManifestWriter(ctx)
	// One footer that speaks for several files can refuse them all, but not have them rewritten.
	if p.source.Delta != nil && p.rewriting == nil && !judge.SetsMetrics(p.properties) {
		p.prover = p.source.Delta.Prover()
	}
	err := scan.Each(ctx, p.job.pool,
		func(ctx context.Context) iter.Seq2[scan.File, error] { return p.newFiles(ctx, listing.Files(ctx)) },
		p.readFile, func(file scan.File, in *reading) error { return p.collect(ctx, file, in) })
	if err == nil && !p.report.Blocked() {
		p.checkOnlyCopies(p.pending)
	}
	var gone ledger
	if err == nil && !p.report.Blocked() {
		gone, err = p.dropUnseen(ctx)
	}
	if err == nil && !p.report.Blocked() {
		err = p.settleDeletes(ctx, gone)
	}
	if err = p.writer.close(err); err != nil {
		return err
	}
	p.job.announce(Scanning, p.read)

	c := &p.content
	for _, r := range p.acknowledged {
		r.home = c.unknownHome()
		p.fresh = append(p.fresh, r)
	}
	if p.admit == nil && (len(p.fresh) > 0 || slices.Contains(p.seen, false)) {
		kept := make(ledger, 0, len(c.ledger)) // a copy, since the start may share it
		for i, r := range c.ledger {
			if p.seen[i] {
				kept = append(kept, r)
			}
		}
		c.ledger = kept
	}
	if len(c.ledger) == 0 {
		c.ledger = p.fresh
	} else {
		c.ledger = append(c.ledger, p.fresh...)
	}
	if len(p.fresh) > 0 {
		c.ledger.sort()
	}
	p.skipped = listing.Skipped
	for _, r := range c.ledger {
		if r.home == noRows {
			p.skipped.ZeroRows++
		}
	}
	return nil
}

// newFiles leaves out the files that the build already has.
func (p *pass) newFiles(ctx context.Context, files iter.Seq2[scan.File, error]) iter.Seq2[scan.File, error] {
	shared := p.isWrittenByOthers()
	return func(yield func(scan.File, error) bool) {
		for file, err := range files {
			if err == nil && (len(p.seen) > 0 || p.admit != nil) {
				r := recordOf(file)
				i, known := p.content.ledger.find(r.key)
				if known && (p.admit != nil || p.content.ledger[i].sameAs(r)) {
					p.seen[i] = true
					continue
				}
				if p.admit != nil && !p.admit(file, r, p.report) {
					continue
				}
			}
			if err == nil && shared {
				var held bool
				if held, err = p.noteIfHeld(ctx, file); held {
					continue
				}
			}
			if err == nil {
				err = p.appoint(ctx)
			}
			if err == nil && p.tuples.of(file.Partition) == nil {
				p.tuples.set(file.Partition, p.keyJudge.Tuple(file.Partition, p.arrangement, p.report))
			}
			if !yield(file, err) || err != nil {
				return
			}
		}
	}
}

// isWrittenByOthers reports whether the ledger may no longer say all that the table holds.
func (b *build) isWrittenByOthers() bool {
	return b.base != nil && b.journal != nil && !b.journal.untouched(b.base.Metadata)
}

// noteIfHeld looks for a late file that someone has already added to the table.
func (p *pass) noteIfHeld(ctx context.Context, file scan.File) (held bool, err error) {
	if p.held == nil {
		if p.held, err = p.readHoldings(ctx); err != nil {
			return false, err
		}
	}
	r := recordOf(file)
	for _, ours := range []ledger{p.content.ledger, p.start.ledger} { // an earlier pass may have taken it out
		if _, known := ours.find(r.key); known {
			return false, nil
		}
	}
	held, doubt := p.held.find(file, r.key)
	if doubt != nil {
		p.report.AddFile(*doubt, file.URI)
	}
	if held {
		p.acknowledged = append(p.acknowledged, r)
	}
	return held, nil
}

func (p *pass) readFile(ctx context.Context, r *scan.Reader, file scan.File, out *reading) error {
	out.usable, out.changing, out.entry.Rows = false, nil, 0
	if out.rewrite = file.Partition.Text != nil; out.rewrite {
		out.usable = true
		return nil
	}
	err := p.examine(ctx, r, file, out)
	if err == nil && out.entry.Rows > 0 && !out.rewrite {
		out.entry.Partition = p.tuples.of(file.Partition)
		out.encoded = p.layout.AppendDataFile(out.encoded[:0], &out.entry.DataFile)
		out.deletes, err = p.convertDeletes(ctx, file, &out.entry.DataFile)
	}
	if out.usable = err == nil; out.usable || errors.Is(err, judge.ErrRevised) {
		return err
	}
	if file.Logged != nil {
		err = r.ExplainLogged(ctx, file, err, p.report)
	} else {
		err = r.Explain(ctx, file, err, p.report)
	}
	if errors.Is(err, scan.ErrChanged) {
		out.changing, err = err, nil
	}
	return err
}

func (p *pass) examine(ctx context.Context, r *scan.Reader, file scan.File, out *reading) (err error) {
	if out.fromLog, err = p.examineLogged(file, out); out.fromLog || err != nil {
		return err
	}
	footer, err := r.Footer(ctx, file)
	switch {
	case err != nil || footer.Rows == 0:
	case p.rewriting == nil:
		err = p.judge.Examine(ctx, r, file, footer, p.report, &out.entry)
	default:
		out.rewrite, err = p.needsRewrite(ctx, r, file, footer, &out.entry)
		out.entry.Rows = footer.Rows
	}
	return err
}

func (p *pass) collect(ctx context.Context, file scan.File, in *reading) error {
	if file.Partition.Text == nil && !in.fromLog {
		p.job.result.FootersRead++
	}
	counts := Counts{Files: 1, Rows: in.entry.Rows, Bytes: file.Size}
	if p.read.add(counts); p.job.options.Progress != nil && time.Since(p.told) > eventInterval {
		p.job.announceScan(p.read, p.source, file)
		p.told = time.Now()
	}
	if in.changing != nil {
		p.changing = in.changing
	}
	// After a blocker the pass goes on only to find the other ones.
	if !in.usable || p.report.Blocked() {
		return nil
	}
	if in.rewrite {
		p.pending = append(p.pending, pendingFile{file, counts.Rows})
		return nil
	}
	r := recordOf(file)
	r.home = noRows
	if counts.Rows > 0 {
		batch, home, err := p.writer.batchFor(p.layout)
		if err != nil {
			return err
		}
		batch.Add(in.encoded, in.entry.Partition, counts.Rows)
		if err := p.collectDeletes(ctx, in.deletes); err != nil {
			return err
		}
		r.home = home
		p.content.added.add(counts)
		p.content.oldest = earlier(p.content.oldest, file.Modified)
		if file.Partition != p.partition {
			p.partition = file.Partition
			p.content.touch(in.entry.Partition)
		}
	}
	p.fresh = p.fresh.with(r)
	return nil
}

// touch counts a partition as changed.
func (c *content) touch(tuple manifest.Tuple) {
	c.partitions[xxh3.Hash(fmt.Append(nil, tuple))] = struct{}{}
}

// dropUnseen takes the files that are gone or replaced out of their manifests, and returns them.
func (p *pass) dropUnseen(ctx context.Context) (ledger, error) {
	if p.admit != nil {
		return nil, nil
	}
	gone := p.staleOutputs()
	for i, r := range p.content.ledger {
		if !p.seen[i] && r.inPlace() {
			gone = append(gone, r)
		}
	}
	if len(gone) == 0 {
		return nil, nil
	}
	hasDeletes := slices.ContainsFunc(p.content.manifests, func(m ice.ManifestFile) bool {
		return m.ManifestContent() != ice.ManifestContentData && !p.isOurDeletes(m)
	})
	// An engine may have taken a Delta table's deletes into its own, where they would stay.
	if hasDeletes && (p.source.Delta != nil || len(p.fresh) > 0 || len(p.pending) > 0 || p.incomplete) {
		p.report.Add(finding.Finding{
			Code: finding.ForeignCommit, Message: "Hive has replaced files, and rows that were deleted through Iceberg would come back with the new ones",
			Next: bothWritten,
		})
		return nil, nil
	}
	gone.sort()
	dropped, err := p.drop(ctx, gone)
	if err != nil {
		return nil, err
	}
	// A file that others have compacted or deleted cannot be taken out, and its
	// successor would repeat or revive its rows.
	if dropped < len(gone) {
		p.report.Add(finding.Finding{
			Code:    finding.ForeignCommit,
			Message: fmt.Sprintf("%d files were changed or removed in Hive after they were rewritten or deleted through Iceberg", len(gone)-dropped),
			Next:    bothWritten,
		})
	}
	return gone, nil
}

// earlier returns the earlier of two times, of which the first may be unset.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
