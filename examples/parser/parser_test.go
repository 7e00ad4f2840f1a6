package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	numbers = []string{"0", "-0", "7", "-12", "0.5", "1.25e3", "1E+2", "1e-07", "1e999", "123456789012345678901234567890"}
	// stringParts are valid between quotes, in any order.
	stringParts = []string{
		"a", "key", " ", "\x7f", "é", "世", "😀", "\ufffd",
		`\"`, `\\`, `\/`, `\b`, `\f`, `\n`, `\r`, `\t`, `\u0000`, `\u00e9`, `\uFFFD`,
		`\ud83d\ude00`, `\uD83D`, `\ude00`,
		"\xff", "\xc3", "\xe4\xb8", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80",
	}
	wellFormed = []string{
		sample, "null", " \t\r\ntrue ", "false", `""`, "[]", "{}", "[ ]", "{ }", "[[],{}]", `{"":""}`,
		`{"a":1,"a":2,"\u0061":3}`, `"\ud83d\ud83d\ude00"`, `"\ude00\ud83d"`, `"\ud83d\u0041"`, `"\ud83d\n"`,
	}
	malformed = []string{
		"", " ", "nul", "nulL", "True", "truefalse", "\xef\xbb\xbf1", "\x00", "1\x00", "\v1", "// no\n1",
		"-", "+1", "01", "-01", "1.", ".5", "1.e1", "1e", "1e+", "1e+-1", "0x10", "1_0", "NaN", "-Infinity",
		`"`, `"a`, `"\`, `"\"`, `"\x"`, `"\'"`, `"\u12"`, `"\u12g4"`, `"\u+123"`, `"\u1_23"`, `"\U0041"`, `"\ud83d\u12"`,
		"\"\n\"", "\"\x00\"", "'a'",
		"[", "]", "[1", "[1,", "[1,]", "[,1]", "[1 2]", "[1}", "{", "{]", `{"a"}`, `{"a":}`, `{"a" 1}`, `{"a":1,}`, "{a:1}", "{1:1}",
		"1 2", "[]]", "{} x", `"a""b"`,
	}
)

func openParser(tb testing.TB) *Parser {
	parser, err := NewParser()
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, parser.Close()) })
	return parser
}

// onGoHeap copies a tree, and its siblings, into the twin's nodes.
func onGoHeap(node *Node) *goNode {
	var first *goNode
	for link := &first; node != nil; node = node.Next.Get() {
		*link = &goNode{node.Kind, string(node.Key.Get()), string(node.Text.Get()), onGoHeap(node.First.Get()), nil}
		link = &(*link).next
	}
	return first
}

// appendTokens flattens a tree as json.Decoder would, which keeps duplicate keys.
func appendTokens(tokens []json.Token, node *goNode) []json.Token {
	switch node.kind {
	case Null:
		return append(tokens, nil)
	case False, True:
		return append(tokens, node.kind == True)
	case Number:
		return append(tokens, json.Number(node.text))
	case String:
		return append(tokens, node.text)
	}
	brackets := map[Kind]string{Array: "[]", Object: "{}"}[node.kind]
	tokens = append(tokens, json.Delim(brackets[0]))
	for child := node.first; child != nil; child = child.next {
		if node.kind == Object {
			tokens = append(tokens, child.key)
		}
		tokens = appendTokens(tokens, child)
	}
	return append(tokens, json.Delim(brackets[1]))
}

// standardTokens returns nil if encoding/json refuses the document.
func standardTokens(t *testing.T, document []byte) (tokens []json.Token) {
	if !json.Valid(document) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			return tokens
		}
		tokens = append(tokens, token)
	}
}

// agree compares the parser and its twin with encoding/json, and returns the
// parser's error.
func agree(t *testing.T, parser *Parser, document []byte) error {
	var got, twin []json.Token
	err := parser.Parse(document, func(root *Node) { got = appendTokens(nil, onGoHeap(root)) })
	twinErr := new(goParser).Parse(document, func(root *goNode) { twin = appendTokens(nil, root) })
	want := standardTokens(t, document)
	require.Equal(t, want, got, "%.200q", document)
	require.Equal(t, want, twin, "%.200q", document)
	require.Equal(t, want == nil, err != nil, "%.200q: %v", document, err)
	require.Equal(t, err, twinErr)
	require.Zero(t, parser.stack.Len(), "the scope rolls back")
	return err
}

func TestWellFormed(t *testing.T) {
	parser := openParser(t)
	for _, document := range slices.Concat(wellFormed, numbers) {
		require.NoError(t, agree(t, parser, []byte(document)))
	}
}

