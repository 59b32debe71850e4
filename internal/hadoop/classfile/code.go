package classfile

import (
	"iter"
	"slices"
)

const maxCodeLen = 65535

// The opcodes that the decoder distinguishes.
const (
	opFalse           = 0x03 // iconst_0
	opTrue            = 0x04 // iconst_1
	opIncrement       = 0x84
	opFirstIf         = 0x99
	opLastIf          = 0xa6
	opGoto            = 0xa7
	opJumpSubroutine  = 0xa8
	opReturnFromJump  = 0xa9
	opTableSwitch     = 0xaa
	opLookupSwitch    = 0xab
	opReturnInt       = 0xac
	opReturn          = 0xb1
	opInvokeVirtual   = 0xb6
	opInvokeSpecial   = 0xb7
	opInvokeStatic    = 0xb8
	opInvokeInterface = 0xb9
	opThrow           = 0xbf
	opCheckCast       = 0xc0
	opWide            = 0xc4
	opIfNull          = 0xc6
	opIfNotNull       = 0xc7
	opGotoWide        = 0xc8
)

// operandSizes has one digit per opcode, sixteen per line: its operand size in bytes. The switches and wide have
// variable sizes.
const operandSizes = "" +
	"0000000000000000" + // 0x00
	"1212211111000000" + // 0x10
	"0000000000000000" + // 0x20
	"0000001111100000" + // 0x30
	"0000000000000000" + // 0x40
	"0000000000000000" + // 0x50
	"0000000000000000" + // 0x60
	"0000000000000000" + // 0x70
	"0000200000000000" + // 0x80
	"0000000002222222" + // 0x90
	"2222222221000000" + // 0xa0
	"0022222224421200" + // 0xb0
	"2200032244" //         0xc0

// Call is a call site.
type Call struct {
	Class, Name, Descriptor string
	OnInterface             bool // it was compiled against Class as an interface
	Virtual                 bool // a subclass may override the target
}

type instruction struct {
	offset, nextOffset int
	opcode             int
	operand            int
	targets            []int // the offsets of its jump targets
}

// decodeInstructions yields the instructions of m, up to the first invalid one.
func (m *Method) decodeInstructions(yield func(instruction) bool) {
	in := &byteReader{rest: m.code}
	position := func() int { return len(m.code) - len(in.rest) }
	for len(in.rest) > 0 {
		i := instruction{offset: position()}
		switch i.opcode = in.readUint8(); {
		case i.opcode >= len(operandSizes):
			return
		case i.opcode == opTableSwitch || i.opcode == opLookupSwitch:
			in.readBytes(-position() & 3)
			i.targets = readSwitchTargets(in, i)
		case i.opcode == opWide:
			if in.readUint8() == opIncrement {
				in.readUint16()
			}
			in.readUint16()
		default:
			i.operand = in.readUint(int(operandSizes[i.opcode] - '0'))
		}
		switch {
		case i.opcode == opGotoWide:
			i.targets = []int{i.offset + int(int32(i.operand))}
		case i.opcode == opGoto || i.isIf():
			i.targets = []int{i.offset + int(int16(i.operand))}
		case i.opcode == opInvokeInterface:
			i.operand >>= 16
		}
		if i.nextOffset = position(); in.failed || !yield(i) {
			return
		}
	}
}

func readSwitchTargets(in *byteReader, i instruction) []int {
	readInt32 := func() int { return int(int32(in.readUint32())) }
	targets := []int{i.offset + readInt32()}
	cases := readInt32()
	if i.opcode == opTableSwitch {
		cases = readInt32() - cases + 1
	}
	for ; cases > 0 && !in.failed; cases-- {
		if i.opcode == opLookupSwitch {
			readInt32() // the value to match
		}
		targets = append(targets, i.offset+readInt32())
	}
	return targets
}

func (i instruction) isIf() bool {
	return i.opcode >= opFirstIf && i.opcode <= opLastIf || i.opcode == opIfNull || i.opcode == opIfNotNull
}

func (m *Method) decodeCall(i instruction) (Call, bool) {
	if i.opcode < opInvokeVirtual || i.opcode > opInvokeInterface {
		return Call{}, false
	}
	call := m.pool.getCall(i.operand)
	call.Virtual = i.opcode != opInvokeSpecial && i.opcode != opInvokeStatic
	return call, true
}

// ListCalls yields the method's call sites.
func (m *Method) ListCalls() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for i := range m.decodeInstructions {
			if call, ok := m.decodeCall(i); ok && !yield(call) {
				return
			}
		}
	}
}

// CastsTo reports whether the method has a checkcast instruction for class.
func (m *Method) CastsTo(class string) bool {
	for i := range m.decodeInstructions {
		if i.opcode == opCheckCast && m.pool.getClassName(i.operand) == class {
			return true
		}
	}
	return false
}

// GetConstantResult returns the result of a method whose entire body is "return true" or "return false"; ok is
// false otherwise.
func (m *Method) GetConstantResult() (value, ok bool) {
	value = slices.Equal(m.code, []byte{opTrue, opReturnInt})
	return value, value || slices.Equal(m.code, []byte{opFalse, opReturnInt})
}

// IsEmpty reports whether a void method does nothing.
func (m *Method) IsEmpty() bool { return slices.Equal(m.code, []byte{opReturn}) }
