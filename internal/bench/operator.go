package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
	"github.com/dynamicctl/dynamicctl/internal/localcluster/rig"
)

// An operator is the process group under measurement, so that a peer's webhook counts too.
type operator struct {
	*localcluster.Process

	stopping atomic.Bool
}

// dynamicctl returns a command line.
func (l *lab) dynamicctl(command, rules string, args ...string) []string {
	argv := append([]string{rig.Binary, command, "--rules", rules}, args...)
	if profileDir != "" && (command == "run" || command == "render") {
		name := fmt.Sprint(strings.TrimSuffix(l.prefix, ": "), "-", l.column, "-", time.Now().Format("150405.000"), ".pprof")
		argv = append(argv, "--cpu-profile", filepath.Join(profileDir, strings.TrimPrefix(name, "-")))
	}
	return argv
}

func (l *lab) start(argv []string) {
	process, err := l.Spawn(argv...)
	if err != nil {
		l.fail(err)
		return
	}
	o := &operator{Process: process}
	l.operator = o
	l.background.Go(func() {
		if <-o.Exited; !o.stopping.Load() {
			l.fail(fmt.Errorf("the operator ended by itself: %s", o.ProcessState))
		}
	})
}

func (l *lab) stop() {
	o := l.operator
	if o == nil {
		return
	}
	o.stopping.Store(true)
	signal := syscall.SIGKILL
	if profileDir != "" {
		signal = syscall.SIGTERM // a profile is written on a clean exit
	}
	_ = syscall.Kill(-o.Process.Process.Pid, signal) // the group may be gone already
	<-o.Exited
	l.operator = nil
}

// awaitReady waits until dynamicctl says that its caches are synced.
func (l *lab) awaitReady(healthAddress string) {
	for ; l.ok(nil); l.sleep(2 * time.Millisecond) {
		if resp, err := http.Get("http://" + healthAddress + "/readyz"); err == nil {
			_ = resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return
			}
		}
	}
}

// A reading is what has been used so far. The API server counts the requests, and the kernel the rest.
type reading struct {
	// serverSeconds is the CPU time of etcd and the API server.
	serverSeconds      float64
	reads, writes      int
	cpuSeconds, peakMB float64
}

// housekeeping is what the control plane asks of itself.
var housekeeping = []string{"leases", "endpoints", "endpointslices", "ipaddresses", "servicecidrs"}

func (l *lab) reading() (r reading) {
	counts, err := l.RequestCounts(l.ctx)
	l.ok(err)
	for class, n := range counts {
		byStandIn := class.Resource == "deployments" && class.Subresource == "status"
		switch {
		case class.Verb == "WATCH" || byStandIn || slices.Contains(housekeeping, class.Resource):
		case class.Verb == "GET" || class.Verb == "LIST":
			r.reads += n
		default:
			r.writes += n
		}
	}
	processes, err := procfs.AllProcs()
	l.ok(err)
	for _, process := range processes {
		switch stat, err := process.Stat(); {
		case err != nil: // It has ended meanwhile.
		case slices.Contains(l.ServerPIDs(), stat.PID):
			r.serverSeconds += stat.CPUTime()
		case l.operator != nil && stat.PGRP == l.operator.Process.Process.Pid:
			status, err := process.NewStatus()
			l.ok(err)
			r.cpuSeconds += stat.CPUTime()
			r.peakMB += float64(status.VmHWM) / (1 << 20)
		}
	}
	return r
}

// settle waits until the operator has been idle for longer than it may put off a status, so that late work counts.
func (l *lab) settle() reading {
	for last := l.reading(); ; {
		l.sleep(1500 * time.Millisecond)
		now := l.reading()
		if !l.ok(nil) || now.writes == last.writes && now.reads-last.reads < 3 && now.cpuSeconds-last.cpuSeconds < 0.05 {
			return now
		}
		last = now
	}
}

// A phase is work for the operator, set off by cause and over when wait returns.
type phase struct {
	name        string
	units       int // requests are given per unit
	unit        string
	ownWrites   int // sent by cause, and not counted
	cause, wait func()
}

// measure records a phase's time, requests and CPU time.
func (l *lab) measure(p phase) {
	before, start := l.reading(), time.Now()
	p.cause()
	if p.wait != nil {
		p.wait()
		l.record(p.name+", s", time.Since(start).Seconds())
		l.record(p.name+", server CPU s", l.reading().serverSeconds-before.serverSeconds)
	}
	after := l.settle()
	l.record(p.name+", reads per "+p.unit, float64(after.reads-before.reads)/float64(p.units))
	l.record(p.name+", writes per "+p.unit, float64(after.writes-before.writes-p.ownWrites)/float64(p.units))
	if l.operator != nil {
		l.record(p.name+", CPU s", after.cpuSeconds-before.cpuSeconds)
	}
}

func (l *lab) recordPeak() { l.record("peak memory, MB", l.reading().peakMB) }
