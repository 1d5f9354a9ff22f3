package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// Copy implements storage.Copier.
func (t *throttle) Copy(ctx context.Context, from storage.Object, to string) error {
	return t.do(ctx, func() error { return storage.Copy(ctx, t.store, from, to) })
}

// cloning copies the files of one version. A Delta table never changes a file, so one that
// has arrived need not be copied again, whichever version it was copied for.
type cloning struct {
	*upgrading
	source *delta.Snapshot
	// arrived has the sizes of the files that are there, or on their way.
	arrived map[fileKey]int64
	// streams is set once the store has failed to copy by itself.
	streams atomic.Bool

	mu   sync.Mutex
	told time.Time
}

func (u *upgrading) clone(ctx context.Context, s *upgradeSource, commit *delta.Commit) (err error) {
	arrived := map[fileKey]int64{}
	if u.out.Location != "" {
		if arrived, err = u.sizesBelow(ctx, u.out.Location); err != nil {
			return err
		}
	}
	u.announce(Copying, Counts{})
	c := &cloning{upgrading: u, source: s.log, arrived: arrived, told: time.Now()}
	return u.commitLog(ctx, commit, func(add func(delta.File) error) error {
		err := cmp.Or(c.copyAll(ctx, add), u.report.Err())
		u.committed = !u.dryRun && u.out.Written.Files > 0
		u.announce(Copying, u.out.Written)
		return err
	})
}

// copyAll calls add for each data file, and returns once all files have arrived.
func (c *cloning) copyAll(ctx context.Context, add func(delta.File) error) error {
	group, ctx := safego.WithContext(storage.WithBulkWrites(ctx))
	// The log is read well ahead: a disk is quickest while its queue stays full.
	const filesAhead = 4096
	waiting := make(chan delta.CloneCopy, filesAhead)
	copier := func() (err error) {
		for file := range waiting {
			if err = c.copy(ctx, file); err != nil {
				break
			}
		}
		return err
	}
	group.Go(func() error {
		defer close(waiting)
		copiers := 0
		return c.eachMissing(ctx, add, func(file delta.CloneCopy) {
			if copiers++; copiers <= cap(c.store.slots) {
				group.Go(copier)
			}
			select {
			case waiting <- file:
			case <-ctx.Done():
			}
		})
	})
	return group.Wait()
}

// eachMissing reads the source's log, and calls fetch once for each file that has not arrived.
func (c *cloning) eachMissing(ctx context.Context, add func(delta.File) error, fetch func(delta.CloneCopy)) error {
	for source, err := range c.source.Files(ctx) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		f, copies, err := c.source.CloneFile(source)
		if err != nil {
			return err
		}
		for _, file := range copies {
			key := keyOf(storage.Join(c.out.Location, file.To))
			if size, found := c.arrived[key]; !found || file.Size >= 0 && size != file.Size {
				c.arrived[key] = file.Size
				fetch(file)
			}
		}
		if err := add(f); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// copy puts what is wrong with the source's file into the report.
func (c *cloning) copy(ctx context.Context, file delta.CloneCopy) error {
	object, err := c.store.Stat(ctx, file.From)
	serverSide := false
	switch {
	case err != nil:
	case object.Unreadable != nil:
		err = object.Unreadable
	case file.Size >= 0 && object.Size != file.Size:
		c.report.AddFile(finding.Finding{Code: finding.DeltaInvalid, Message: "files have another size than the log says"}, file.From)
		return nil
	case c.report.Blocked(): // the clone goes on only to find the other blockers
		return nil
	case !c.dryRun:
		serverSide, err = c.transfer(ctx, object, storage.Join(c.out.Location, file.To))
	}
	problem := finding.Finding{Message: "the clone cannot read these files"}
	switch {
	case err == nil:
		c.advance(object.Size, serverSide)
		return nil
	case errors.Is(err, fs.ErrNotExist):
		problem = finding.Finding{Code: finding.DeltaInvalid, Message: "files that the log lists are gone", Next: "If a VACUUM has just run, run again. Otherwise restore the files."}
	case errors.Is(err, storage.ErrArchived):
		problem.Code = finding.ArchivedFile
	case errors.Is(err, storage.ErrErasureCoded):
		problem.Code = finding.ErasureCoded
	case errors.Is(err, storage.ErrUnsupported):
		problem.Code, problem.Next = finding.UnsupportedLocation, "Map their location in path_prefixes, or take the SQL route (--sql)."
	default:
		return err
	}
	c.report.AddFile(problem, file.From)
	return nil
}

func (c *cloning) transfer(ctx context.Context, from storage.Object, to string) (serverSide bool, err error) {
	if !c.streams.Load() {
		if err = c.target().Copy(ctx, from, to); err == nil || ctx.Err() != nil {
			return true, err
		}
		// One file that is too large for it, or is there already, says nothing of the next.
		c.streams.CompareAndSwap(false, !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrExist))
	}
	err = c.budget.Spool(ctx, from.Size, func(w io.Writer) error {
		r, err := c.store.Open(ctx, from.URI, 0)
		if err != nil {
			return err
		}
		defer r.Close()
		n, err := io.Copy(w, io.LimitReader(r, from.Size+1))
		if err == nil && n != from.Size {
			return conflict("%s changed while it was copied", storage.Redact(from.URI))
		}
		return err
	}, func(data []byte) error { return c.target().Create(ctx, to, data) })
	if errors.Is(err, fs.ErrExist) {
		// Another run has made it, or an attempt whose reply was lost.
		var there storage.Object
		if there, err = c.store.Stat(ctx, to); err == nil && there.Size != from.Size {
			err = fmt.Errorf("%s is in the way, and is no copy of %s: delete it", to, storage.Redact(from.URI))
		}
	}
	return false, err
}

func (c *cloning) advance(size int64, serverSide bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.Written.add(Counts{Files: 1, Bytes: size}); serverSide {
		c.out.ServerSide++
	}
	if time.Since(c.told) > eventInterval {
		c.told = time.Now()
		c.announce(Copying, c.out.Written)
	}
}
