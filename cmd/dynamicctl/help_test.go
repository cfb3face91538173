package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryCommandHasExamplesThatUseItsFlags(t *testing.T) {
	overview := succeed(t, "--help")
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(overview, -1)
	if len(commands) < 15 {
		t.Fatalf("found only %d commands in:\n%s", len(commands), overview)
	}
	for _, command := range commands {
		name := command[1]
		if name == "help" {
			continue
		}
		help := succeed(t, name, "--help")
		_, examples, _ := strings.Cut(help, "Examples:\n")
		examples, flags, _ := strings.Cut(examples, "\n\n")
		calls := regexp.MustCompile(`dynamicctl `+name+`\b[^|\n]*`).FindAllString(examples, -1)
		if len(calls) == 0 {
			t.Errorf("%s has no example", name)
		}
		for word := range strings.FieldsSeq(strings.Join(calls, " ")) {
			if len(word) > 1 && word[0] == '-' && !regexp.MustCompile(` `+word+`[ ,]`).MatchString(flags) {
				t.Errorf("an example of %s uses %s, which is not among its flags", name, word)
			}
		}
	}
}
