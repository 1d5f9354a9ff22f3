package scan

import (
	"context"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// maxRowShare is about what reading the rows of a large file takes. Each core gets two.
const maxRowShare = 64 << 20

// Pool bounds how many files are read at once, over all tables that share it.
type Pool struct {
	store   storage.Store
	permits chan struct{}
	readers *sync.Pool
	// sieve is nil unless the pool is a view that Sifted made.
	sieve func() func(File) bool
}

// NewPool returns a pool that reads at most parallelism files of store at once.
func NewPool(store storage.Store, parallelism int) *Pool {
	p := &Pool{store: store, permits: make(chan struct{}, parallelism), readers: new(sync.Pool)}
	rowMemory := semaphore.NewWeighted(2 * int64(runtime.GOMAXPROCS(0)) * maxRowShare)
	rowDecoders := &sync.Pool{New: func() any { return new(decoders) }}
	p.readers.New = func() any { return &Reader{rowMemory: rowMemory, rowDecoders: rowDecoders} }
	return p
}

// Sifted returns a view of the pool, under the same bound, on which [Each] reads only some
// files. sieve is called at the start of each Each, and its result for one file at a time.
func (p *Pool) Sifted(sieve func() (keep func(File) bool)) *Pool {
	view := *p
	view.sieve = sieve
	return &view
}

// Borrow calls read with a Reader, once the pool has room for one more file.
func (p *Pool) Borrow(ctx context.Context, read func(*Reader) error) error {
	return p.lend(ctx, newPace(), read)
}

func (p *Pool) lend(ctx context.Context, pace *pace, read func(*Reader) error) error {
	select {
	case p.permits <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	reader := p.readers.Get().(*Reader)
	defer func() { p.readers.Put(reader); <-p.permits }()
	reader.store, reader.pace = p.store, pace
	return read(reader)
}

// slot carries one file from the listing, through a worker, to the collector.
type slot[R any] struct {
	file   File
	result R
	done   chan struct{}
}

// Each overlaps listing, reading and collecting. It calls read concurrently for
// the files, and collect for one at a time, in the order of the listing. The
// results are reused: a few for each worker exist, however many files there are.
func Each[R any](ctx context.Context, p *Pool, files func(context.Context) iter.Seq2[File, error],
	read func(context.Context, *Reader, File, *R) error, collect func(File, *R) error,
) error {
	// Several slots for each worker keep them busy behind one slow request.
	const slotsPerWorker = 4
	window := slotsPerWorker * cap(p.permits)
	free, unread, inOrder := make(chan *slot[R], window), make(chan *slot[R], window), make(chan *slot[R], window)
	pace := newPace()
	wanted := func() int { return min(pace.reads(), cap(p.permits)) }
	var workers atomic.Int64
	group, ctx := safego.WithContext(ctx)

	work := func() error {
		for s := range unread {
			if err := p.lend(ctx, pace, func(r *Reader) error { return read(ctx, r, s.file, &s.result) }); err != nil {
				return err
			}
			s.done <- struct{}{}
			if n := workers.Load(); n > int64(wanted()) && workers.CompareAndSwap(n, n-1) {
				break
			}
		}
		return nil
	}
	group.Go(func() error {
		defer close(inOrder)
		defer close(unread)
		slots, keep := 0, func(File) bool { return true }
		if p.sieve != nil {
			keep = p.sieve()
		}
		for file, err := range files(ctx) {
			if err != nil {
				return err
			}
			if !keep(file) {
				continue
			}
			reads := wanted()
			if len(free) == 0 && slots < min(max(slotsPerWorker*reads, usualReads), window) {
				free <- &slot[R]{done: make(chan struct{}, 1)}
				slots++
			}
			for ; workers.Load() < int64(min(reads, slots)); workers.Add(1) {
				group.Go(work)
			}
			select {
			case s := <-free:
				s.file = file
				inOrder <- s
				unread <- s
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for s := range inOrder {
			select {
			case <-s.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := collect(s.file, &s.result); err != nil {
				return err
			}
			free <- s
		}
		return nil
	})
	return group.Wait()
}
