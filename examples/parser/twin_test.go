package main

// A goParser is Parser on the Go heap, over the same scanner: the benchmarks' peer.
type goParser struct{ scanner }

type goNode struct {
	kind        Kind
	key, text   string
	first, next *goNode
}

func (p *goParser) Parse(document []byte, use func(root *goNode)) error {
	p.start(document)
	root := new(goNode)
	p.parseInto(root, 0)
	err := p.finish()
	if err == nil {
		use(root)
	}
	return err
}

func (p *goParser) parseInto(node *goNode, depth int) {
	kind, text := p.value(depth)
	node.kind = kind
	if len(text) != 0 {
		node.text = string(text)
	}
	link := &node.first
	for more := p.enter(kind); more; more = p.advance(kind) {
		child := new(goNode)
		*link, link = child, &child.next
		if kind == Object {
			child.key = string(p.key())
		}
		p.parseInto(child, depth+1)
	}
}
