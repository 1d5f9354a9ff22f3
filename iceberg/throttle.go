package iceberg

import (
	"context"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/icelift/icelift/storage"
)

// objectsPerPage is how many objects one request lists on S3, OSS and HDFS.
const objectsPerPage = 1000

// throttle holds the storage requests of all tables to one limit, and counts them.
type throttle struct {
	store storage.Store
	slots chan struct{}
	pace  *rate.Limiter // nil without a limit

	requests, waited atomic.Int64
}

func newThrottle(store storage.Store, parallelism int, perSecond float64) *throttle {
	t := &throttle{store: store, slots: make(chan struct{}, parallelism)}
	if perSecond > 0 {
		t.pace = rate.NewLimiter(rate.Limit(perSecond), 1)
	}
	return t
}

func (t *throttle) enter(ctx context.Context) (began time.Time, err error) {
	if t.pace != nil {
		turn := t.pace.Reserve()
		select {
		case <-time.After(turn.Delay()):
		case <-ctx.Done():
			turn.Cancel()
			return began, ctx.Err()
		}
	}
	select {
	case t.slots <- struct{}{}:
		return time.Now(), nil
	case <-ctx.Done():
		return began, ctx.Err()
	}
}

func (t *throttle) leave(began time.Time) {
	<-t.slots
	t.requests.Add(1)
	t.waited.Add(int64(time.Since(began)))
}

func (t *throttle) do(ctx context.Context, request func() error) error {
	began, err := t.enter(ctx)
	if err != nil {
		return err
	}
	defer t.leave(began)
	return request()
}

// List takes a turn for each page, and holds none while the caller works on an object:
// the caller makes requests too.
func (t *throttle) List(ctx context.Context, folder string, options *storage.ListOptions) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		began, err := t.enter(ctx)
		if err != nil {
			yield(storage.Object{}, err)
			return
		}
		listed := 0
		for object, err := range t.store.List(ctx, folder, options) {
			if listed%objectsPerPage == 0 {
				t.leave(began)
			}
			if !yield(object, err) || err != nil {
				return
			}
			if listed++; listed%objectsPerPage == 0 {
				if began, err = t.enter(ctx); err != nil {
					yield(storage.Object{}, err)
					return
				}
			}
		}
		if listed%objectsPerPage == 0 {
			t.leave(began)
		}
	}
}

func (t *throttle) Stat(ctx context.Context, uri string) (object storage.Object, err error) {
	err = t.do(ctx, func() (err error) { object, err = t.store.Stat(ctx, uri); return err })
	return object, err
}

func (t *throttle) ReadAt(ctx context.Context, uri string, p []byte, offset int64) error {
	return t.do(ctx, func() error { return t.store.ReadAt(ctx, uri, p, offset) })
}

func (t *throttle) Open(ctx context.Context, uri string, offset int64) (r io.ReadCloser, err error) {
	err = t.do(ctx, func() (err error) { r, err = t.store.Open(ctx, uri, offset); return err })
	return r, err
}

func (t *throttle) Create(ctx context.Context, uri string, data []byte) error {
	return t.do(ctx, func() error { return t.store.Create(ctx, uri, data) })
}

func (t *throttle) Move(ctx context.Context, from, to string) error {
	return t.do(ctx, func() error { return t.store.Move(ctx, from, to) })
}

func (t *throttle) Delete(ctx context.Context, uri string) error {
	return t.do(ctx, func() error { return t.store.Delete(ctx, uri) })
}

func (t *throttle) Prune(ctx context.Context, folder string) error {
	return t.do(ctx, func() error { return t.store.Prune(ctx, folder) })
}
