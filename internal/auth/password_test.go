package auth

import "testing"

func BenchmarkPasswordHash(b *testing.B) {
	hasher := newHasher()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := hasher.hash(b.Context(), "correct horse battery staple"); err != nil {
			b.Fatal(err)
		}
	}
}
