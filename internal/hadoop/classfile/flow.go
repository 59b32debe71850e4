package classfile

// AlwaysCalls reports whether every execution path through m has a call for which matches returns true. It assumes
// that a loop runs at least once and that only a throw statement throws. It returns false for code that it cannot
// analyze.
func (m *Method) AlwaysCalls(matches func(Call) bool) bool {
	g := newControlFlowGraph(m)
	matched := false
	seen := map[int]bool{}
	for pending := []int{0}; len(pending) > 0; {
		offset := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[offset] {
			continue
		}
		seen[offset] = true
		i, ok := g.code[offset]
		if !ok || i.isExit() {
			return false
		}
		if call, ok := m.decodeCall(i); ok && matches(call) {
			matched = true
			continue
		}
		pending = append(pending, g.listSuccessors(i)...)
	}
	return matched
}

// isExit reports whether i ends the method, or is a jump that the analysis cannot follow.
func (i instruction) isExit() bool {
	return i.opcode >= opReturnInt && i.opcode <= opReturn || i.opcode == opThrow ||
		i.opcode == opJumpSubroutine || i.opcode == opReturnFromJump || i.opcode > opGotoWide
}

// controlFlowGraph is the control flow of a method. javac compiles a loop as
//
//	header: condition; if false goto exit; body; goto header; exit:
//
// and the graph moves the exit edge from the condition to the end of the body.
type controlFlowGraph struct {
	code           map[int]instruction
	loopExits      map[int]int  // the exit offset, by loop header offset
	loopConditions map[int]bool // the offsets of the jumps that skip a loop
}

func newControlFlowGraph(m *Method) *controlFlowGraph {
	g := &controlFlowGraph{code: map[int]instruction{}, loopExits: map[int]int{}, loopConditions: map[int]bool{}}
	for i := range m.decodeInstructions {
		g.code[i.offset] = i
		if i.opcode == opGoto && i.targets[0] < i.offset {
			g.loopExits[i.targets[0]] = i.nextOffset
		}
	}
	exit := -1 // of the most recent loop header, until the first jump after it
	for i := range m.decodeInstructions {
		if offset, isLoopHeader := g.loopExits[i.offset]; isLoopHeader {
			exit = offset
		}
		if len(i.targets) > 0 {
			g.loopConditions[i.offset] = i.isIf() && i.targets[0] == exit
			exit = -1
		}
	}
	return g
}

func (g *controlFlowGraph) listSuccessors(i instruction) []int {
	switch {
	case len(i.targets) == 0 || g.loopConditions[i.offset]:
		return []int{i.nextOffset}
	case i.isIf():
		return []int{i.nextOffset, g.redirectBackEdge(i, i.targets[0])}
	}
	next := make([]int, len(i.targets))
	for n, target := range i.targets {
		next[n] = g.redirectBackEdge(i, target)
	}
	return next
}

// redirectBackEdge returns the loop's exit if target is a backward jump to a loop header, and otherwise target.
func (g *controlFlowGraph) redirectBackEdge(from instruction, target int) int {
	if exit, isLoopHeader := g.loopExits[target]; isLoopHeader && target < from.offset {
		return exit
	}
	return target
}