func TestMalformed(t *testing.T) {
	parser := openParser(t)
	for _, document := range malformed {
		require.ErrorIs(t, agree(t, parser, []byte(document)), ErrSyntax, "%q", document)
	}
	assert.EqualError(t, agree(t, parser, []byte("[1, x]")), "malformed JSON at offset 4")
}

func randomValue(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	some := func(separator string, part func() string) string {
		parts := make([]string, random.IntN(5))
		for i := range parts {
			parts[i] = part()
		}
		return strings.Join(parts, separator)
	}
	space := func() string { return pick("", "", " ", "\r\n\t") }
	text := func() string { return `"` + some("", func() string { return pick(stringParts...) }) + `"` }
	child := func() string { return space() + randomValue(random, depth+1) + space() }

	switch kind := random.IntN(5); {
	case kind == 0 && depth < 5:
		return "[" + some(",", child) + space() + "]"
	case kind == 1 && depth < 5:
		return "{" + some(",", func() string { return space() + text() + space() + ":" + child() }) + "}"
	}
	return pick(text(), text(), pick(numbers...), pick("null", "true", "false"))
}

func TestRandomDocumentsAndTheirMutations(t *testing.T) {
	const alphabet = "[]{}\",:\\u0-+.eEd \x00\xff"
	parser, random := openParser(t), rand.New(rand.NewPCG(3, 4))
	refused := 0
	for range 2000 {
		document := []byte(randomValue(random, 0))
		require.NoError(t, agree(t, parser, document))
		at, c := random.IntN(len(document)), []byte{alphabet[random.IntN(len(alphabet))]}
		before, after := document[:at], document[at+1:]
		for _, mutant := range [][]byte{before, slices.Concat(before, after), slices.Concat(before, c, after), slices.Concat(before, c, document[at:])} {
			if agree(t, parser, mutant) != nil {
				refused++
			}
		}
	}
	assert.Greater(t, refused, 2000)
}

func TestDepth(t *testing.T) {
	parser := openParser(t)
	for open, end := range map[string]string{"[": "]", `{"a":`: "}"} {
		nested := func(depth int) []byte { return []byte(strings.Repeat(open, depth) + "1" + strings.Repeat(end, depth)) }
		require.NoError(t, agree(t, parser, nested(MaxDepth)))
		require.ErrorIs(t, agree(t, parser, nested(MaxDepth+1)), ErrTooDeep)
	}
}

func TestMemberIsTheLastOfItsKey(t *testing.T) {
	require.NoError(t, openParser(t).Parse([]byte(`{"a":1,"b":[0],"\u0061":2}`), func(root *Node) {
		assert.Equal(t, "2", string(root.Member("a").Text.Get()))
		assert.Nil(t, root.Member("c"))
		assert.Nil(t, root.Member("b").Member(""))
	}))
}

func TestStackGrowsOnceAndIsReused(t *testing.T) {
	parser, document := openParser(t), records(200_000)
	initial := parser.stack.Cap()
	require.NoError(t, agree(t, parser, document))
	grown := parser.stack.Cap()
	assert.Greater(t, grown, initial)
	require.NoError(t, agree(t, parser, document))
	assert.Equal(t, grown, parser.stack.Cap())
}

func TestProgram(t *testing.T) {
	good, bad := filepath.Join(t.TempDir(), "good.json"), filepath.Join(t.TempDir(), "bad.json")
	require.NoError(t, os.WriteFile(good, []byte(`{"a": [1, "b", null]}`), 0o600))
	require.NoError(t, os.WriteFile(bad, []byte(`[1,]`), 0o600))

	var printed strings.Builder
	err := run(&printed, []string{good, bad})
	require.ErrorIs(t, err, ErrSyntax)
	require.ErrorContains(t, err, "bad.json")
	assert.Equal(t, "object\n  \"a\": array\n    number \"1\"\n    string \"b\"\n    null\n", printed.String())

	require.ErrorIs(t, run(&printed, []string{good + ".missing"}), os.ErrNotExist)
	require.NoError(t, run(&printed, nil))
	assert.Contains(t, printed.String(), `"name": string "cave"`)
}

func FuzzParse(f *testing.F) {
	for _, document := range slices.Concat(wellFormed, numbers, malformed) {
		f.Add([]byte(document))
	}
	f.Add([]byte(`"` + strings.Join(stringParts, "") + `"`))
	parser := openParser(f)
	f.Fuzz(func(t *testing.T, document []byte) { _ = agree(t, parser, document) })
}
