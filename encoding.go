package dima

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/dima/dima/internal/hot"
)

// Arrays print and encode as their elements. The other links mean nothing outside
// the process, and may form cycles: they print as a name, and JSON refuses them.

// name returns text such as "dima.Ref[main.Enemy](0x1f2e3)", with what is known of the link's state.
func name[T any](kind string, bits uint64, state string) string {
	if bits == 0 {
		return fmt.Sprintf("dima.%s[%s](nil)", kind, reflect.TypeFor[T]())
	}
	return fmt.Sprintf("dima.%s[%s](%#x%s)", kind, reflect.TypeFor[T](), bits, state)
}

func deadIf(dead bool) string {
	if dead {
		return ", dead"
	}
	return ""
}

func isDead(r hot.Ref) bool { return r != 0 && r.Find() == nil }

func unencodable(link fmt.Stringer) ([]byte, error) {
	return nil, failed("MarshalJSON", link.String(), fmt.Errorf("%w: encode what it points to, or tag the field `json:\"-\"`", errors.ErrUnsupported))
}

// String names r, dead or alive, without reading its value.
func (r Ref[T]) String() string { return name[T]("Ref", uint64(r.ref), deadIf(isDead(r.ref))) }

// String names w, dead or alive, without reading its value.
func (w Weak[T]) String() string { return name[T]("Weak", w.target, "") }

// String names p without reading its value.
func (p Ptr[T]) String() string { return name[T]("Ptr", uint64(p.ptr), "") }

// String names h, deleted or not, without printing its value.
func (h Handle[T]) String() string {
	_, live := h.handle.Value()
	return name[T]("Handle", uint64(h.handle), deadIf(!live))
}

// MarshalJSON fails with [errors.ErrUnsupported].
func (r Ref[T]) MarshalJSON() ([]byte, error) { return unencodable(r) }

// MarshalJSON fails with [errors.ErrUnsupported].
func (w Weak[T]) MarshalJSON() ([]byte, error) { return unencodable(w) }

// MarshalJSON fails with [errors.ErrUnsupported].
func (p Ptr[T]) MarshalJSON() ([]byte, error) { return unencodable(p) }

// MarshalJSON fails with [errors.ErrUnsupported].
func (h Handle[T]) MarshalJSON() ([]byte, error) { return unencodable(h) }

// Format prints the elements as a []T would, or a name if s has been released.
func (s Slice[T]) Format(f fmt.State, verb rune) {
	if isDead(s.slice) {
		_, _ = fmt.Fprint(f, name[T]("Slice", uint64(s.slice), deadIf(true)))
		return
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), s.Get())
}

// MarshalJSON encodes the elements as a []T would. It fails with [ErrStaleRef] if s has been released.
func (s Slice[T]) MarshalJSON() ([]byte, error) {
	if isDead(s.slice) {
		return nil, stale(s.slice, "MarshalJSON", (*[]T)(nil))
	}
	return json.Marshal(s.Get())
}

// Format prints the elements as a []T would.
func (v Span[T]) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v.Get())
}

// MarshalJSON encodes the elements as a []T would.
func (v Span[T]) MarshalJSON() ([]byte, error) { return json.Marshal(v.Get()) }
