package apitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArraysEncodeAndPrintAsTheirElements(t *testing.T) {
	h, s := openHeap(t, 0), openStack(t, 100, nil)
	value := struct {
		Numbers, None Slice[int]
		Rows          Slice[Slice[byte]]
		Span, Empty   Span[int]
	}{Numbers: mustClone(t, h, 1, 2), Rows: mustClone(t, h, mustClone[byte](t, h, 'h', 'i')), Span: Copy(s, []int{3})}
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Numbers":[1,2],"None":null,"Rows":["aGk="],"Span":[3],"Empty":null}`, string(encoded))
	assert.Equal(t, `{[1 2] [] [[104 105]] [3] []} ["hi"] [01 02]`, fmt.Sprintf("%v %q %02d", value, value.Rows, value.Numbers))

	value.Numbers.Release()
	_, err = json.Marshal(value)
	requireError(t, err, ErrStaleRef)
	assert.Regexp(t, `^dima.Slice\[int\]\(0x\w+, dead\)$`, fmt.Sprint(value.Numbers))
}

func TestOtherLinksPrintANameAndRefuseJSON(t *testing.T) {
	s := openStack(t, 100, nil)
	r, handle := openPool(t, PoolOptions[int]{}).New(), NewHandle(1)
	type link interface {
		fmt.Stringer
		json.Marshaler
	}
	check := func(pattern string, links ...link) {
		for _, l := range links {
			assert.Regexp(t, `^\{dima\.(Ref|Weak|Ptr|Handle)\[int\]\(`+pattern+`\)\}$`, fmt.Sprint(struct{ Link link }{l}))
			_, err := json.Marshal(struct{ Link link }{l})
			requireError(t, err, errors.ErrUnsupported, "[int]")
		}
	}
	check("nil", Ref[int]{}, Weak[int]{}, Ptr[int]{}, Handle[int]{})
	check(`0x\w+`, r, r.Weak(), PtrTo(s, Alloc(s, 1)), handle)
	r.Release()
	handle.Delete()
	check(`0x\w+, dead`, r, handle)
}
