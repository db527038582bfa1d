// Command artifactbench times workflow-artifacts beside rclone and Argo's executor, against SeaweedFS on loopback.
// See docs/artifacts.md.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/artifact/testbed"
)

var (
	sluiceProgram = flag.String("sluice", "", "the program workflow-artifacts")
	argoProgram   = flag.String("argo", "", "Argo's argoexec; without it Argo is left out")
	workloadNames = flag.String("workloads", "file,small,tar", "the workloads to run")
	latencies     = flag.String("latencies", "0s,20ms", "the delays to add to each request")
	shrink        = flag.Int("shrink", 1, "divide the size of each workload by this")
	repeat        = flag.Int("repeat", 3, "how often each contender runs")
)

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && os.Args[1] == "send" {
		if err := send(os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
		return
	}
	flag.Parse()
	// Root in the namespace may make the mounts that Argo's executor expects.
	if err := testbed.Isolate(0); err != nil {
		log.Fatal(err)
	}
	fmt.Println("| Workload | Delay | Direction | Contender | Wall (s) | Fastest, slowest (s) | CPU (s) | Memory (MiB) | Load average |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for name := range strings.SplitSeq(*workloadNames, ",") {
		if err := runWorkload(name); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func runWorkload(name string) error {
	w, ok := workloads[name]
	if !ok {
		return errors.New("there is no such workload")
	}
	dir, err := os.MkdirTemp("", "artifactbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := trial{workload: w, source: filepath.Join(dir, "source", "data"), dir: filepath.Join(dir, "trial")}
	if err := errors.Join(w.generate(t.source, *shrink), os.Mkdir(filepath.Join(dir, "server"), 0o755)); err != nil {
		return err
	}
	if t.digest, err = digest(t.source); err != nil {
		return err
	}
	stop, err := testbed.StartSeaweed("weed", filepath.Join(dir, "server"))
	if err != nil {
		return err
	}
	defer stop()
	// The server makes its volumes on the first large writes, which no contender should pay for.
	t.endpoint, t.key = testbed.SeaweedAddress, "warm-up/data"
	if _, _, err := t.run(contender{"warm-up", sluiceSave, sluiceLoad}); err != nil {
		return err
	}
	for text := range strings.SplitSeq(*latencies, ",") {
		latency, err := time.ParseDuration(text)
		if err == nil {
			err = compare(name, latency, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compare lets the contenders take turns, so that a busy moment of the machine does not fall on one alone.
func compare(name string, latency time.Duration, t trial) error {
	t.endpoint = testbed.SeaweedAddress
	if latency > 0 {
		server := testbed.Proxy(testbed.SeaweedAddress)
		delayed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(latency)
			server.ServeHTTP(w, r)
		}))
		defer delayed.Close()
		t.endpoint = delayed.Listener.Addr().String()
	}
	contenders := []contender{{"Sluice", sluiceSave, sluiceLoad}, {"rclone", rcloneSave, rcloneLoad}}
	if *argoProgram != "" {
		contenders = append(contenders, contender{"Argo", argoSave, argoLoad})
	}
	saves, loads := map[string][]usage{}, map[string][]usage{}
	for round := range *repeat {
		for turn := range contenders {
			c := contenders[(turn+round)%len(contenders)]
			t.key = fmt.Sprintf("%s-%v-%d/data", c.name, latency, round)
			save, load, err := t.run(c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			saves[c.name], loads[c.name] = append(saves[c.name], save), append(loads[c.name], load)
		}
	}
	for _, c := range contenders {
		printRow(fmt.Sprintf("%s | %v | save | %s", name, latency, c.name), saves[c.name])
	}
	for _, c := range contenders {
		printRow(fmt.Sprintf("%s | %v | load | %s", name, latency, c.name), loads[c.name])
	}
	return nil
}

// printRow gives the run with the median wall time, and the most memory of any.
func printRow(label string, runs []usage) {
	memory := slices.MaxFunc(runs, func(a, b usage) int { return cmp.Compare(a.memoryKiB, b.memoryKiB) }).memoryKiB
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	median := runs[len(runs)/2]
	fmt.Printf("| %s | %.2f | %.2f, %.2f | %.2f | %d | %s |\n", label, median.wall.Seconds(),
		runs[0].wall.Seconds(), runs[len(runs)-1].wall.Seconds(), median.cpu.Seconds(), memory>>10, median.loadAverage)
}
