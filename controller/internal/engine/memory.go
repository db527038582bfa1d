package engine

// Memory keeps what the engine derived from one workflow, so that the next pass need not derive it again.
type Memory struct{}
