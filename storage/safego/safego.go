// Package safego turns a panic into an error. A host cannot recover from a panic in a
// goroutine that a library started, so icelift starts its workers through this package.
// It also lets a step outlast an interrupt.
//
// It is exported only because storage, metastore, scan and iceberg all need it.
package safego

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Panic is the error for a panic.
type Panic struct {
	Value any
	Stack []byte
}

// Error includes the stack, for a bug report.
func (p *Panic) Error() string { return fmt.Sprintf("internal error: panic: %v\n%s", p.Value, p.Stack) }

// Do returns f's error, or a [*Panic].
func Do(f func() error) (err error) {
	defer Catch(&err)
	return f()
}

// Catch stops a panic and stores a [*Panic] in err. It must be deferred.
func Catch(err *error) {
	if value := recover(); value != nil {
		*err = &Panic{value, debug.Stack()}
	}
}

// Group is an [errgroup.Group] in which a panic is the goroutine's error. The zero value
// is ready, and cancels nothing.
type Group struct {
	own        errgroup.Group
	cancelling *errgroup.Group
}

// WithContext returns a Group, and a context that ends with its first error or with Wait.
func WithContext(ctx context.Context) (*Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return &Group{cancelling: group}, ctx
}

func (g *Group) group() *errgroup.Group { return cmp.Or(g.cancelling, &g.own) }

// SetLimit makes Go wait while n goroutines run.
func (g *Group) SetLimit(n int) { g.group().SetLimit(n) }

// Go runs f in a goroutine.
func (g *Group) Go(f func() error) { g.group().Go(func() error { return Do(f) }) }

// Wait returns the first error, once all goroutines have ended.
func (g *Group) Wait() error { return g.group().Wait() }
