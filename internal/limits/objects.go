package limits

import "fmt"

// Objects is the most JSON objects that a spec or a status may have. Three bytes of text can stand for a structure of
// hundreds, so the size of the text alone does not bound the memory.
const Objects = 100_000

// Structure counts the objects and the members of the JSON that is written to it. The zero value is ready to use.
type Structure struct {
	Objects, Commas int

	inString, escaped bool
}

// Write implements [io.Writer], and never fails.
func (s *Structure) Write(text []byte) (int, error) {
	for _, c := range text {
		switch {
		case s.escaped:
			s.escaped = false
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = c == '\\'
		case c == '{':
			s.Objects++
		case c == ',':
			s.Commas++
		}
	}
	return len(text), nil
}

// CheckObjects refuses JSON that has more than [Objects].
func CheckObjects(text []byte) error {
	if len(text) < Objects*len("{},") {
		return nil
	}
	var s Structure
	if _, _ = s.Write(text); s.Objects > Objects {
		return fmt.Errorf("it has %d objects, which is over the limit of %d", s.Objects, Objects)
	}
	return nil
}
