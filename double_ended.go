package dima

// A DoubleEndedStack is two stacks: one for temporary data, and one for the
// resident data that is made from it. Each rolls back without the other.
type DoubleEndedStack struct{ temp, resident Stack }

// NewDoubleEndedStack returns two empty stacks, each with half the capacity and
// half the limit; nil opts make them fixed-size.
func NewDoubleEndedStack(capacity int, opts *StackOptions) (*DoubleEndedStack, error) {
	if opts == nil {
		opts = new(StackOptions)
	}
	d := &DoubleEndedStack{
		temp:     Stack{subject: "the temporary stack", isHalf: true},
		resident: Stack{subject: "the resident stack", isHalf: true},
	}
	if err := d.open(capacity, *opts); err != nil {
		return nil, failed("NewDoubleEndedStack", "a double-ended stack", err)
	}
	return d, nil
}

func (d *DoubleEndedStack) open(capacity int, opts StackOptions) error {
	if err := opts.check(capacity); err != nil {
		return err
	}
	if opts.LimitBytes != 0 && opts.LimitBytes < max(capacity, 2) {
		return ErrLimit
	}
	opts.LimitBytes /= 2
	if err := d.temp.open(capacity/2, opts); err != nil {
		return err
	}
	err := d.resident.open(capacity/2, opts)
	if err != nil {
		_ = closeStacks(&d.temp) // an idle stack always closes
	}
	return err
}

// Temp returns the stack for temporary data.
func (d *DoubleEndedStack) Temp() *Stack { return &d.temp }

// Resident returns the stack for resident data.
func (d *DoubleEndedStack) Resident() *Stack { return &d.resident }

// Close drops temporary data, then resident data, and frees both stacks. A
// second Close does nothing. From one of their Drops it returns [ErrReentrant].
func (d *DoubleEndedStack) Close() error { return closeStacks(&d.temp, &d.resident) }
