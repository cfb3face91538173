package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestSIGTERMStopsTheOperatorInTheMiddleOfAWrite(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	heal := e.failWhere(localcluster.Hang, func(r localcluster.Request) bool { return r.IsWrite() && r.Name == "a" })
	e.start()
	e.awaitRequest(func(r localcluster.Request) bool { return r.IsWrite() && r.Name == "a" })
	e.stop()
	e.omits(e.logs(), `"level":"error"`)

	heal()
	e.start()
	e.expectReady("App/a")
}

func TestLogsAreJSONAndOnlyAboutChanges(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("logged", `{text: hello}`)
	e.start()
	e.expectLog("$RULE", "logged", "ConfigMap")
	e.settle()

	before := e.logs()
	e.patch("App/logged", `metadata: {labels: {touched: "yes"}}`)
	e.settle()
	if added := strings.TrimPrefix(e.logs(), before); added != "" {
		t.Errorf("a pass that changed nothing logged:\n%s", added)
	}

	e.stop()
	for line := range strings.Lines(e.logs()) {
		var entry struct{ Level, Time, Message string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.Time == "" || entry.Message == "" {
			t.Errorf("not a JSON log entry with a level, time and message: %s", line)
		}
	}
}

func TestLogLevelSilencesChanges(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start("--log-level", "error")
	e.expectReady("App/a")
	e.stop()
	if log := e.logs(); log != "" {
		t.Errorf("logged:\n%s", log)
	}
}

func TestRunRefusesAMissingRulesDirectory(t *testing.T) {
	e := newEnv(t)
	result := e.tryCLI("", "run", "--rules", "nowhere")
	if result.code != 2 {
		t.Errorf("exit code %d, want 2", result.code)
	}
	e.mentions(result.stderr, "nowhere")
}
