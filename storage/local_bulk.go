package storage

import (
	"context"
	"sync"
	"sync/atomic"
)

// diskTurns is how many steps of bulk writes are at the disk at once. Each waits in a thread of
// its own, and more only compete for the file system's locks.
const diskTurns = 32

type bulkKey struct{}

// WithBulkWrites returns a context for making many files at once. [Local] then takes them
// through each step together, so that neighbours share the writes of their inodes and the syncs
// of their folder. Each file is as durable as ever when its call returns.
func WithBulkWrites(ctx context.Context) context.Context {
	return context.WithValue(ctx, bulkKey{}, &bulk{turns: make(chan struct{}, diskTurns)})
}

// bulk is nil for a write on its own.
type bulk struct {
	turns   chan struct{}
	folders sync.Map
}

func bulkOf(ctx context.Context) *bulk {
	b, _ := ctx.Value(bulkKey{}).(*bulk)
	return b
}

// inTurn runs a step behind those that are waiting.
func (b *bulk) inTurn(step func() error) error {
	if b != nil {
		b.turns <- struct{}{}
		defer func() { <-b.turns }()
	}
	return step()
}

// folderSyncs numbers the syncs of one folder.
type folderSyncs struct {
	begun atomic.Int64
	turn  sync.Mutex
	done  int64
}

// shareSync returns once a flush of folder that began after this call has succeeded.
func (b *bulk) shareSync(folder string, flush func(string) error) error {
	if b == nil {
		return flush(folder)
	}
	found, _ := b.folders.LoadOrStore(folder, new(folderSyncs))
	s := found.(*folderSyncs)
	tooEarly := s.begun.Load()
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.done > tooEarly {
		return nil
	}
	return b.inTurn(func() error {
		number := s.begun.Add(1)
		err := flush(folder)
		if err == nil {
			s.done = number
		}
		return err
	})
}
