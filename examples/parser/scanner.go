package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deep arrays and objects may nest. It is encoding/json's limit too.
const MaxDepth = 10_000

// Parse returns these, with the offset.
var (
	ErrSyntax  = errors.New("malformed JSON")
	ErrTooDeep = fmt.Errorf("JSON nested more than %d deep", MaxDepth)
)

// A Kind is a type of JSON value. It is a whole word, so that it leaves no padding.
type Kind int

// The kinds.
const (
	Null Kind = iota
	False
	True
	Number
	String
	Array
	Object
)

// A scanner reads JSON's grammar, and knows nothing of trees or memory. After an
// error it is at the end of its input, so callers check only once, in finish.
// The text that a method returns is valid until the next call.
type scanner struct {
	input   []byte
	offset  int
	err     error
	decoded []byte // reused by each string that needs decoding
}

func (s *scanner) start(input []byte) { s.input, s.offset, s.err = input, 0, nil }

// finish refuses trailing data, and returns the first error.
func (s *scanner) finish() error {
	if s.skipSpace(); s.offset != len(s.input) {
		s.fail(ErrSyntax)
	}
	s.input = nil
	return s.err
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("%w at offset %d", err, s.offset)
	}
	s.offset = len(s.input)
}

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.offset < len(s.input) {
		return s.input[s.offset]
	}
	return 0
}

// accept passes the next byte if it is c.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.offset++
	return true
}

func (s *scanner) skipSpace() {
	for s.offset < len(s.input) && isSpace[s.input[s.offset]] {
		s.offset++
	}
}

// value reads a scalar, or the opening bracket of an array or object.
func (s *scanner) value(depth int) (Kind, []byte) {
	s.skipSpace()
	switch s.peek() {
	case '"':
		return String, s.string()
	case '[':
		return s.open(Array, depth), nil
	case '{':
		return s.open(Object, depth), nil
	case 'n':
		return s.literal(Null, "null"), nil
	case 'f':
		return s.literal(False, "false"), nil
	case 't':
		return s.literal(True, "true"), nil
	}
	return Number, s.number()
}

func (s *scanner) open(kind Kind, depth int) Kind {
	if depth == MaxDepth {
		s.fail(ErrTooDeep)
		return Null
	}
	s.offset++
	return kind
}

// enter reports whether the value just read has a first child.
func (s *scanner) enter(kind Kind) bool { return kind >= Array && !s.close(kind) }

// advance reports whether another child follows.
func (s *scanner) advance(kind Kind) bool {
	if s.skipSpace(); s.accept(',') {
		return true
	}
	if !s.close(kind) {
		s.fail(ErrSyntax)
	}
	return false
}

func (s *scanner) close(kind Kind) bool {
	if s.skipSpace(); kind == Array {
		return s.accept(']')
	}
	return s.accept('}')
}

// key reads a member's name and its colon.
func (s *scanner) key() []byte {
	s.skipSpace()
	key := s.string()
	if s.skipSpace(); !s.accept(':') {
		s.fail(ErrSyntax)
	}
	return key
}

func (s *scanner) literal(kind Kind, word string) Kind {
	if bytes.HasPrefix(s.input[s.offset:], []byte(word)) {
		s.offset += len(word)
	} else {
		s.fail(ErrSyntax)
	}
	return kind
}

func (s *scanner) number() []byte {
	start := s.offset
	s.accept('-')
	valid := s.accept('0') || s.digits()
	if valid && s.accept('.') {
		valid = s.digits()
	}
	if valid && (s.accept('e') || s.accept('E')) {
		_ = s.accept('+') || s.accept('-')
		valid = s.digits()
	}
	if !valid {
		s.fail(ErrSyntax)
		return nil
	}
	return s.input[start:s.offset]
}

func (s *scanner) digits() bool { return len(s.takeWhile(&isDigit)) != 0 }

func (s *scanner) string() []byte {
	if !s.accept('"') {
		s.fail(ErrSyntax)
		return nil
	}
	text := s.takeWhile(&isPlain)
	if s.accept('"') {
		return text
	}
	s.decoded = append(s.decoded[:0], text...)
	for s.err == nil && !s.accept('"') {
		s.decoded = utf8.AppendRune(s.decoded, s.character())
		s.decoded = append(s.decoded, s.takeWhile(&isPlain)...)
	}
	return s.decoded
}

// character reads an escape or a UTF-8 sequence. As in encoding/json, invalid
// UTF-8 and a lone surrogate become U+FFFD.
func (s *scanner) character() rune {
	if s.peek() >= utf8.RuneSelf {
		r, size := utf8.DecodeRune(s.input[s.offset:])
		s.offset += size
		return r
	}
	if r, ok := s.codeUnit(); ok {
		return s.joinSurrogates(r)
	}
	if s.accept('\\') {
		if i := strings.IndexByte(`"\/bfnrt`, s.peek()); i >= 0 {
			s.offset++
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	s.fail(ErrSyntax)
	return utf8.RuneError
}

// codeUnit reads \uXXXX, if that is next.
func (s *scanner) codeUnit() (rune, bool) {
	const length = len(`\uXXXX`)
	rest := s.input[s.offset:]
	if len(rest) < length || string(rest[:2]) != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:length]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.offset += length
	return rune(unit), true
}

// joinSurrogates reads the second half of a pair, if r is the first.
func (s *scanner) joinSurrogates(r rune) rune {
	if !utf16.IsSurrogate(r) {
		return r
	}
	start := s.offset
	second, _ := s.codeUnit()
	if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
		s.offset = start
	}
	return r
}

type byteSet [256]bool

var (
	isSpace = setOf(func(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' })
	isDigit = setOf(func(c byte) bool { return '0' <= c && c <= '9' })
	isPlain = setOf(func(c byte) bool { return ' ' <= c && c < utf8.RuneSelf && c != '"' && c != '\\' })
)

func setOf(has func(c byte) bool) (set byteSet) {
	for c := range set {
		set[c] = has(byte(c))
	}
	return set
}

func (s *scanner) takeWhile(set *byteSet) []byte {
	rest, n := s.input[s.offset:], 0
	for n < len(rest) && set[rest[n]] {
		n++
	}
	s.offset += n
	return rest[:n]
}
