package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

type kind string

const (
	kindSluice kind = "sluice"
	kindFloor  kind = "floor"
	kindPeer   kind = "peer"
)

// column is a controller with its settings.
type column struct {
	name string
	kind kind
	// defaults means that it gets neither --qps nor a tuning.
	defaults     bool
	binary, crds string
	args, env    []string
	// build tells results of this binary and these settings from those of others.
	build string
}

func (c column) names() []string {
	if c.defaults {
		return []string{c.name, "defaults"}
	}
	return []string{c.name, string(c.kind), "tuned"}
}

func (s settings) sluiceColumn() column {
	return column{name: "sluice", kind: kindSluice, binary: s.sluice, args: s.qpsFlags()}
}

func (s settings) qpsFlags() []string {
	return []string{fmt.Sprintf("--qps=%d", s.qps), fmt.Sprintf("--burst=%d", s.qps)}
}

func (s settings) pickColumns() ([]column, error) {
	all := []column{
		s.sluiceColumn(),
		{name: "floor", kind: kindFloor, binary: s.floor, args: s.qpsFlags()},
		{name: "sluice-defaults", kind: kindSluice, defaults: true, binary: s.sluice},
	}
	peers, err := s.peerColumns()
	if err != nil {
		return nil, err
	}
	columns, err := pick("column", s.columns, append(all, peers...), column.names)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		c := &columns[i]
		binary, err := os.ReadFile(c.binary)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.name, err)
		}
		c.build = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(binary, c.args, c.env)))
	}
	return columns, nil
}

var tuningName = regexp.MustCompile(`^\s*([\w.-]+):`)

func (s settings) peerColumns() ([]column, error) {
	if s.peer == "" {
		if s.peerCRDs != "" || s.peerEnv != "" {
			return nil, errors.New("PEER_CRDS and PEER_ENV need PEER")
		}
		return nil, nil
	}
	columns := []column{{name: "peer-defaults", kind: kindPeer, defaults: true, binary: s.peer, crds: s.peerCRDs}}
	for i, tuning := range strings.Split(s.peerEnv, ";") {
		if i > 0 && strings.TrimSpace(tuning) == "" {
			continue
		}
		c := column{name: "peer-tuned", kind: kindPeer, binary: s.peer, crds: s.peerCRDs, args: s.qpsFlags()}
		if match := tuningName.FindStringSubmatch(tuning); match != nil {
			c.name, tuning = "peer-"+match[1], tuning[len(match[0]):]
		}
		c.env = strings.Fields(tuning)
		for _, setting := range c.env {
			if !strings.Contains(setting, "=") {
				return nil, fmt.Errorf("PEER_ENV: %q is not KEY=value", setting)
			}
		}
		if slices.ContainsFunc(columns, func(other column) bool { return other.name == c.name }) {
			return nil, fmt.Errorf(`PEER_ENV: there is already a column %s; start each tuning with its own "name:"`, c.name)
		}
		columns = append(columns, c)
	}
	return columns, nil
}
