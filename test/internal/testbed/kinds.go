package testbed

import (
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
)

// setKind turns the template of a job's steps into one that names no image, if the job asks for that.
func (j Job) setKind(template *v1alpha1.Template) {
	switch {
	case j.Resource:
		template.Resource = []byte(`{"action": "get", "flags": ["job/work"], "successCondition": "status.succeeded > 0"}`)
	case j.Data:
		template.Data = []byte(`{"source": {"artifactPaths": {"s3": {"endpoint": "example.invalid", "bucket": "b", "key": "k"}}}}`)
	case j.HTTP:
		url, body := fmt.Sprintf("%s?workflow={{workflow.name}}&runtime=%s", j.Server, j.Runtime), "{{node.name}}"
		if j.Failures > 0 {
			url += fmt.Sprintf("&fail={{=asInt(retries) < %d}}", j.Failures)
			body += "({{retries}})"
		}
		template.HTTP = fmt.Appendf(nil, `{"method": "POST", "url": %q, "body": %q}`, url, body)
	default:
		return
	}
	template.Container = nil
}
