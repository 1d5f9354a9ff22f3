package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/engine"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// maxBatchPartitions is the most that one of Trino's writers opens by default.
const maxBatchPartitions = 100

// slice is the least that a statement can select: all the partitions whose values are
// equal once parsed, such as day=1 and day=01.
type slice struct {
	values engine.Partition
	files  []pendingFile
	// known indexes the ledger's records of those files that have not changed.
	known []int
}

// clusterPass is a pass in which a cluster reads the rows. Each batch of slices is one
// group, and is redone as a whole if any of them changes.
type clusterPass struct {
	*pass
	*remote
	slices []*slice
}

// catchUpOnCluster is catchUp for a table whose files a cluster writes.
func (b *build) catchUpOnCluster(ctx context.Context) error {
	p := &clusterPass{pass: &pass{build: b, report: b.newReport(), seen: make([]bool, len(b.content.ledger))}}
	err := p.level(ctx)
	if b.report.Merge(p.report); err == nil && b.report.Blocked() {
		return b.refusal(b.report)
	}
	return err
}

func (p *clusterPass) level(ctx context.Context) (err error) {
	if p.base != nil && p.follow && p.journal.Rewriting.Structure != structureOf(p.source) {
		p.report.Add(finding.Finding{
			Code: finding.SchemaMismatch, Message: "the source's columns have changed since a cluster copied its rows",
			Next: "Abort this table, and make a new shadow.",
		})
		return nil
	}
	if err := p.list(ctx); err != nil || p.report.Blocked() {
		return err
	}
	transactional := scan.IsTransactional(p.source.Entry)
	changed := slices.Contains(p.seen, false) || slices.ContainsFunc(p.slices, p.isPending)
	switch {
	case p.base != nil && !changed && !transactional:
		return nil
	case p.follow && p.journal.Backup != "":
		return fmt.Errorf("%w: the source was written after its rows were audited", errStartOver)
	case p.journal.Diverged && slices.Contains(p.seen, false):
		p.report.Add(finding.Finding{
			Code: finding.ForeignCommit, Message: "partitions were changed in Hive, and copying them again could undo changes made through Iceberg",
			Next: "Redo the Hive job's change through Iceberg.",
		})
		return nil
	}
	if p.remote, err = p.job.remoteFor(ctx, p.source, p.rewriting); err != nil {
		return err
	}
	p.copy.Lossy = p.report.Allows(finding.LossyCast)
	if _, err := p.sql.Create(p.stagingTable(), p.copy); err != nil {
		return invalid("%w", err)
	}
	if transactional && !p.job.dryRun {
		if err := p.findLateCommits(ctx); err != nil {
			return err
		}
	}
	var toCopy []pendingFile
	for _, s := range p.slices {
		if len(p.originals) > 0 && p.isPending(s) {
			toCopy = append(toCopy, s.files...)
		}
	}
	if p.checkOnlyCopies(toCopy); p.report.Blocked() {
		return nil
	}
	if _, err := p.dropUnseen(ctx); err != nil || p.report.Blocked() {
		return err
	}
	pending := slices.DeleteFunc(p.slices, func(s *slice) bool { return !p.isPending(s) })
	if !transactional {
		if err := p.checkSubfolders(ctx, pending); err != nil || p.report.Blocked() {
			return err
		}
	}
	p.forgetUnseen()
	return p.copyAll(ctx, pending)
}

// list sorts the source's files into slices, and leaves unseen all records of a slice
// that has a new file.
func (p *clusterPass) list(ctx context.Context) error {
	p.job.announce(Scanning, Counts{})
	if err := p.appoint(ctx); err != nil {
		return err
	}
	_, inKeyOrder := p.keyJudge.Keys()
	byPartition, byValues := map[*scan.Partition]*slice{}, map[string]*slice{}
	for file, err := range p.job.filesOf(ctx, p.source, p.exclude, p.report) {
		if err != nil {
			return err
		}
		s := byPartition[file.Partition]
		if s == nil {
			tuple := p.keyJudge.Tuple(file.Partition, inKeyOrder, p.report)
			if p.report.Blocked() {
				continue
			}
			key := fmt.Sprintf("%#v", tuple)
			if byValues[key] == nil {
				values := slices.Clone(file.Partition.Values)
				for i := range tuple {
					if tuple[i] == nil {
						values[i] = metastore.DefaultPartitionName
					}
				}
				byValues[key] = &slice{values: values}
				p.slices = append(p.slices, byValues[key])
			}
			s = byValues[key]
			byPartition[file.Partition] = s
		}
		s.files = append(s.files, pendingFile{File: file})
		r := recordOf(file)
		if i, known := p.content.ledger.find(r.key); known && p.content.ledger[i].sameAs(r) {
			s.known = append(s.known, i)
		}
	}
	for _, s := range p.slices {
		for _, i := range s.known {
			p.seen[i] = len(s.known) == len(s.files)
		}
	}
	return nil
}

