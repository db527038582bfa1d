package differential

// Record is a case and Argo's outcome, for a comparison that needs no Argo.
type Record struct {
	Name string  `json:"name"`
	Case Case    `json:"case"`
	Argo Outcome `json:"argo"`
}

// Line returns the record as a line of JSON.
func (r Record) Line() []byte { return append(encode(r), '\n') }
