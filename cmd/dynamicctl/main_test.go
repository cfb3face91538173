package main

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts under testdata")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dynamicctl": main})
}

// TestScripts runs the commands as a user does, with no cluster. testdata/README.md describes the scripts.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "../../testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "replace": replace, "repeat": repeat, "resave": resave},
	})
}

// exits CODE PROGRAM ARG...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exited with %d, want %s", code, args[0])
	}
}

// replace FILE OLD NEW
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	write(ts, args[0], strings.ReplaceAll(text, args[1], args[2]))
}

// repeat FILE TEXT COUNT
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	write(ts, args[0], strings.Repeat(args[1], count))
}

// resave crlf|bom|utf16 FILE...
func resave(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		text, err := ts.ReadFile(name), error(nil)
		switch args[0] {
		case "crlf":
			text = strings.ReplaceAll(text, "\n", "\r\n")
		case "bom":
			text = "\ufeff" + text
		case "utf16":
			text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		default:
			ts.Fatalf("unknown form %q", args[0])
		}
		ts.Check(err)
		write(ts, name, text)
	}
}

func write(ts *testscript.TestScript, name, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
}

// succeed runs a command in this process, and returns what it prints.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	var out, messages bytes.Buffer
	if code := execute(t.Context(), args, streams{strings.NewReader(""), &out, &messages}); code != exitSuccess {
		t.Fatalf("dynamicctl %s exited with %d:\n%s%s", strings.Join(args, " "), code, &out, &messages)
	}
	return out.String()
}
