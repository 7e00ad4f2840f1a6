package dima

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMirroredStructsMatchTheLibrary(t *testing.T) {
	require.NoError(t, loadLibrary())
	assert.NoError(t, compareLibrary())
}

func TestReferencesAreOneComparableWord(t *testing.T) {
	for _, reference := range []reflect.Type{
		reflect.TypeFor[Ref[int]](), reflect.TypeFor[Slice[int]](), reflect.TypeFor[Handle[string]](),
	} {
		assert.EqualValues(t, 8, reference.Size(), reference)
		assert.True(t, reference.Comparable(), reference)
	}
}

func TestReferencesConvertToNoOtherKind(t *testing.T) {
	references := []reflect.Type{
		reflect.TypeFor[Ref[int32]](), reflect.TypeFor[Ref[uint32]](),
		reflect.TypeFor[Slice[int32]](), reflect.TypeFor[Slice[uint32]](),
		reflect.TypeFor[Handle[int32]](), reflect.TypeFor[Handle[uint32]](),
		reflect.TypeFor[Weak[int32]](), reflect.TypeFor[Weak[uint32]](),
		reflect.TypeFor[Ptr[int32]](), reflect.TypeFor[Ptr[uint32]](),
		reflect.TypeFor[Span[int32]](), reflect.TypeFor[Span[uint32]](),
	}
	for _, from := range references {
		for _, to := range references {
			assert.Equal(t, from == to, from.ConvertibleTo(to), "%s to %s", from, to)
		}
	}
}
