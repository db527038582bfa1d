package template

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// whenToken is an operator, or else a value: a string, a float64 or a bool.
type whenToken struct {
	operator string
	value    any
}

// whenOperators has each operator ahead of those that it starts with.
var whenOperators = strings.Fields("== != >= <= =~ !~ && || ** >> << ?? > < + - * / % & | ^ ! ~ ? : , ( )")

// quoteRule says what ends a quoted text.
type quoteRule int

const (
	sameQuote quoteRule = iota
	// anyQuote is govaluate's rule, under which 'a" is a text and "it's" is not.
	anyQuote
)

func scanWhen(text string, quotes quoteRule) ([]whenToken, error) {
	var tokens []whenToken
	for {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" {
			return tokens, nil
		}
		token, rest, err := scanWhenToken(text, quotes)
		if err != nil {
			return nil, err
		}
		tokens, text = append(tokens, token), rest
	}
}

func scanWhenToken(text string, quotes quoteRule) (token whenToken, rest string, err error) {
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case first == '.' || unicode.IsDigit(first):
		return scanNumber(text)
	case unicode.IsLetter(first):
		word, rest := cutWord(text)
		return wordToken(word), rest, nil
	case first == '[':
		word, rest, err := cutQuoted(text[1:], "]")
		return whenToken{value: word}, rest, err
	case first == '"' || first == '\'':
		closing := text[:1]
		if quotes == anyQuote {
			closing = `"'`
		}
		quoted, rest, err := cutQuoted(text[1:], closing)
		return quotedToken(quoted), rest, err
	}
	for _, operator := range whenOperators {
		if rest, ok := strings.CutPrefix(text, operator); ok {
			return whenToken{operator: operator}, rest, nil
		}
	}
	return token, "", fmt.Errorf("%q has no meaning here; put text in quotes", text[:size])
}

func cutWhile(text string, keep func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, keep)
	return text[:len(text)-len(rest)], rest
}

// cutWord reads a bare word. A backslash makes the next character a part of it.
func cutWord(text string) (word, rest string) {
	var out strings.Builder
	for {
		word, text = cutWhile(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '.' })
		out.WriteString(word)
		if len(text) < 2 || text[0] != '\\' {
			return out.String(), text
		}
		_, size := utf8.DecodeRuneInString(text[1:])
		out.WriteString(text[1 : 1+size])
		text = text[1+size:]
	}
}

func scanNumber(text string) (token whenToken, rest string, err error) {
	var digits string
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, rest = cutWhile(hex, func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) })
		var number uint64
		number, err = strconv.ParseUint(digits, 16, 64)
		token.value = float64(number)
	} else {
		digits, rest = cutWhile(text, func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
		token.value, err = strconv.ParseFloat(digits, 64)
	}
	if err != nil {
		err = fmt.Errorf("%q is not a number; put text in quotes", excerpt(digits))
	}
	return token, rest, err
}

func wordToken(word string) whenToken {
	switch word {
	case "true", "false":
		return whenToken{value: word == "true"}
	case "in", "IN":
		return whenToken{operator: "in"}
	}
	return whenToken{value: word}
}

// cutQuoted reads up to one of the closing bytes. A backslash makes the next byte ordinary.
func cutQuoted(text, closing string) (quoted, rest string, err error) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.IndexByte(closing, text[i]) >= 0 {
			return out.String(), text[i+1:], nil
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		out.WriteByte(text[i])
	}
	return "", "", errors.New("a quote or bracket is not closed")
}

var whenTimeLayouts = []string{
	time.ANSIC, time.UnixDate, time.RubyDate, time.Kitchen, time.RFC3339,
	time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02 15:04:05-07:00",
	"2006-01-02T15Z0700", "2006-01-02T15:04Z0700", "2006-01-02T15:04:05Z0700",
}

// quotedToken reads a date as its Unix time, so that dates in different forms compare.
func quotedToken(text string) whenToken {
	if strings.ContainsAny(text, ":-") {
		for _, layout := range whenTimeLayouts {
			if moment, err := time.Parse(layout, text); err == nil {
				return whenToken{value: float64(moment.Unix())}
			}
		}
	}
	return whenToken{value: text}
}
