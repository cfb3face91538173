package object

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DNSLabel turns any text into a valid name. Text that had to change gets a hash, so that
// different texts stay different.
func DNSLabel(text string) string {
	cleaned := strings.Trim(strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text)), "-")
	if cleaned == text && text != "" && len(text) <= validation.DNS1123LabelMaxLength {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	suffix := "-" + hex.EncodeToString(sum[:4])
	cleaned = cleaned[:min(len(cleaned), validation.DNS1123LabelMaxLength-len(suffix))]
	return strings.TrimPrefix(strings.TrimRight(cleaned, "-")+suffix, "-")
}
