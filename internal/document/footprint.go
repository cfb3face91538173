package document

import (
	"fmt"
	"strings"
)

// maxFootprint is the memory that one parsed text may take. A limit on its length is not enough,
// since text as dense as [0,0,0] grows a hundredfold.
const maxFootprint = 384 << 20

// JSONFootprint estimates the memory that JSON takes once it is decoded.
func JSONFootprint(text string) int {
	const perValue, perMap = 48, 350
	return perValue*count(text, ",", "[") + perMap*count(text, "{")
}

// YAMLFootprint estimates the memory that parsing YAML takes.
func YAMLFootprint(text string) int {
	const perNode = 256
	return perNode * (count(text, ",", "[", "- ", "-\n") + 2*count(text, ":", "?", "{"))
}

// CheckFootprint refuses a text that would take too much memory.
func CheckFootprint(footprint int) error {
	if footprint > maxFootprint {
		return fmt.Errorf("has so many values that parsing it would pass the limit of %d MiB of memory", maxFootprint>>20)
	}
	return nil
}

func count(text string, marks ...string) (total int) {
	for _, mark := range marks {
		total += strings.Count(text, mark)
	}
	return total
}
