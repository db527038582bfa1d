package check

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sluice.dev/sluice/internal/validate"
)

// Severity says whether a finding makes the check fail.
type Severity string

// An error is refused by the controller. A warning is accepted, but may not do what was meant.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is a problem and its place. File and Line are empty for an object in a cluster.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	validate.Problem
	// Inherited means that it lies in a template that the object uses, and is reported for another object too.
	Inherited bool `json:"inherited,omitempty"`

	// owner is the other object that it lies in, until the check is complete.
	owner *object
}

// Result is the verdict on one object. Kind is empty for a file that cannot be read.
type Result struct {
	File      string    `json:"file,omitempty"`
	Kind      string    `json:"kind,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	Accepted  bool      `json:"accepted"`
	Findings  []Finding `json:"findings"`
}

// Report is the outcome of a check.
type Report struct {
	Results  []Result `json:"results"`
	Accepted int      `json:"accepted"`
	Refused  int      `json:"refused"`
	Warnings int      `json:"warnings"`
	// Skipped counts the documents that Sluice does not read, such as Deployments.
	Skipped int `json:"skipped"`
}

func (r *Report) add(result Result, checked bool) {
	result.Findings = append([]Finding{}, result.Findings...)
	result.Accepted = checked && !slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Severity == Error })
	if result.Accepted {
		r.Accepted++
	} else if checked {
		r.Refused++
	}
	for _, finding := range result.Findings {
		if finding.Severity == Warning && !finding.Inherited {
			r.Warnings++
		}
	}
	r.Results = append(r.Results, result)
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes a line for each finding, in the form that editors and CI logs link to, and a summary.
// With all, an object without findings gets a line too.
func (r *Report) WriteText(w io.Writer, all bool) error {
	var out strings.Builder
	for _, result := range r.Results {
		own := slices.DeleteFunc(slices.Clone(result.Findings), func(f Finding) bool { return f.Inherited })
		if all && result.Accepted && len(own) == 0 {
			writeLine(&out, result.File, "ok", result.object())
		}
		for _, finding := range own {
			place := finding.File
			if finding.Line > 0 {
				place += ":" + strconv.Itoa(finding.Line)
			}
			writeLine(&out, place, string(finding.Severity), result.object(), finding.String())
		}
	}
	r.writeInherited(&out)
	fmt.Fprintf(&out, "%d accepted, %d refused, %d warning", r.Accepted, r.Refused, r.Warnings)
	if r.Warnings != 1 {
		out.WriteString("s")
	}
	if r.Skipped > 0 {
		fmt.Fprintf(&out, "; %d skipped as not Sluice's", r.Skipped)
	}
	_, err := fmt.Fprintln(w, out.String())
	return err
}

func (r Result) object() string {
	if r.Namespace != "" {
		return r.Kind + " " + r.Namespace + "/" + r.Name
	}
	return strings.TrimSpace(r.Kind + " " + r.Name)
}

// writeLine keeps a name with a line break or an escape sequence from passing for more output.
func writeLine(out *strings.Builder, parts ...string) {
	for _, r := range strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ") {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	out.WriteByte('\n')
}
