package storage

import (
	"context"
	"errors"
)

// Copier is a Store whose servers or kernel can copy a file, so that its bytes do not pass
// through this process.
type Copier interface {
	// Copy makes a new file from one that Stat described. Like Create it never replaces one.
	// It fails with errors.ErrUnsupported where the servers cannot do that.
	Copy(ctx context.Context, from Object, to string) error
}

// Copy asks store's servers to copy a file. It fails with [errors.ErrUnsupported] if store is
// no [Copier].
func Copy(ctx context.Context, store Store, from Object, to string) error {
	if copier, ok := store.(Copier); ok {
		return copier.Copy(ctx, from, to)
	}
	return pathError("copy", to, errors.ErrUnsupported)
}

// Copy implements [Copier].
func (m Mux) Copy(ctx context.Context, from Object, to string) error {
	s, err := m.store("copy", to)
	if err != nil {
		return err
	}
	return Copy(ctx, s, from, to)
}
