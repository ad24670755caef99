package session

import (
	"context"
	"slices"
	"sync"
	"testing"
)

func TestClientsTakeTurnsAndALeaverGivesUpItsPlace(t *testing.T) {
	var line Line
	leave, err := line.Wait(t.Context(), "a", nil)
	if err != nil {
		t.Fatal(err)
	}
	var served []string
	var all sync.WaitGroup
	gone, hangUp := context.WithCancel(t.Context())
	for place, name := range []string{"a1", "a2", "gone", "b1", "b2", barrier, "c1"} {
		ctx, joined := t.Context(), make(chan int, 9)
		if name == "gone" {
			ctx = gone
		}
		all.Go(func() {
			if leave, err := line.Wait(ctx, name[:1], func(ahead int) { joined <- ahead }); err == nil {
				served = append(served, name)
				leave()
			}
		})
		if ahead := <-joined; ahead != place+1 {
			t.Errorf("%s has %d ahead", name, ahead)
		}
	}
	hangUp()
	leave()
	if all.Wait(); !slices.Equal(served, []string{"b1", "a1", "b2", "a2", barrier, "c1"}) {
		t.Errorf("served %v", served)
	}
}
