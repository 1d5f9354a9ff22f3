package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

const (
	maxManifestBytes = 1 << 30
	// Manifests are cut at this size before compression. Small ones let a query on
	// one partition, and a sync of one, read little.
	defaultManifestBytes = 4 << 20
	// mergeWidth is how many manifests of about one size are merged into one.
	mergeWidth = 8
	// manifestsAtOnce is how many are compressed or stored while a pass goes on.
	manifestsAtOnce = 8
)

func (j *Job) manifestsOf(ctx context.Context, snapshot *table.Snapshot) ([]ice.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.ManifestList == "" {
		return nil, errors.New("the current snapshot has no manifest list: commit to the table once with a current engine")
	}
	data, err := storage.ReadAll(ctx, j.store, snapshot.ManifestList, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	manifests, err := ice.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", snapshot.ManifestList, err)
	}
	return manifests, nil
}

// eachEntry visits the live entries of a manifest. Without metrics it is faster.
func (j *Job) eachEntry(ctx context.Context, file ice.ManifestFile, metrics bool, visit func(ice.ManifestEntry) error) error {
	return j.readEntries(ctx, file, metrics, false, visit)
}

// readEntries visits a manifest's deleted entries, or the others.
func (j *Job) readEntries(ctx context.Context, file ice.ManifestFile, metrics, deleted bool, visit func(ice.ManifestEntry) error) error {
	data, err := storage.ReadAll(ctx, j.store, file.FilePath(), maxManifestBytes)
	if err != nil {
		return err
	}
	var reader *ice.ManifestReader
	if metrics {
		reader, err = ice.NewManifestReader(file, bytes.NewReader(data))
	} else {
		reader, err = ice.NewManifestReaderWithProjection(file, bytes.NewReader(data), ice.ManifestEntryProjection{})
	}
	for err == nil {
		var entry ice.ManifestEntry
		if entry, err = reader.ReadEntry(); err == nil && (entry.Status() == ice.EntryStatusDELETED) == deleted {
			err = visit(entry)
		}
	}
	if errors.Is(err, io.EOF) {
		return reader.Close()
	}
	return fmt.Errorf("%s: %w", file.FilePath(), err)
}

// eachPath visits, one at a time, the live data files of manifests.
func (j *Job) eachPath(ctx context.Context, manifests []ice.ManifestFile, visit func(in ice.ManifestFile, uri string, key fileKey)) error {
	return j.eachLiveFile(ctx, manifests, func(in ice.ManifestFile, entry ice.ManifestEntry, key fileKey) {
		visit(in, entry.DataFile().FilePath(), key)
	})
}

// eachLiveFile is eachPath for those who need more than the path, but no metrics.
func (j *Job) eachLiveFile(ctx context.Context, manifests []ice.ManifestFile, visit func(in ice.ManifestFile, entry ice.ManifestEntry, key fileKey)) error {
	group, ctx := safego.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	for _, file := range manifests {
		if file.ManifestContent() != ice.ManifestContentData {
			continue
		}
		group.Go(func() error {
			return j.eachEntry(ctx, file, false, func(entry ice.ManifestEntry) error {
				key := keyOf(entry.DataFile().FilePath())
				mu.Lock()
				defer mu.Unlock()
				visit(file, entry, key)
				return nil
			})
		})
	}
	return group.Wait()
}

// manifestWriter cuts a stream of new entries into manifests, and compresses and
// stores those while the stream goes on.
type manifestWriter struct {
	build *build
	ctx   context.Context
	group *safego.Group
	limit int
	// encoders bounds the manifests that are held uncompressed.
	encoders chan struct{}

	batch *manifest.Batch
	uri   string
	done  []*ice.ManifestFile
}

func (b *build) manifestBytes() int {
	return ice.Properties(b.properties).GetInt("commit.manifest.target-size-bytes", defaultManifestBytes)
}

func (b *build) newManifestWriter(ctx context.Context) *manifestWriter {
	w := &manifestWriter{build: b, limit: b.manifestBytes(), encoders: make(chan struct{}, min(runtime.GOMAXPROCS(0), manifestsAtOnce))}
	w.group, w.ctx = safego.WithContext(ctx)
	w.group.SetLimit(manifestsAtOnce)
	return w
}

// batchFor returns the manifest that takes the next entry, and its home.
func (w *manifestWriter) batchFor(layout *manifest.Layout) (*manifest.Batch, int32, error) {
	if w.batch != nil && w.batch.Size() >= w.limit {
		if w.flush(); w.ctx.Err() != nil {
			return nil, 0, context.Cause(w.ctx)
		}
	}
	c := &w.build.content
	if w.batch == nil {
		w.batch, w.uri = layout.NewBatch(w.build.snapshotID), w.build.newURI("manifest", "avro")
		c.homes = append(c.homes, w.uri)
	}
	return w.batch, int32(len(c.homes) - 1), nil
}

func (w *manifestWriter) flush() {
	batch, uri, done, schema := w.batch, w.uri, new(ice.ManifestFile), w.build.judge.Schema()
	w.batch, w.done = nil, append(w.done, done)
	w.encoders <- struct{}{}
	w.group.Go(func() (err error) {
		var data []byte
		func() {
			defer func() { <-w.encoders }()
			data, *done, err = batch.Encode(uri, schema)
		}()
		if err != nil {
			return err
		}
		return w.build.write(w.ctx, uri, data)
	})
}

