package record

import (
	"container/heap"
	"math"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/expertcache"
)

const page = 4096 // fixed, so that a trace gives the same figures on every machine

// An Outcome is how a cache served a trace's generated tokens. The prompt only warms it.
type Outcome struct {
	HitRate      float64 `json:"hit_rate"` // by bytes
	ReadPerToken float64 `json:"read_bytes_per_token"`
}

// A Row compares three ways to evict at one cache size.
type Row struct {
	CacheBytes int64   `json:"cache_bytes"`
	BigMoe     Outcome `json:"bigmoe"`
	LRU        Outcome `json:"lru"`
	Optimal    Outcome `json:"optimal"`
}

// Sizes returns cache sizes that double, from a few percent of the experts to less than all.
func (r *Routes) Sizes() (sizes []int64) {
	for bytes := int64(125 * size.MiB >> 20); bytes < r.Bytes(); bytes *= 2 {
		if bytes >= r.Bytes()/48 {
			sizes = append(sizes, bytes)
		}
	}
	return sizes
}

// Replay runs the trace through a cache of that size, which starts empty.
func (r *Routes) Replay(bytes int64) (Row, error) {
	own, err := r.simulate(bytes)
	next := r.nextUses()
	return Row{
		CacheBytes: bytes, BigMoe: own,
		LRU:     r.evictLowest(bytes, func(demand int) int32 { return int32(demand) }),
		Optimal: r.evictLowest(bytes, func(demand int) int32 { return -next[demand] }), // Belady's rule
	}, err
}

func (r *Routes) outcome(hit, wanted float64) Outcome {
	return Outcome{HitRate: hit / max(1, wanted), ReadPerToken: (wanted - hit) / float64(r.DecodedTokens)}
}

// simulate uses the engine's own cache. A trace does not tell an expert's projections apart, so each is one slice.
func (r *Routes) simulate(bytes int64) (Outcome, error) {
	var banks []expertcache.Bank
	for _, b := range r.expertBytes {
		banks = append(banks, expertcache.Bank{Size: b, Experts: r.Experts})
	}
	cache, err := expertcache.NewSimulation(banks, bytes, page)
	if err != nil {
		return Outcome{}, err
	}
	defer cache.Close()
	var hit, wanted float64
	start, before := 0, cache.Stats()
	for _, v := range r.visits {
		if v.opens > 0 {
			cache.Advance(v.opens)
		}
		cache.Use(r.demands[start:v.end])
		after := cache.Stats()
		if v.decode {
			hit, wanted = hit+float64(after.HitBytes-before.HitBytes), wanted+float64(after.WantedBytes-before.WantedBytes)
		}
		start, before = v.end, after
	}
	return r.outcome(hit, wanted), nil
}

// nextUses returns, for each demand, the place of the next one for the same expert.
func (r *Routes) nextUses() []int32 {
	next, coming := make([]int32, len(r.demands)), make([]int32, len(r.expertBytes)*r.Experts)
	for key := range coming {
		coming[key] = math.MaxInt32
	}
	for i := len(next) - 1; i >= 0; i-- {
		key := r.demands[i].Key
		next[i], coming[key] = coming[key], int32(i)
	}
	return next
}

// evictLowest runs a cache that, after each visit, evicts the experts whose latest demand ranks lowest.
func (r *Routes) evictLowest(room int64, rank func(demand int) int32) Outcome {
	var hit, wanted float64
	experts, held := make([]ranked, len(r.expertBytes)*r.Experts), byRank{}
	i := 0
	for _, v := range r.visits {
		for ; i < v.end; i++ {
			key := r.demands[i].Key
			e := &experts[key]
			e.rank, e.size = rank(i), r.size(key)
			if v.decode {
				hit, wanted = hit+float64(e.size*int64(Bit(e.held))), wanted+float64(e.size)
			}
			if e.held {
				heap.Fix(&held, e.place)
			} else {
				heap.Push(&held, e)
				room -= e.size
			}
		}
		for room < 0 && len(held) > 0 {
			room += heap.Pop(&held).(*ranked).size
		}
	}
	return r.outcome(hit, wanted)
}

type ranked struct {
	rank  int32
	held  bool
	size  int64
	place int
}

type byRank []*ranked

func (h byRank) Len() int           { return len(h) }
func (h byRank) Less(i, j int) bool { return h[i].rank < h[j].rank }

func (h byRank) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *byRank) Push(x any) {
	e := x.(*ranked)
	e.held, e.place, *h = true, len(*h), append(*h, e)
}

func (h *byRank) Pop() any {
	e := (*h)[len(*h)-1]
	e.held, *h = false, (*h)[:len(*h)-1]
	return e
}
