// Package size reads and writes amounts of memory and of tokens as people type them.
package size

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// MiB is 2^20 bytes.
const MiB = 1 << 20

var (
	shape     = regexp.MustCompile(`^([0-9][0-9.,_ ]*?) *(?:([kmgt])(?:i?b)?|(b))?$`)
	grouped   = regexp.MustCompile(`^[1-9][0-9]{0,2}(?:[,_ ][0-9]{3})+$`)
	ambiguous = regexp.MustCompile(`^[1-9][0-9]{0,2}\.[0-9]{3}$`)
)

// Parse reads a size such as 6G, 1.5 GiB or 4,000MB. Units are powers of 1024,
// as they are for memory. A bare number counts in unit, or is refused if that is 0.
func Parse(text string, unit int64) (int64, error) {
	parts := shape.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size such as 6G or 512M", text)
	}
	number, suffix := parts[1], parts[2]+parts[3]
	switch {
	case ambiguous.MatchString(number):
		return 0, fmt.Errorf("%q could be thousands or a fraction: write it without the point, or with fewer decimals", text)
	case grouped.MatchString(number):
		number = strings.NewReplacer(",", "", "_", "", " ", "").Replace(number)
	default:
		number = strings.Replace(number, ",", ".", 1)
	}
	if suffix != "" {
		unit = 1 << (10 * strings.Index("bkmgt", suffix))
	}
	value, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a size such as 6G or 512M", text)
	case unit == 0:
		return 0, fmt.Errorf("%q needs a unit, as in %sG or %[2]sM", text, number)
	case value*float64(unit) > 1<<50:
		return 0, fmt.Errorf("%q is more than any machine has", text)
	}
	return int64(value * float64(unit)), nil
}

// ParseOrAuto is Parse for an option in which 0 leaves the choice to the plan, as "auto" does.
func ParseOrAuto(text string, unit int64) (int64, error) {
	if strings.EqualFold(strings.TrimSpace(text), "auto") {
		return 0, nil
	}
	bytes, err := Parse(text, unit)
	return max(1, bytes), err // 0 asks for the least, not for auto
}

// Format writes a size in binary units.
func Format(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// ParseCount reads a number of tokens such as 8192, 8,192, 8.192 or 8k, where k is 1024.
func ParseCount(text string) (int, error) {
	number, inK := strings.CutSuffix(strings.ToLower(strings.TrimSpace(text)), "k")
	if !inK && (grouped.MatchString(number) || ambiguous.MatchString(number)) { // a count has no fraction
		number = strings.NewReplacer(",", "", ".", "", "_", "", " ", "").Replace(number)
	}
	count, err := strconv.Atoi(strings.TrimSpace(number))
	switch {
	case err != nil || inK && (count < 0 || count > math.MaxInt/1024):
		return 0, fmt.Errorf("%q is not a count such as 8192 or 8k", text)
	case inK:
		return count * 1024, nil
	}
	return count, nil
}
