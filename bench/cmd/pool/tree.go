package main

import "github.com/dima/dima/bench/internal/harness"

type node struct {
	left, right ref[node]
	payload     [2]uint64
}

func (n *node) Drop() {
	n.left.Release()
	n.right.Release()
}

var lastRoot ref[node]

func buildTree(p *pool[node], nodes int) ref[node] {
	r := p.New()
	n := r.Get()
	n.payload[0] = 1
	if nodes > 1 {
		n.left = buildTree(p, nodes/2)
	}
	if nodes > 2 {
		n.right = buildTree(p, (nodes-1)/2)
	}
	return r
}

func releaseTree(r ref[node]) {
	if !freesChildren {
		n := r.Get()
		if !n.left.IsNil() {
			releaseTree(n.left)
		}
		if !n.right.IsNil() {
			releaseTree(n.right)
		}
	}
	r.Release()
}

func sumTree(r ref[node]) uint64 {
	n := r.Get()
	total := n.payload[0]
	if !n.left.IsNil() {
		total += sumTree(n.left)
	}
	if !n.right.IsNil() {
		total += sumTree(n.right)
	}
	return total
}

func buildChain(p *pool[node], nodes int) (first ref[node]) {
	for range nodes {
		r := p.New()
		r.Get().left, first = first, r
	}
	return first
}

func tree(j harness.Job)        { buildAndRelease(j, false, buildTree) }
func sharedTree(j harness.Job)  { buildAndRelease(j, true, buildTree) }
func sharedChain(j harness.Job) { buildAndRelease(j, true, buildChain) }

func buildAndRelease(j harness.Job, shared bool, build func(*pool[node], int) ref[node]) {
	p := newPool[node](shared)
	j.Time(func() int {
		lastRoot = build(p, j.Live)
		releaseTree(lastRoot)
		lastRoot = ref[node]{}
		return j.Live
	})
}

// One operation is reading one node.
func walk(j harness.Job) {
	root := buildTree(newPool[node](false), j.Live)
	j.Time(func() int {
		harness.Require(sumTree(root) == uint64(j.Live), "the walk missed a node")
		return j.Live
	})
}
