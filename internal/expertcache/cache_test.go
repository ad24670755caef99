package expertcache

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

const page = 4096

// shuffledDisk finishes reads in random order. Each word that it reads holds its own offset.
type shuffledDisk struct {
	random  *rand.Rand
	running []*flash.Read
	started []Key
	fail    bool
}

func (d *shuffledDisk) Ready() bool { return len(d.running) > 0 }

func (d *shuffledDisk) Submit(reads ...*flash.Read) {
	for _, r := range reads {
		d.running, d.started = append(d.running, r), append(d.started, Key(r.Tag))
	}
}

func (d *shuffledDisk) Reap(done []*flash.Read, _ bool) []*flash.Read {
	if len(d.running) == 0 {
		return done
	}
	i := d.random.IntN(len(d.running))
	r := d.running[i]
	d.running = slices.Delete(d.running, i, i+1)
	if d.fail {
		r.Err = errors.New("failed")
	}
	for at := 0; at < len(r.Buf) && !d.fail; at += 8 {
		binary.NativeEndian.PutUint64(r.Buf[at:], uint64(r.Offset)+uint64(at))
	}
	return append(done, r)
}

const layers, experts = 4, 8

// Each layer has two banks of one size and a third of another.
func newCache(t *testing.T, seed uint64, bytes int64) (*Cache, *shuffledDisk) {
	t.Helper()
	var banks []Bank
	for i, offset := 0, int64(96); i < 3*layers; i++ {
		banks = append(banks, Bank{Offset: offset, Size: []int64{1000, 1000, 5000}[i%3], Experts: experts})
		offset += banks[i].Size * experts
	}
	disk := &shuffledDisk{random: rand.New(rand.NewPCG(seed, 0))}
	c, err := New(banks, disk, Config{Bytes: bytes, Align: page, Window: 3, Poison: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c, disk
}

// use goes through a layer as the seam does, bank by bank, and checks each slice's bytes.
func use(t *testing.T, c *Cache, layer int, chosen []int, guesses []Key) {
	t.Helper()
	var demands []Demand
	for i := range 3 * len(chosen) {
		demands = append(demands, Demand{c.Key(3*layer+i/len(chosen), chosen[i%len(chosen)]), 1})
	}
	c.Want(demands)
	c.Expect(guesses, 2)
	for bank := 3 * layer; bank < 3*layer+3; bank++ {
		for pending, polls := slices.Clone(chosen), 0; len(pending) > 0; polls++ {
			if c.Poll(); polls > 1000 {
				t.Fatal("no progress")
			}
			pending = slices.DeleteFunc(pending, func(expert int) bool {
				data, b := c.Data(c.Key(bank, expert)), c.banks[bank]
				if data == nil {
					return false
				}
				if got, want := *(*int64)(data), b.Offset+int64(expert)*b.Size; got != want {
					t.Fatalf("bank %d, expert %d holds the bytes at %d, not %d", bank, expert, got, want)
				}
				c.Release(c.Key(bank, expert))
				return true
			})
		}
	}
}

func TestRandomOperations(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		bytes := int64(seed*seed) * 300
		c, _ := newCache(t, seed, bytes)
		if least, _ := Range(c.banks, page); int64(len(c.Memory())) > max(least, bytes) {
			t.Fatalf("%d bytes for a budget of %d", len(c.Memory()), bytes)
		}
		for step := range 100 {
			var guesses []Key
			for range random.IntN(8) {
				guesses = append(guesses, c.Key(3*((step+1)%layers)+random.IntN(3), random.IntN(experts)))
			}
			use(t, c, step%layers, random.Perm(experts)[:1+random.IntN(experts)], guesses)
			if c.Advance(random.IntN(500)); random.IntN(10) == 0 {
				c.Resize(random.Int64N(bytes + 1))
			}
		}
		c.Resize(bytes)
		for _, k := range c.classes {
			if k.pinned != 0 || len(k.free)+len(k.filled) != k.slots {
				t.Fatalf("seed %d: of %d slots %d are pinned, %d free and %d filled", seed, k.slots, k.pinned, len(k.free), len(k.filled))
			}
		}
	}
}

// LRU would never hit here.
func TestNoCliffBelowOneTokensExperts(t *testing.T) {
	c, _ := newCache(t, 1, 180<<10)
	for step := range 40 * layers {
		if step%layers == 0 {
			c.Advance(1)
		}
		use(t, c, step%layers, []int{0, 1 + step/layers%7}, nil)
	}
	if s := c.Stats(); s.HitBytes < s.WantedBytes/3 || s.Size >= layers*2*(2*2+3)*page {
		t.Errorf("%+v", s)
	}
}

func TestShrinkingKeepsTheMostUsed(t *testing.T) {
	c, _ := newCache(t, 1, 1<<30)
	for layer := range layers {
		use(t, c, layer, []int{0, 1, 2, 3, 4, 5, 6, 7}, nil)
	}
	use(t, c, layers-1, []int{7}, nil) // which lies at the very end of the memory
	c.Resize(100 << 10)
	before := c.Stats()
	if use(t, c, layers-1, []int{7}, nil); c.Stats().ReadBytes != before.ReadBytes || before.Size > 100<<10 {
		t.Errorf("%+v, then %+v", before, c.Stats())
	}
}

func TestGuessesYieldAndCanBeWithdrawn(t *testing.T) {
	c, disk := newCache(t, 1, 1<<30)
	c.Expect([]Key{40, 41, 42, 43}, 1)
	c.Poll()
	c.Want([]Demand{{1, 1}, {2, 1}})
	c.Expect([]Key{43}, 1)
	for range 10 {
		c.Poll()
	}
	if !slices.Equal(disk.started, []Key{40, 1, 2, 43}) || c.Residency(43) != base.Early || c.Residency(41) != base.Missing {
		t.Errorf("read %v", disk.started)
	}
}

func TestOnlyAWantedReadFails(t *testing.T) {
	c, disk := newCache(t, 1, 1<<30)
	disk.fail = true
	c.Expect([]Key{1}, 1)
	c.Poll()
	if c.Poll(); c.Err() != nil {
		t.Fatal("a guess failed the batch")
	}
	c.Want([]Demand{{1, 1}})
	c.Poll()
	if c.Poll(); c.Err() == nil || c.Data(1) != nil {
		t.Fatal("a failed read was served")
	}
	c.Want([]Demand{{2, 1}})
	c.Poll()
	c.Abandon()
	c.Want([]Demand{{2, 1}})
	if c.Poll(); c.Err() != nil { // the abandoned read has failed, and is begun again
		t.Fatal("a read of the last batch failed this one")
	}
	c.Abandon()
	disk.fail = false
	if use(t, c, 0, []int{1}, nil); c.Err() != nil {
		t.Fatal(c.Err())
	}
}

// The reads of a cancelled batch may still fill every slot when the next one starts.
func TestAbandonedReadsCannotStarveTheNextBatch(t *testing.T) {
	for _, left := range []Key{experts, 3 * experts} { // of this layer's second bank, and of the next layer's first
		c, _ := newCache(t, 1, 0)
		c.Want([]Demand{{left, 1}})
		c.Poll()
		c.Abandon()
		use(t, c, 0, []int{0}, []Key{3 * experts})
	}
}

// A thread may ask for a slice just as another finishes with it and its slot is given away.
func TestDataWhileTheSliceIsEvicted(t *testing.T) {
	c, _ := newCache(t, 1, 0)
	var done atomic.Bool
	var asking sync.WaitGroup
	asking.Go(func() {
		for !done.Load() {
			c.Data(0)
		}
	})
	defer asking.Wait()
	defer done.Store(true)
	for range 100 { // enough for the race detector
		use(t, c, 0, []int{0}, nil)
	}
}

func TestAShrunkCacheGetsEverySlotBack(t *testing.T) {
	for bytes := int64(50 << 10); bytes < 800<<10; bytes += 7001 {
		c, _ := newCache(t, 1, bytes)
		whole := c.Stats().Size
		c.Resize(whole / 2)
		if c.Resize(whole); c.Stats().Size != whole {
			t.Fatalf("%d bytes came back as %d", whole, c.Stats().Size)
		}
	}
}
