package storage

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestASharedSyncCoversEveryWriterThatItReleases(t *testing.T) {
	const writers = 200
	disk := bulkOf(WithBulkWrites(t.Context()))
	var written, durable, flushes atomic.Int64
	flush := func(string) error {
		covers := written.Load()
		time.Sleep(time.Millisecond)
		if flushes.Add(1) == 2 {
			return errors.New("the disk fails once")
		}
		durable.Store(covers)
		return nil
	}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			if file := written.Add(1); disk.shareSync("folder", flush) == nil && durable.Load() < file {
				t.Errorf("file %d was released before a sync covered it", file)
			}
		})
	}
	if group.Wait(); flushes.Load() >= writers {
		t.Error("no sync was shared")
	}
}
