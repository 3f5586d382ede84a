package cli

import (
	"regexp"
	"strings"
	"testing"
)

func TestColourKeepsColumnsAligned(t *testing.T) {
	draw := func(color bool) string {
		var out strings.Builder
		s := &screen{out: &out, color: color}
		s.table(1, []string{"STATE", "NOTE", "AGE"}, [][]span{
			{styleError.of("Open"), styleNormal.of(""), styleFaint.of("1m")},
			{styleSuccess.of("HalfOpen"), styleNormal.of("a\tb\nc"), styleBold.of("2m")},
		})
		if err := s.flush(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = "  STATE      NOTE    AGE\n  Open       -       1m\n  HalfOpen   a b c   2m\n"
	if got := draw(false); got != want {
		t.Errorf("without colour:\n%s", got)
	}
	coloured := draw(true)
	if got := regexp.MustCompile(`\x1b\[\d+m`).ReplaceAllString(coloured, ""); got != want || got == coloured {
		t.Errorf("with colour:\n%q", coloured)
	}
}
