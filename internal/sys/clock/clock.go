// Package clock times jobs that are too short for package time on Windows, where it moves by 0.5 to 16 ms at once.
package clock

import "time"

// A Stopwatch is right to within a microsecond.
type Stopwatch int64

// Start returns a stopwatch that runs from now.
func Start() Stopwatch { return Stopwatch(ticks()) }

// Elapsed returns the time since Start.
func (s Stopwatch) Elapsed() time.Duration {
	return time.Duration(float64(ticks()-int64(s)) * (float64(time.Second) / float64(ticksPerSecond)))
}

// Seconds runs a job, and returns how long it took.
func Seconds(job func()) float64 {
	watch := Start()
	job()
	return watch.Elapsed().Seconds()
}
