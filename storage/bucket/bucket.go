// Package bucket makes a storage.Store of any gocloud.dev bucket, such as one on
// Google Cloud Storage or Azure. For S3 and OSS, their own packages are faster.
//
// gocloud stores some characters under escapes of its own, which other engines
// would not find. The store refuses such names: those with a control character,
// "../" or "__0x", and on Azure those with one of \ " # % ?.
package bucket

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/internal/objectstore"
)

// New returns a store for buckets, which are keyed by the start of their URIs:
// "gs://sales", or "abfss://sales@account.dfs.core.windows.net". The caller
// closes them.
func New(buckets map[string]*blob.Bucket) storage.Store {
	byRoot := map[string]*blob.Bucket{}
	for root, b := range buckets {
		byRoot[storage.Canonical(root)] = b
	}
	return objectstore.New(func(scheme, authority string) (objectstore.Driver, error) {
		root := scheme + "://" + authority
		b := byRoot[storage.Canonical(root)]
		if b == nil {
			return nil, fmt.Errorf("%w: pass a bucket for %s to bucket.New", storage.ErrUnsupported, root)
		}
		return driver{bucket: b, azure: strings.HasPrefix(scheme, "abfs") || strings.HasPrefix(scheme, "wasb")}, nil
	})
}

type driver struct {
	bucket *blob.Bucket
	azure  bool
}

func (d driver) Traits() objectstore.Traits { return objectstore.Traits{} }

func (d driver) check(key string) error {
	escaped := func(r rune) bool { return r < ' ' || d.azure && strings.ContainsRune("\\\"#%?\x7f", r) }
	if strings.ContainsFunc(key, escaped) || strings.Contains(key, "../") || strings.Contains(key, "__0x") {
		return fmt.Errorf("%w: gocloud cannot keep the name %q as it is", storage.ErrUnsupported, key)
	}
	return nil
}

// translate gives gocloud's codes the status that they stand for.
func translate(err error) error {
	var status int
	switch gcerrors.Code(err) {
	case gcerrors.NotFound:
		status = http.StatusNotFound
	case gcerrors.PermissionDenied:
		status = http.StatusForbidden
	case gcerrors.FailedPrecondition, gcerrors.AlreadyExists:
		status = http.StatusPreconditionFailed
	case gcerrors.ResourceExhausted:
		status = http.StatusTooManyRequests
	case gcerrors.Internal:
		status = http.StatusInternalServerError
	default:
		return err
	}
	return &objectstore.Error{Status: status, Code: gcerrors.Code(err).String(), Message: err.Error()}
}

func (d driver) List(ctx context.Context, req objectstore.ListRequest) (objectstore.Page, error) {
	if err := d.check(req.Prefix); err != nil {
		return objectstore.Page{}, err
	}
	token := blob.FirstPageToken
	if req.Token != "" {
		token = []byte(req.Token)
	}
	objects, next, err := d.bucket.ListPage(ctx, token, 1000, &blob.ListOptions{Prefix: req.Prefix})
	if gcerrors.Code(err) == gcerrors.NotFound {
		return objectstore.Page{}, &objectstore.Error{Status: http.StatusNotFound, Code: "NoSuchBucket", Message: err.Error()}
	}
	page := objectstore.Page{Next: string(next)}
	for _, o := range objects {
		page.Objects = append(page.Objects, storage.Object{URI: o.Key, Size: o.Size, Modified: o.ModTime, Version: hex.EncodeToString(o.MD5)})
	}
	return page, translate(err)
}

func (d driver) Head(ctx context.Context, key string) (storage.Object, error) {
	if err := d.check(key); err != nil {
		return storage.Object{}, err
	}
	a, err := d.bucket.Attributes(ctx, key)
	if err != nil {
		return storage.Object{}, translate(err)
	}
	return storage.Object{URI: key, Size: a.Size, Modified: a.ModTime, Version: hex.EncodeToString(a.MD5)}, nil
}

func (d driver) Get(ctx context.Context, key string, offset, length int64) (objectstore.Body, error) {
	if err := d.check(key); err != nil {
		return objectstore.Body{}, err
	}
	r, err := d.bucket.NewRangeReader(ctx, key, offset, length, nil)
	if err == nil {
		return objectstore.Body{ReadCloser: r, Size: r.Size(), Version: r.ModTime().UTC().String()}, nil
	}
	// gocloud has no code for a range past the end.
	if code := gcerrors.Code(err); code == gcerrors.Unknown || code == gcerrors.InvalidArgument {
		if object, headErr := d.Head(ctx, key); headErr == nil && offset >= object.Size {
			return objectstore.Body{}, &objectstore.Error{Status: http.StatusRequestedRangeNotSatisfiable}
		}
	}
	return objectstore.Body{}, translate(err)
}

func createOnly() *blob.WriterOptions {
	return &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: true}
}

func (d driver) Put(ctx context.Context, key string, data []byte) error {
	if err := d.check(key); err != nil {
		return err
	}
	return translate(d.bucket.WriteAll(ctx, key, data, createOnly()))
}

// Copy goes through this machine, as gocloud's own copy takes no condition.
func (d driver) Copy(ctx context.Context, from storage.Object, to string) error {
	r, err := d.bucket.NewReader(ctx, from.URI, nil)
	if err != nil {
		return translate(err)
	}
	if r.Size() != from.Size {
		return errors.Join(errors.New("its source has changed"), r.Close())
	}
	return errors.Join(translate(d.bucket.Upload(ctx, to, r, createOnly())), r.Close())
}

func (d driver) Delete(ctx context.Context, key string) error {
	if err := d.check(key); err != nil {
		return err
	}
	return translate(d.bucket.Delete(ctx, key))
}
