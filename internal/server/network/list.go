package network

import "iter"

// list is a host's links of one side. A server may have very many, so it is a linked list.
type list struct{ first, last *Link }

// neighbours is a link's place in a list.
type neighbours struct{ before, after *Link }

func (ls *list) add(l *Link, side Direction) {
	l.neighbours[side] = neighbours{before: ls.last}
	if ls.last == nil {
		ls.first = l
	} else {
		ls.last.neighbours[side].after = l
	}
	ls.last = l
}

// remove leaves l's own pointers, so that a walk which has reached l can go on.
func (ls *list) remove(l *Link, side Direction) {
	n := l.neighbours[side]
	if n.before == nil {
		ls.first = n.after
	} else {
		n.before.neighbours[side].after = n.after
	}
	if n.after == nil {
		ls.last = n.before
	} else {
		n.after.neighbours[side].before = n.before
	}
}

// all leaves out the links that are added meanwhile.
func (ls *list) all(side Direction) iter.Seq[*Link] {
	return func(yield func(*Link) bool) {
		for l, last := ls.first, ls.last; l != nil; l = l.neighbours[side].after {
			if !l.isGone() && !yield(l) || l == last {
				return
			}
		}
	}
}
