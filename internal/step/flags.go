package step

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Flags are the arguments of a resource step. Each means what it does to kubectl.
type Flags struct {
	// Arguments are "TYPE[,TYPE...] [NAME...]" or "TYPE/NAME...".
	Arguments []string

	Namespace               string
	Selector, FieldSelector string
	All, AllNamespaces      bool
	Subresource             string
	IgnoreNotFound          bool

	// DryRun and Validation are values of the API's options.
	DryRun       []string
	Validation   string
	FieldManager string
	// SaveConfig records the manifest on the object, for a later apply.
	SaveConfig                 bool
	ServerSide, ForceConflicts bool
	Overwrite                  bool

	// Force deletes at once, or has replace delete and create.
	Force       bool
	Propagation metav1.DeletionPropagation
	// GracePeriod is negative to leave it to the object.
	GracePeriod int64
	Wait        bool
	Timeout     time.Duration
}

// actionFlags are the flags that each action takes, beside those of all.
var actionFlags = map[string]string{
	ActionGet:     "selector field-selector all-namespaces ignore-not-found subresource",
	ActionCreate:  "dry-run validate field-manager save-config",
	ActionApply:   "dry-run validate field-manager server-side force-conflicts overwrite subresource",
	ActionReplace: "dry-run validate field-manager save-config subresource force cascade grace-period timeout",
	ActionPatch:   "dry-run field-manager subresource",
	ActionDelete:  "dry-run selector field-selector all all-namespaces ignore-not-found force now cascade grace-period wait timeout",
}

// flagText holds the flags whose values need translating.
type flagText struct {
	dryRun, validate, cascade string
	now                       bool
}

// ParseFlags reads the flags of an action. It refuses by name one that it does not carry out.
func ParseFlags(action string, words []string) (*Flags, error) {
	f, text := &Flags{}, &flagText{}
	all := f.define(text)
	set := pflag.NewFlagSet(action, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	names := strings.Fields("namespace output " + actionFlags[action])
	for _, name := range names {
		set.AddFlag(all.Lookup(name))
	}
	if err := set.Parse(words); err != nil {
		slices.Sort(names)
		return nil, fmt.Errorf("flags: %w; %s takes --%s", err, action, strings.Join(names, ", --"))
	}
	f.Arguments = set.Args()
	if err := errors.Join(f.translate(text), f.check(action)); err != nil {
		return nil, fmt.Errorf("flags: %w", err)
	}
	return f, nil
}

func (f *Flags) define(text *flagText) *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.StringVarP(&f.Namespace, "namespace", "n", "", "")
	set.StringP("output", "o", "", "") // Argo overrides it too: outputs are always read from JSON.
	set.StringVarP(&f.Selector, "selector", "l", "", "")
	set.StringVar(&f.FieldSelector, "field-selector", "", "")
	set.BoolVar(&f.All, "all", false, "")
	set.BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "")
	set.StringVar(&f.Subresource, "subresource", "", "")
	set.BoolVar(&f.IgnoreNotFound, "ignore-not-found", false, "")
	set.StringVar(&text.dryRun, "dry-run", "none", "")
	set.StringVar(&text.validate, "validate", "strict", "")
	set.StringVar(&f.FieldManager, "field-manager", "", "")
	set.BoolVar(&f.SaveConfig, "save-config", false, "")
	set.BoolVar(&f.ServerSide, "server-side", false, "")
	set.BoolVar(&f.ForceConflicts, "force-conflicts", false, "")
	set.BoolVar(&f.Overwrite, "overwrite", true, "")
	set.BoolVar(&f.Force, "force", false, "")
	set.BoolVar(&text.now, "now", false, "")
	set.StringVar(&text.cascade, "cascade", "background", "")
	set.Int64Var(&f.GracePeriod, "grace-period", -1, "")
	set.BoolVar(&f.Wait, "wait", true, "")
	set.DurationVar(&f.Timeout, "timeout", 0, "")
	for name, bare := range map[string]string{"dry-run": "client", "validate": "strict", "cascade": "background"} {
		set.Lookup(name).NoOptDefVal = bare
	}
	return set
}

var (
	validations = map[string]string{
		"strict": metav1.FieldValidationStrict, "true": metav1.FieldValidationStrict, "warn": metav1.FieldValidationWarn,
		"ignore": metav1.FieldValidationIgnore, "false": metav1.FieldValidationIgnore,
	}
	propagations = map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "true": metav1.DeletePropagationBackground,
		"orphan": metav1.DeletePropagationOrphan, "false": metav1.DeletePropagationOrphan,
		"foreground": metav1.DeletePropagationForeground,
	}
)

func (f *Flags) translate(text *flagText) error {
	f.Validation, f.Propagation = validations[text.validate], propagations[text.cascade]
	switch {
	case text.now, f.GracePeriod == 0 && !f.Force:
		f.GracePeriod = 1
	case f.Force && f.GracePeriod < 0:
		f.GracePeriod = 0
	}
	switch {
	case f.Validation == "":
		return fmt.Errorf("--validate=%s is not one of strict, warn, ignore, true and false", text.validate)
	case f.Propagation == "":
		return fmt.Errorf("--cascade=%s is not one of background, foreground and orphan", text.cascade)
	case text.dryRun == "server":
		f.DryRun = []string{metav1.DryRunAll}
	case text.dryRun != "none":
		return fmt.Errorf("--dry-run=%s is not one of server and none", text.dryRun)
	}
	return nil
}

// Selects reports whether the flags choose objects other than by name.
func (f *Flags) Selects() bool { return f.All || f.AllNamespaces || f.Selector+f.FieldSelector != "" }

func (f *Flags) check(action string) error {
	switch {
	case len(f.Arguments) > 0 && action != ActionGet && action != ActionDelete && action != ActionPatch:
		return fmt.Errorf("%s takes its objects from the manifest, and no argument such as %q", action, f.Arguments[0])
	case f.ForceConflicts && !f.ServerSide:
		return errors.New("--force-conflicts needs --server-side")
	case action == ActionApply && f.Subresource != "" && !f.ServerSide:
		return errors.New("--subresource needs --server-side")
	case action == ActionReplace && f.Force && (f.DryRun != nil || f.Subresource != ""):
		return errors.New("--force cannot be used with --dry-run or --subresource")
	case f.All && f.Selector+f.FieldSelector != "":
		return errors.New("--all cannot be used with a selector")
	}
	return nil
}
