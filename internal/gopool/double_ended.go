package gopool

// A DoubleEndedStack is one stack for temporary data and one for resident data.
type DoubleEndedStack struct{ temp, resident *Stack }

// NewDoubleEndedStack returns two empty stacks, each with half the capacity.
func NewDoubleEndedStack(capacity int) (*DoubleEndedStack, error) {
	var halves [2]*Stack
	for i := range halves {
		half, err := NewStack(capacity >> 1) // a shift keeps -1 negative
		if err != nil {
			return nil, err
		}
		half.isHalf = true
		halves[i] = half
	}
	return &DoubleEndedStack{halves[0], halves[1]}, nil
}

// Temp returns the stack for temporary data.
func (d *DoubleEndedStack) Temp() *Stack { return d.temp }

// Resident returns the stack for resident data.
func (d *DoubleEndedStack) Resident() *Stack { return d.resident }

// Close drops temporary data, then resident data. A second Close does nothing.
func (d *DoubleEndedStack) Close() error { return closeInTurn(d.temp, d.resident) }
