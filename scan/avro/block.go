package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/codec"
)

// blockReader yields the decompressed blocks of a container.
type blockReader struct {
	*container
	decompressor  *codec.Decoder
	stored, plain []byte
}

// next returns a block, which is valid until the next call.
func (r *blockReader) next() (rows int64, data []byte, err error) {
	rows, size, err := r.blockHeader()
	if err != nil {
		return 0, nil, err
	}
	if r.stored, err = r.read(r.stored, size); err != nil {
		return 0, nil, err
	}
	if err := r.endBlock(); err != nil {
		return 0, nil, err
	}
	if r.codec == "none" || size == 0 {
		return rows, r.stored, nil
	}
	if r.plain, err = r.decompress(r.plain[:0], r.stored); err != nil {
		return 0, nil, fmt.Errorf("the block before byte %d: %w", r.pos, err)
	}
	return rows, r.plain, nil
}

func (r *blockReader) decompress(dst, src []byte) ([]byte, error) {
	switch r.codec {
	case "deflate":
		return r.decompressor.Append(dst, codec.Deflate, src, datafile.MaxBlockBytes)
	case "zstd":
		return r.decompressor.Append(dst, codec.Zstd, src, datafile.MaxBlockBytes)
	case "bzip2":
		return readAll(dst, func() (io.Reader, error) { return bzip2.NewReader(bytes.NewReader(src)), nil })
	case "xz":
		return readAll(dst, func() (io.Reader, error) { return xz.NewReader(bytes.NewReader(src)) })
	}
	end := len(src) - crc32.Size
	if end < 0 {
		return nil, corrupt("it has no checksum")
	}
	dst, err := r.decompressor.Append(dst, codec.Snappy, src[:end], datafile.MaxBlockBytes)
	if err == nil && crc32.ChecksumIEEE(dst) != binary.BigEndian.Uint32(src[end:]) {
		err = corrupt("it fails its checksum")
	}
	return dst, err
}

// readAll measures a large block before it takes the memory for it.
func readAll(dst []byte, open func() (io.Reader, error)) ([]byte, error) {
	for room := int64(codec.UnmeasuredBytes); ; {
		out := bytes.NewBuffer(dst)
		var kept, rest int64
		stream, err := open()
		if err == nil {
			kept, err = out.ReadFrom(io.LimitReader(stream, room))
		}
		if err == nil && kept == room {
			rest, err = io.Copy(io.Discard, io.LimitReader(stream, datafile.MaxBlockBytes+1-kept))
		}
		switch room = kept + rest; {
		case err != nil:
			return nil, corrupt("%v", err)
		case room > datafile.MaxBlockBytes:
			return nil, tooLarge("it holds more than %d bytes", datafile.MaxBlockBytes)
		case rest == 0:
			return out.Bytes(), nil
		}
	}
}
