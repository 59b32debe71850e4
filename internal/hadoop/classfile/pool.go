package classfile

import "strings"

// The tags of the constants that the parser decodes.
const (
	tagText            = 1
	tagLong            = 5
	tagDouble          = 6
	tagClass           = 7
	tagMethod          = 10
	tagInterfaceMethod = 11
	tagNameAndType     = 12
)

// skippedSizes is the size in bytes of each other kind of constant, by tag.
var skippedSizes = map[int]int{3: 4, 4: 4, 8: 2, 9: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}

type constant struct {
	tag           uint8
	first, second uint16 // indexes of other constants
	text          string
	className     string // text as a class name, if a class refers to it
}

type constantPool []constant

func readPool(in *byteReader) constantPool {
	count := in.readUint16()
	p := make(constantPool, 1, 1+min(count, len(in.rest)))
	for len(p) < count && !in.failed {
		c := constant{tag: uint8(in.readUint8())}
		switch c.tag {
		case tagText:
			c.text = string(in.readBytes(in.readUint16()))
		case tagClass:
			c.first = uint16(in.readUint16())
		case tagMethod, tagInterfaceMethod, tagNameAndType:
			c.first, c.second = uint16(in.readUint16()), uint16(in.readUint16())
		case tagLong, tagDouble: // these occupy two pool entries
			in.readBytes(8)
			p = append(p, c)
		default:
			size, known := skippedSizes[int(c.tag)]
			in.readBytes(size)
			in.failed = in.failed || !known
		}
		p = append(p, c)
	}
	for _, c := range p {
		if name := p.getConstant(int(c.first), tagText); c.tag == tagClass && name.text != "" && name.className == "" {
			p[c.first].className = strings.ReplaceAll(name.text, "/", ".")
		}
	}
	return p
}

// getConstant returns the constant at index, or the zero value if index is out of range or has another tag.
func (p constantPool) getConstant(index int, tag uint8) constant {
	if index < len(p) && p[index].tag == tag {
		return p[index]
	}
	return constant{}
}

func (p constantPool) getText(index int) string { return p.getConstant(index, tagText).text }

func (p constantPool) getClassName(index int) string {
	return p.getConstant(int(p.getConstant(index, tagClass).first), tagText).className
}

func (p constantPool) getCall(index int) Call {
	ref := p.getConstant(index, tagMethod)
	if ref.tag == 0 {
		ref = p.getConstant(index, tagInterfaceMethod)
	}
	member := p.getConstant(int(ref.second), tagNameAndType)
	return Call{
		Class:       p.getClassName(int(ref.first)),
		Name:        p.getText(int(member.first)),
		Descriptor:  p.getText(int(member.second)),
		OnInterface: ref.tag == tagInterfaceMethod,
	}
}