// close waits for the writes. After a pass that has failed, it returns that error.
func (w *manifestWriter) close(failure error) error {
	if failure == nil && w.batch != nil {
		w.flush()
	}
	if err := cmp.Or(failure, w.group.Wait()); err != nil {
		return err
	}
	for _, done := range w.done {
		w.build.content.manifests = append(w.build.content.manifests, *done)
	}
	return nil
}

// drop removes files from the manifests that hold them, and returns how many it
// found. It writes no "deleted" entries: snapshot expiry would delete those paths,
// although Hive reuses them and may still own their files.
func (b *build) drop(ctx context.Context, gone ledger) (int, error) {
	c := &b.content
	affected := map[string]bool{}
	for _, r := range gone {
		affected[c.homes[r.home]] = true
	}
	// Where an engine has rewritten a manifest, its files may be in any other.
	var others []ice.ManifestFile
	found := 0
	for _, file := range c.manifests {
		if affected[file.FilePath()] {
			found++
		} else if !slices.Contains(c.homes, file.FilePath()) {
			others = append(others, file)
		}
	}
	if found < len(affected) {
		err := b.job.eachPath(ctx, others, func(in ice.ManifestFile, _ string, key fileKey) {
			if _, ok := gone.find(key); ok {
				affected[in.FilePath()] = true
			}
		})
		if err != nil {
			return 0, err
		}
	}
	dropped := 0
	for _, file := range slices.Clone(c.manifests) {
		if !affected[file.FilePath()] {
			continue
		}
		n, err := b.rewrite(ctx, []ice.ManifestFile{file}, gone)
		if dropped += n; err != nil {
			return 0, err
		}
	}
	return dropped, nil
}

// rewrite replaces manifests of one spec by one without the files in gone.
func (b *build) rewrite(ctx context.Context, files []ice.ManifestFile, gone ledger) (dropped int, err error) {
	c, layout := &b.content, b.layout
	var schema *ice.Schema
	if b.judge != nil {
		schema = b.judge.Schema()
	} else {
		schema = b.base.Metadata.CurrentSchema()
	}
	if b.base != nil {
		spec := b.base.Metadata.PartitionSpecByID(int(files[0].PartitionSpecID()))
		if spec == nil {
			return 0, fmt.Errorf("%s has an unknown partition spec", files[0].FilePath())
		}
		if layout, err = manifest.NewLayout(b.version, schema, *spec); err != nil {
			return 0, err
		}
	}
	batch := layout.NewBatch(b.snapshotID)
	replaced := map[string]bool{}
	for _, file := range files {
		replaced[file.FilePath()] = true
		err := b.job.eachEntry(ctx, file, true, func(entry ice.ManifestEntry) error {
			data := entry.DataFile()
			if _, ok := gone.find(keyOf(data.FilePath())); !ok {
				return batch.Keep(entry)
			}
			dropped++
			if counts := (Counts{1, data.Count(), data.FileSizeBytes()}); entry.SnapshotID() == b.snapshotID {
				c.added.add(counts.negated())
			} else {
				c.removed.add(counts)
				if _, ours := b.start.outputs.find(keyOf(data.FilePath())); ours {
					c.dropped = append(c.dropped, data.FilePath())
				}
			}
			tuple, err := layout.TupleOf(data)
			c.touch(tuple)
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	uri := ""
	c.manifests = slices.DeleteFunc(c.manifests, func(file ice.ManifestFile) bool { return replaced[file.FilePath()] })
	if batch.Len() > 0 {
		uri = b.newURI("manifest", "avro")
		data, file, err := batch.Encode(uri, schema)
		if err == nil {
			err = b.write(ctx, uri, data)
		}
		if err != nil {
			return 0, err
		}
		c.manifests = append(c.manifests, file)
	}
	for i, home := range c.homes {
		if replaced[home] {
			c.homes[i] = uri
		}
	}
	return dropped, nil
}

// merge keeps the number of our manifests small over many syncs. It joins those of
// about one size, so that an entry is rewritten only a few times in its life.
func (b *build) merge(ctx context.Context) error {
	// An entry takes about a third of its size once compressed.
	full := int64(b.manifestBytes() / 3)
	type tier struct{ spec, size int32 }
	tiers := map[tier][]ice.ManifestFile{}
	for _, file := range slices.Clone(b.content.manifests) {
		if file.SnapshotID() == b.snapshotID || file.Length() > full/mergeWidth || !slices.Contains(b.content.homes, file.FilePath()) {
			continue
		}
		t := tier{spec: file.PartitionSpecID()}
		for n := file.AddedDataFiles() + file.ExistingDataFiles(); n >= mergeWidth; n /= mergeWidth {
			t.size++
		}
		if tiers[t] = append(tiers[t], file); len(tiers[t]) == mergeWidth {
			if _, err := b.rewrite(ctx, tiers[t], nil); err != nil {
				return err
			}
			tiers[t] = nil
		}
	}
	return nil
}
