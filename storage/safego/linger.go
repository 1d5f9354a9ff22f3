package safego

import (
	"context"
	"time"
)

// Linger returns a context that outlives ctx by grace, so that an interrupt does not stop a
// short step halfway. It ends with ctx's cause.
func Linger(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel(context.Cause(ctx))
		case <-lingering.Done():
		}
	})
	return lingering, func() { stop(); cancel(nil) }
}
