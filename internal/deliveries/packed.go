package deliveries

import (
	"bytes"
	_ "embed"
	"fmt"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// dictionary holds the names and phrases that webhooks usually contain, without which a short one hardly compresses.
// Stored requests refer to it by dictionaryID, so it must never change. A better one needs a new id beside it.
//
//go:embed packed_dictionary.txt
var dictionary []byte

const dictionaryID = 1

// These fail only on a wrong option. Each compresses or reads a few requests at a time, with buffers of its own.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(dictionaryID, dictionary), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(64<<10), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, dictionary), zstd.WithDecoderMaxMemory(2*LargestBody))
		return decoder
	})
)

// Pack compresses a request's encoded headers and its body, with a NUL between them, which no header can contain.
func Pack(headers, body []byte) []byte {
	plain := append(append(append(make([]byte, 0, len(headers)+1+len(body)), headers...), 0), body...)
	return packer().EncodeAll(plain, make([]byte, 0, len(plain)/2))
}

// Unpack is the inverse of Pack.
func Unpack(packed []byte) (headers, body []byte, err error) {
	plain, err := unpacker().DecodeAll(packed, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("the stored request is damaged: %w", err)
	}
	headers, body, _ = bytes.Cut(plain, []byte{0})
	return headers, body, nil
}
