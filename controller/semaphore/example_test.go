package semaphore_test

import (
	"fmt"

	"sluice.dev/sluice/controller/semaphore"
)

// Three workflows queue for a closed semaphore, and raising its limit wakes exactly those that fit.
func Example() {
	ledger := semaphore.New()
	ledger.Open()

	database := semaphore.SemaphoreName("ci", "limits", "database")
	demand := semaphore.Demand{Requests: []semaphore.Request{{Claims: []semaphore.Claim{{Lock: database, Weight: 1}}}}}
	for _, name := range []string{"a", "b", "c"} {
		_, effects := ledger.Propose(semaphore.Workflow{UID: name, Namespace: "ci", Name: name}, demand)
		for _, configMap := range effects.Watch {
			ledger.SetLimits(configMap, semaphore.ReadLimits(map[string]string{"database": "0"}, nil))
		}
		// A controller writes ledger.PrepareWrite(name) to the workflow's status here.
		ledger.Settle(name, true)
	}
	fmt.Println(ledger.Standing("a", "").Message)

	configMap, _, _ := database.Source()
	for _, woken := range ledger.SetLimits(configMap, semaphore.ReadLimits(map[string]string{"database": "2"}, nil)).Wake {
		fmt.Println(woken.Name, "granted:", ledger.Standing(woken.UID, "").Granted)
	}
	// Output:
	// Waiting for ci/ConfigMap/limits/database lock.
	// a granted: true
	// b granted: true
}
