package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// Superseded lists the Hive table's files whose rows now live in rewritten ones.
type Superseded struct {
	Files []string `json:"files"`
	Bytes int64    `json:"bytes"`
	// Deleted means that they are gone or, in a dry run, would be.
	Deleted bool `json:"deleted"`
}

// supersededList outlives the journal, so that the files can be deleted later.
type supersededList struct {
	Version int `json:"version"`
	// Source and Folders are the Hive table's name and where it kept its files.
	Source  string           `json:"source"`
	Folders []string         `json:"folders"`
	Files   []supersededFile `json:"files"`
}

type supersededFile struct {
	URI     string `json:"uri"`
	Size    int64  `json:"size"`
	Version string `json:"version,omitempty"`
}

func supersededURI(t *catalog.Table) string {
	return storage.Join(ownFolder(t.Metadata.Location(), t.UUID), "superseded.json")
}

func (l *supersededList) add(object storage.Object) {
	// A file that several partitions share comes once for each.
	if n := len(l.Files); n == 0 || l.Files[n-1].URI != object.URI {
		l.Files = append(l.Files, supersededFile{object.URI, object.Size, object.Version})
	}
}

func (j *Job) reportSuperseded(l *supersededList) {
	if len(l.Files) == 0 {
		return
	}
	j.result.Superseded = &Superseded{}
	for _, file := range l.Files {
		j.result.Superseded.Files = append(j.result.Superseded.Files, file.URI)
		j.result.Superseded.Bytes += file.Size
	}
}

// keepSuperseded stores the list. One that an interrupted run made while the backup
// still showed all partitions is the better one.
func (j *Job) keepSuperseded(ctx context.Context, t *catalog.Table, l *supersededList, complete bool) error {
	if len(l.Files) == 0 {
		return nil
	}
	data, err := json.Marshal(l)
	store := j.within(t.Metadata.Location())
	if err == nil && complete {
		err = store.Delete(ctx, supersededURI(t))
	}
	if err == nil {
		err = store.Create(ctx, supersededURI(t), data)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// handleSuperseded reports a finalized table's superseded files, and may delete them.
func (j *Job) handleSuperseded(ctx context.Context, t *catalog.Table, remove bool) error {
	l, err := readState[supersededList](ctx, j.store, supersededURI(t))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if j.reportSuperseded(l); !remove {
		return nil
	}
	if !vouchesFor(t, l.Folders) {
		return fmt.Errorf("%s names other folders than the table's entry vouches for, so nothing was deleted: check its files, and delete them by hand", supersededURI(t))
	}
	if j.result.AlreadyDone {
		e := estateOf(t, l.Folders)
		e.names = append(e.names, l.Source)
		if err := j.checkSoleOwner(ctx, e); err != nil {
			return err
		}
	}
	if err := j.checkNotNeeded(ctx, t, l); err != nil {
		return err
	}
	if j.result.AlreadyDone = false; j.dryRun {
		j.result.Superseded.Deleted = true
		return nil
	}
	group, groupCtx := safego.WithContext(ctx)
	group.SetLimit(housekeepers)
	folders := newFolderSet(l.Folders...)
	for _, file := range l.Files {
		group.Go(func() error { return j.deleteSuperseded(groupCtx, j.within(folders.outermost(file.URI)), file) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("delete the superseded files: %w", err)
	}
	j.result.Superseded.Deleted = true
	return j.within(t.Metadata.Location()).Delete(ctx, supersededURI(t))
}

// checkNotNeeded makes sure that the table has come to use none of the files, and that
// the ones that took their place are there.
func (j *Job) checkNotNeeded(ctx context.Context, t *catalog.Table, l *supersededList) error {
	doomed, sourceFolders := map[fileKey]bool{}, newFolderSet(l.Folders...)
	for _, file := range l.Files {
		if doomed[keyOf(onAnyCluster(file.URI))] = true; !sourceFolders.covers(file.URI) {
			return fmt.Errorf("%s is damaged: %s is in no folder of the Hive table", supersededURI(t), file.URI)
		}
	}
	manifests, err := j.manifestsOf(ctx, t.Metadata.CurrentSnapshot())
	if err != nil {
		return err
	}
	rewritten := map[string]bool{}
	folders := rewriteFolders(t)
	err = j.eachPath(ctx, manifests, func(_ ice.ManifestFile, uri string, _ fileKey) {
		if doomed[keyOf(onAnyCluster(uri))] {
			j.report.AddFile(finding.Finding{Code: finding.FilesInUse, Message: "superseded files have been added to the table since", Next: "Keep them."}, uri)
		}
		if slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(uri, folder+"/") }) {
			rewritten[uri] = true
		}
	})
	if err != nil {
		return err
	}
	for _, folder := range folders {
		for object, err := range j.store.List(ctx, folder, nil) {
			if err != nil {
				return err
			}
			delete(rewritten, object.URI)
		}
	}
	for uri := range rewritten {
		j.report.AddFile(finding.Finding{
			Code: finding.FilesInUse, Message: "rewritten files are gone, so the originals are the only copy", Next: "Restore them, or keep the originals.",
		}, uri)
	}
	return j.report.Err()
}

// rewriteFolders lists where a table's rewritten files may be.
func rewriteFolders(t *catalog.Table) []string {
	location := strings.TrimRight(t.Metadata.Location(), "/")
	return []string{
		storage.Join(ownFolder(location, t.UUID), "data"),
		dataFolderOf(catalog.DataFolder(location, t.Metadata.Properties()), t.UUID),
	}
}

func (j *Job) deleteSuperseded(ctx context.Context, fence storage.Fence, file supersededFile) error {
	if fence.Check(file.URI) != nil {
		j.report.AddFile(finding.Finding{
			Code: finding.FilesInUse, Severity: finding.Warning, Next: "If nothing else reads them, delete them by hand.",
			Message: "these are reached through a link, so they may be another table's, and were kept",
		}, file.URI)
		return nil
	}
	now, err := j.store.Stat(ctx, file.URI)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if now.Size != file.Size || now.Version != file.Version {
		j.report.AddFile(finding.Finding{
			Code: finding.LateFiles, Severity: finding.Warning, Next: "See who writes there.",
			Message: "these have changed since they were rewritten, and were kept",
		}, file.URI)
		return nil
	}
	return fence.Delete(ctx, file.URI)
}
