package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const commandSamples = 5

// timeCommand runs a command several times, and discards what it prints.
func (l *lab) timeCommand(row string, wantedCode int, argv []string) {
	for range commandSamples {
		var stderr strings.Builder
		cmd := exec.CommandContext(l.ctx, argv[0], argv[1:]...)
		cmd.Stderr = &stderr
		cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
		if l.Rig != nil {
			cmd.Env = append(cmd.Env, "KUBECONFIG="+l.Kubeconfig)
		}
		start := time.Now()
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantedCode {
			l.fail(fmt.Errorf("%s: want exit status %d, got %v\n%.2000s", argv, wantedCode, err, stderr.String())) //nolint:errorlint // It may be nil.
			return
		}
		l.record(row+", ms", millisecondsSince(start))
		l.record(row+", CPU ms", (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1000)
	}
}

func renderParents(l *lab, n int, helm string) {
	items := make([]string, n)
	for i := range items {
		items[i] = webApp(i)
	}
	parents := l.write("parents.json", `{"apiVersion":"v1","kind":"List","items":[`+strings.Join(items, ",\n")+"]}")
	l.timeCommand("dynamicctl", 0, l.dynamicctl("render", jobRule, "-f", parents))
	if helm != "" {
		l.timeCommand("helm", 0, append(strings.Fields(helm), parents))
	}
}

// writeRules writes n variants of the job's rule, each for one parent, and returns their directory.
func (l *lab) writeRules(n int) string {
	rule := l.read(jobRule)
	for i := range n {
		l.write("rules/"+appName(i)+".yaml", strings.NewReplacer(
			"name: webapp", "name: "+appName(i), "kind: WebApp", "kind: WebApp\n    name: "+appName(i)).Replace(rule))
	}
	return filepath.Dir(l.write("rules/crd.yaml", l.read(jobCRD)))
}

func checkRules(l *lab, n int) {
	l.timeCommand("command", 0, l.dynamicctl("check", l.writeRules(n)))
}

func testRules(l *lab, n int) {
	for i := range n {
		l.write("rules/"+appName(i)+"_test.yaml", fmt.Sprintf(`
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: %[1]s}
spec:
  rule: %[1]s
  objects: [%s]
  expect:
    children:
      - {kind: ConfigMap, metadata: {name: %[1]s}, data: {greeting: hello}}
      - {kind: Service, metadata: {name: %[1]s}}
      - {kind: Deployment, metadata: {name: %[1]s}}
`, appName(i), webApp(i)))
	}
	l.timeCommand("command", 0, l.dynamicctl("test", l.writeRules(n)))
}

// converged runs the steps once the operator has served n parents with a copy of the job's rule.
func converged(steps func(l *lab, n int, rule string)) func(*lab, int) {
	return func(l *lab, n int) {
		if !l.startCluster(localcluster.Options{APIOnly: true}) {
			return
		}
		l.install(jobCRD, webApps)
		l.createWebApps(n)
		rule := l.write("rule.yaml", l.read(jobRule))
		served := l.expectServed(n, firstImage)
		l.start(l.dynamicctl("run", rule))
		served()
		l.settle()
		steps(l, n, rule)
	}
}

func inspect(command string, args ...string) func(*lab, int, string) {
	return func(l *lab, _ int, rule string) { l.timeCommand("command", 0, l.dynamicctl(command, rule, args...)) }
}

// editedGreeting is what the ConfigMaps hold under the rule that edited returns.
const editedGreeting = "hello again"

func edited(rule string) string {
	return strings.Replace(rule, "${.spec.greeting}", "${.spec.greeting} again", 1)
}

func diffRules(l *lab, _ int, rule string) {
	l.timeCommand("no change", 0, l.dynamicctl("diff", rule))
	l.timeCommand("every parent changes", 1, l.dynamicctl("diff", l.write("edited/rule.yaml", edited(l.read(rule)))))
}
