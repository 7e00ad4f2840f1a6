package main

import "github.com/dima/dima"

// A Node is a JSON value on a stack. It has no Drop and no padding, so allocating
// one is only a bump, and a roll-back takes constant time.
type Node struct {
	Kind  Kind
	Key   dima.Span[byte] // of an object's member
	Text  dima.Span[byte] // a string's decoded bytes, or a number as it was written
	First dima.Ptr[Node]  // of an array's elements or an object's members
	Next  dima.Ptr[Node]  // sibling
}

// Member returns an object's last member with this key, or nil.
func (n *Node) Member(key string) *Node {
	var found *Node
	for child := n.First.Get(); n.Kind == Object && child != nil; child = child.Next.Get() {
		if string(child.Key.Get()) == key {
			found = child
		}
	}
	return found
}

// A Parser builds trees on its stack. It belongs to one goroutine at a time.
type Parser struct {
	scanner
	stack *dima.Stack
}

// NewParser returns a parser, which the caller must close.
func NewParser() (*Parser, error) {
	stack, err := dima.NewStack(64<<10, &dima.StackOptions{Grow: true})
	if err != nil {
		return nil, err
	}
	return &Parser{stack: stack}, nil
}

// Close frees the parser's memory.
func (p *Parser) Close() error { return p.stack.Close() }

// Parse lends the document's tree to use, or returns [ErrSyntax] or [ErrTooDeep].
// The tree does not refer to the document, and is gone when Parse returns.
func (p *Parser) Parse(document []byte, use func(root *Node)) (err error) {
	p.stack.Scope(func() {
		p.start(document)
		root := dima.Alloc(p.stack, Node{})
		p.parseInto(root, 0)
		if err = p.finish(); err == nil {
			use(root)
		}
	})
	return err
}

func (p *Parser) parseInto(node *Node, depth int) {
	kind, text := p.value(depth)
	node.Kind = kind
	if len(text) != 0 {
		node.Text = dima.Copy(p.stack, text)
	}
	link := &node.First
	for more := p.enter(kind); more; more = p.advance(kind) {
		child := dima.Alloc(p.stack, Node{})
		*link, link = dima.PtrTo(p.stack, child), &child.Next
		if kind == Object {
			child.Key = dima.Copy(p.stack, p.key())
		}
		p.parseInto(child, depth+1)
	}
}
