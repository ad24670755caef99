package quality

import (
	"math/big"
	"regexp"
	"strings"
)

var (
	plain = strings.NewReplacer(`{,}`, ",", `\,`, ",", `\!`, "", "\u202f", ",", "\u2009", ",", "\u2212", "-",
		`\$`, "", "$", "", "€", "", "£", "", "¥", "", "**", "", `\(`, "", `\)`, "", `\[`, "", `\]`, "")
	fraction = regexp.MustCompile(`\\[dt]?frac\{(\d+)\}\{(\d+)\}`)
	number   = regexp.MustCompile(`(?:\B-)?(?:\d+/\d+|(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)`)

	boxed  = regexp.MustCompile(`\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}`)
	hashed = regexp.MustCompile(`(?m)#### *(-?[\d,.]+) *$`) // as in the data set, and unlike a numbered heading
	stated = regexp.MustCompile(`(?i)answer(?: is\b:?| *:)\s*((?:[^.\n]|\.\d)*)`)
)

// finalAnswer returns the number that a reply gives as its answer, or nil: the last
// one boxed, marked with #### or stated as the answer, and failing those the last of all.
func finalAnswer(reply string) *big.Rat {
	reply = fraction.ReplaceAllString(plain.Replace(reply), "$1/$2")
	for _, marker := range []*regexp.Regexp{boxed, hashed, stated} {
		var answer *big.Rat
		for _, match := range marker.FindAllStringSubmatch(reply, -1) {
			if n := numberIn(match[1]); n != nil {
				answer = n
			}
		}
		if answer != nil {
			return answer
		}
	}
	return lastNumber(reply)
}

// numberIn reads a phrase such as "18 eggs in 2 days", "9 * 2 = 18" or "that after 2 days she has 18".
func numberIn(phrase string) *big.Rat {
	phrase = strings.TrimSpace(phrase[strings.LastIndex(phrase, "=")+1:])
	if at := number.FindStringIndex(phrase); at != nil && at[0] == 0 {
		phrase = phrase[:at[1]]
	}
	return lastNumber(phrase)
}

func lastNumber(text string) *big.Rat {
	all := number.FindAllString(text, -1)
	if len(all) == 0 {
		return nil
	}
	n, _ := new(big.Rat).SetString(strings.ReplaceAll(all[len(all)-1], ",", ""))
	return n
}
