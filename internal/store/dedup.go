package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
)

// DedupKey has the attributes of content that are known before it is read. It only selects a candidate copy to compare
// with.
type DedupKey struct {
	Size int64
	CRC  uint32 // 0 if it is not known
}

// PutDeduplicated is Put for content that may have been stored before. Most bundles repeat
// the files of earlier ones, and comparing is far cheaper than hashing and writing.
func (s *Store) PutDeduplicated(ctx context.Context, content io.Reader, key DedupKey) (digest string, err error) {
	compared := false
	if digest, _ = s.dedupDigests.Get(key); s.markUsed(digest) {
		err = s.Read(digest, func(candidate *io.SectionReader) error {
			compared = true
			replay, err := compareContent(ctx, content, candidate)
			if replay != nil {
				digest, err = s.Put(ctx, replay)
			}
			return err
		})
	}
	if !compared {
		digest, err = s.Put(ctx, content)
	}
	if err != nil {
		return "", err
	}
	s.dedupDigests.Add(key, digest)
	return digest, nil
}

// compareContent reads content while it equals candidate. It returns nil if the two are identical, and otherwise a
// reader that replays content from its start.
func compareContent(ctx context.Context, content io.Reader, candidate *io.SectionReader) (replay io.Reader, err error) {
	contentChunk, candidateChunk := bufferPool.Get().(*buffer), bufferPool.Get().(*buffer)
	defer bufferPool.Put(contentChunk)
	defer bufferPool.Put(candidateChunk)
	for offset := int64(0); ; {
		n, err := content.Read(contentChunk[:])
		isEOF := err == io.EOF //nolint:errorlint // only an unwrapped EOF means a complete read
		if err = cmp.Or(err, ctx.Err()); err != nil && !isEOF {
			return nil, err
		}
		candidateLength, _ := candidate.ReadAt(candidateChunk[:n], offset) // a read error counts as a difference
		if !bytes.Equal(contentChunk[:n], candidateChunk[:candidateLength]) || isEOF && offset+int64(n) != candidate.Size() {
			return io.MultiReader(io.NewSectionReader(candidate, 0, offset), bytes.NewReader(bytes.Clone(contentChunk[:n])), content), nil
		}
		if offset += int64(n); isEOF {
			return nil, nil
		}
	}
}
