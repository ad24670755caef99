package expertcache

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// A Bank is one tensor of a file: one projection of every expert of a layer.
type Bank struct {
	File         *flash.File
	Offset, Size int64 // of expert 0's slice; the others follow it
	Experts      int
}

// A share is the slots for the banks of one slice size.
type share struct {
	stride        int64
	slices, slots int64
}

// divide gives every slice size the same fraction of its slices, and at least one slot.
func divide(banks []Bank, align, budget int64) (shares []share, shareOf []int) {
	index := map[int64]int{}
	var all, one int64
	for _, b := range banks {
		stride := flash.Room(b.Size, align)
		if _, seen := index[stride]; !seen {
			index[stride] = len(shares)
			shares = append(shares, share{stride: stride})
			one += stride
		}
		shares[index[stride]].slices += int64(b.Experts)
		shareOf = append(shareOf, index[stride])
		all += stride * int64(b.Experts)
	}
	fraction := min(1, float64(max(0, budget-one))/float64(max(1, all-one)))
	for i := range shares {
		shares[i].slots = 1 + int64(fraction*float64(shares[i].slices-1))
	}
	return shares, shareOf
}

// Range returns the smallest cache that works for banks, and the size that holds them all.
func Range(banks []Bank, align int64) (least, all int64) {
	shares, _ := divide(banks, align, 0)
	for _, s := range shares {
		least += s.stride
		all += s.stride * s.slices
	}
	return least, all
}

// Bookkeeping returns the memory that a cache of any size takes beside its slots.
// It is in the Go heap, where as much again may be garbage.
func Bookkeeping(banks []Bank) int64 {
	return 2 * countSlices(banks) * int64(unsafe.Sizeof(entry{})+unsafe.Sizeof(listing{})+unsafe.Sizeof([]byte{}))
}

func countSlices(banks []Bank) (n int64) {
	for _, b := range banks {
		n += int64(b.Experts)
	}
	return n
}