func (p *clusterPass) isPending(s *slice) bool { return len(s.known) == 0 || !p.seen[s.known[0]] }

// findLateCommits compares each batch's rows with the source's. A transaction that was
// open during the copy commits without touching a file.
func (p *clusterPass) findLateCommits(ctx context.Context) error {
	batches := map[int32][]*slice{}
	for _, s := range p.slices {
		if len(s.known) > 0 {
			group, _ := p.content.ledger[s.known[0]].group()
			batches[group] = append(batches[group], s)
		}
	}
	p.job.announce(Verifying, Counts{})
	for _, group := range slices.Sorted(maps.Keys(batches)) {
		batch := batches[group]
		if slices.ContainsFunc(batch, p.isPending) {
			continue
		}
		sums, err := p.sums(ctx, p.sql.SourceSums(p.copy, partitionsOf(batch)))
		if err != nil {
			return err
		}
		p.seen[batch[0].known[0]] = sums.hash() == p.rewriting.Cluster.Sums[group]
	}
	return nil
}

// checkSubfolders refuses an engine that passes over the subfolders of a partition, as
// both do by default. Its verification would miss the same rows.
func (p *clusterPass) checkSubfolders(ctx context.Context, pending []*slice) error {
	depth := func(uri string) int {
		_, _, path := storage.Split(uri)
		return strings.Count(path, "/")
	}
	for _, s := range pending {
		for _, file := range s.files {
			top := depth(file.Partition.Folder) + 1
			if depth(file.URI) <= top {
				continue
			}
			read, err := p.submit(ctx, p.sql.Files(p.copy, s.values))
			if err != nil {
				return fmt.Errorf("check that the engine reads subfolders, such as that of %s: %w", file.URI, err)
			}
			if !slices.ContainsFunc(read, func(row []string) bool { return len(row) == 1 && depth(row[0]) > top }) {
				p.report.AddFile(finding.Finding{
					Code: finding.UnsupportedLocation, Message: "the engine finds no rows in a partition's subfolders",
					Next: "Turn on its reading of subfolders (hive.recursive-directories in Trino), or move the files up.",
				}, file.URI)
			}
			return nil // it is one setting for all partitions
		}
	}
	return nil
}

// forgetUnseen takes the stale batches out of the ledger.
func (p *clusterPass) forgetUnseen() {
	c, before := &p.content, p.rewriting.Cluster
	p.rewriting.Cluster = &cluster{Kind: before.Kind, Sums: map[int32]string{}}
	kept := c.ledger[:0]
	for i, r := range c.ledger {
		if group, _ := r.group(); p.seen[i] {
			if kept = append(kept, r); before.Sums[group] != "" {
				p.rewriting.Cluster.Sums[group] = before.Sums[group]
			}
		}
	}
	c.ledger = kept
}

func partitionsOf(batch []*slice) (partitions []engine.Partition) {
	for _, s := range batch {
		partitions = append(partitions, s.values)
	}
	return partitions
}

func (p *clusterPass) copyAll(ctx context.Context, pending []*slice) error {
	if len(pending) > 0 && !p.job.dryRun {
		if err := p.job.dropStaging(ctx, p.name); err != nil {
			return err
		}
		if err := p.findOrphans(ctx); err != nil {
			return err
		}
		p.job.announce(Rewriting, Counts{})
	}
	for len(pending) > 0 {
		g, n := &group{}, 0
		var read Counts
		for ; n < min(len(pending), maxBatchPartitions) && read.Bytes < p.batchBytes(); n++ {
			for _, file := range pending[n].files {
				g.files = append(g.files, file)
				read.add(Counts{Files: 1, Bytes: file.Size})
			}
		}
		batch := pending[:n]
		if pending = pending[n:]; p.job.dryRun {
			// With no row read, the best guess is that the size stays.
			written := Counts{Files: 1 + read.Bytes/p.fileBytes(), Bytes: read.Bytes}
			p.content.rewritten.add(read)
			p.content.written.add(written)
			p.content.added.add(written)
			p.job.result.Estimated = true
			continue
		}
		if err := p.copyBatch(ctx, g, partitionsOf(batch)); err != nil || p.report.Blocked() {
			return err
		}
		// Rows that were removed must come back in the same commit.
		if len(pending) > 0 && p.checkpoints && p.content.removed.Files == 0 && p.hasNewFiles() {
			if err := p.checkpoint(ctx); err != nil {
				return err
			}
		}
		p.read.add(read)
		p.job.announce(Rewriting, p.read)
	}
	return nil
}
